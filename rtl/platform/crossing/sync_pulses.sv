// Repeats each pulse in another clock's domain, one a cycle at most. Up to 255 may be waiting.
module sync_pulses
  import crossing_pkg::*;
#(
  parameter int Bits = 1
) (
  input  logic            in_clk_i,
  input  side_t           in_side_i,
  input  logic [Bits-1:0] pulse_i,  // How many there are in this cycle.

  input  logic            out_clk_i,
  input  side_t           out_side_i,
  output logic            pulse_o
);
  logic [7:0] counted_q, counted, repeated_q;

  always_ff @(posedge in_clk_i) begin
    if (!in_side_i.hold) counted_q <= counted_q + 8'(pulse_i);
    if (in_side_i.clear) counted_q <= '0;
  end

  sync_word u_count (
    .in_clk_i, .in_clear_i(in_side_i.clear), .in_data_i(counted_q),
    .out_clk_i, .out_clear_i(out_side_i.clear), .out_data_o(counted), .changes_o()
  );

  always_ff @(posedge out_clk_i) begin
    pulse_o <= repeated_q != counted && !out_side_i.hold;
    if (repeated_q != counted) repeated_q <= repeated_q + 1'b1;
    if (out_side_i.clear) repeated_q <= '0;
  end
endmodule
