// The core's time, from its 250 MHz clock.
module microsecond_counter
  import bridge_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,
  output time_us_t now_us_o
);
  localparam int CyclesPerUs = 250;

  logic [$clog2(CyclesPerUs)-1:0] cycles_q;
  logic                           tick_q;

  always_ff @(posedge clk_i) begin
    tick_q   <= int'(cycles_q) == CyclesPerUs - 2;
    cycles_q <= tick_q ? '0 : cycles_q + 1'b1;
    if (tick_q) now_us_o <= now_us_o + 1'b1;
    if (rst_i) {tick_q, cycles_q, now_us_o} <= '0;
  end
endmodule
