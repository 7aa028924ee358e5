// Sums a message before it is sent, so that its segment need not be stored whole for the checksum.
// It does so for a pull that is one message, without a digest, and finds the framer at rest. Under
// load a frame waits for the wire in any case.
module framer_forecast
  import bridge_pkg::*;
  import buffer_pkg::*;
  import framer_pkg::*;
  import framing_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         at_rest_i,  // The slice is taken now, and nothing is ahead of it.
  input  logic         slice_valid_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  slice_t       slice_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic         starts_o,

  input  logic         data_valid_i,
  input  payload_sum_t data_sum_i,

  // From five cycles after the start and two after the first row's arrival, until the next start.
  output forecast_t    forecast_o
);
  localparam int TextDwords = TextBytes / 4;
  localparam int RowDwords = BeatBytes / 4;
  localparam int MostDwords = 2 * PageBytes / 4;  // More would not fit a frame.

  function automatic beat_t sent_text(text_t text, logic [3:0] lead, logic [3:0] trail);
    logic [RowDwords-1:0][31:0] dwords = beat_t'(text);
    for (int i = 0; i < TextDwords; i++) begin
      if (i >= int'(lead) && TextDwords - i > int'(trail)) dwords[i] = '0;
    end
    return dwords;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  message_t     message;
  /* verilator lint_on UNUSEDSIGNAL */
  logic         started_q, awaits_q;
  beat_t        text_q;
  word_sum_t    text_sum, data_sum_q;
  summed_rows_t rows_q;

  assign message  = slice_i.message;
  assign starts_o = at_rest_i && slice_valid_i && slice_i.alone && !message.digested &&
      message.start == '0 && int'(message.data) % RowDwords == 0 &&
      int'(message.data) <= MostDwords;

  beat_sum u_text (.clk_i, .valid_i(started_q), .data_i(text_q), .sum_o(text_sum));

  always_ff @(posedge clk_i) begin
    started_q      <= starts_o;
    forecast_o.sum <= text_sum + data_sum_q;
    if (awaits_q && data_valid_i) begin
      awaits_q         <= 1'b0;
      data_sum_q       <= data_sum_i.sum;
      forecast_o.valid <= data_sum_i.rows == rows_q;
    end
    // The data is whole rows, so it does not change the low bits of the size.
    if (at_rest_i && slice_valid_i) begin
      automatic logic [3:0] lead = 4'(message.lead);
      text_q           <= sent_text(message.text, lead, 4'(message.size) - lead);
      rows_q           <= summed_rows_t'(int'(message.data) / RowDwords);
      awaits_q         <= message.data != '0 && !message.zeros;
      data_sum_q       <= '0;
      forecast_o.valid <= 1'b1;
      forecast_o.bytes <= in_bytes(message.size);
    end
    if (rst_i) awaits_q <= 1'b0;
  end
endmodule
