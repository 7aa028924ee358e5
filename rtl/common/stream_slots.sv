// A stream_stage for a wide stream whose receiver decides late: out_ready_i moves no data.
// The price is a LUT between the registers and out_data_o.
module stream_slots #(
  parameter type data_t = logic [7:0]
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
  data_t even_q, odd_q;
  logic  writes_odd_q, reads_odd_q, pending, advance;

  assign pending    = !in_ready_o || in_valid_i;
  assign advance    = !out_valid_o || out_ready_i;
  assign out_data_o = reads_odd_q ? odd_q : even_q;

  always_ff @(posedge clk_i) begin
    out_valid_o <= pending || !advance;
    in_ready_o  <= !pending || advance;
    if (in_valid_i && in_ready_o) begin
      if (writes_odd_q) odd_q <= in_data_i;
      else even_q <= in_data_i;
      writes_odd_q <= !writes_odd_q;
    end
    if (out_valid_o && out_ready_i) reads_odd_q <= !reads_odd_q;
    if (rst_i) begin
      {out_valid_o, writes_odd_q, reads_odd_q} <= '0;
      in_ready_o <= 1'b1;
    end
  end
endmodule
