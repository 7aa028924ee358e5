// Drives RQ or CC from a register, at the hard block's width. It adds no gap inside a packet.
module usp_sender
  import usp_pkg::*;
#(
  parameter int Width = 256
) (
  input  logic                clk_i,
  input  logic                rst_i,

  input  logic                in_valid_i,
  output logic                in_ready_o,
  input  tx_beat_t            in_i,

  output logic                valid_o,
  input  logic                ready_i,
  output logic [Width-1:0]    data_o,
  output logic [Width/32-1:0] keep_o,
  output logic                last_o,
  output logic [3:0]          first_be_o
);
  tx_beat_t beat;
  logic     taken;

  stream_stage #(.data_t(tx_beat_t)) u_stage (
    .clk_i, .rst_i, .in_valid_i, .in_ready_o, .in_data_i(in_i),
    .out_valid_o(valid_o), .out_ready_i(taken), .out_data_o(beat)
  );

  assign first_be_o = beat.first_be;

  if (Width == 256) begin : g_whole
    assign taken  = ready_i;
    assign data_o = beat.data;
    assign keep_o = beat.keep;
    assign last_o = beat.last;
  end else begin : g_halves
    logic upper_q, ends_beat;

    assign ends_beat = upper_q || !beat.keep[4];
    assign taken     = ready_i && ends_beat;
    assign data_o    = upper_q ? beat.data[7:4] : beat.data[3:0];
    assign keep_o    = upper_q ? beat.keep[7:4] : beat.keep[3:0];
    assign last_o    = beat.last && ends_beat;

    always_ff @(posedge clk_i) begin
      if (valid_o && ready_i) upper_q <= !ends_beat;
      if (rst_i) upper_q <= 1'b0;
    end
  end
endmodule
