// Breaks the timing paths of a valid/ready stream in both directions.
// One cycle of latency, one item per cycle, order kept. Reset discards held items.
module stream_stage #(
  parameter type data_t    = logic [7:0],
  // Keeps in_valid_i out of the data's enables. A simulator then copies the data in every cycle.
  parameter bit  LateValid = 1'b0
) (
  input  logic  clk_i,
  input  logic  rst_i,

  input  logic  in_valid_i,
  output logic  in_ready_o,
  input  data_t in_data_i,

  output logic  out_valid_o,
  input  logic  out_ready_i,
  output data_t out_data_o
);
  // The sender learns of a stall one cycle late, so one more item needs a place to wait.
  data_t spare_q;
  logic  pending, advance;

  assign pending = !in_ready_o || in_valid_i;
  assign advance = !out_valid_o || out_ready_i;

  always_ff @(posedge clk_i) begin
    out_valid_o <= pending || !advance;
    in_ready_o  <= !pending || advance;
    if (advance && (pending || LateValid)) out_data_o <= in_ready_o ? in_data_i : spare_q;
    if ((in_valid_i || LateValid) && in_ready_o && out_valid_o) spare_q <= in_data_i;
    if (rst_i) begin
      out_valid_o <= 1'b0;
      in_ready_o  <= 1'b1;
    end
  end
endmodule
