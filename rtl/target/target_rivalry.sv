// Tells whether two hosts are both reading heavily. Neither then needs pages for the whole wire,
// and the less each holds, the more is left if it falls silent. A silent host returns no pages, so
// it soon counts as a rival no more.
module target_rivalry
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  logic        valid_i,  // A host has returned read pages.
  input  host_t       host_i,
  input  page_count_t returned_i,
  input  count_t      held_i,   // What it still has.

  output logic        rivals_o
);
  localparam int HeavyPages = build_pkg::ShareHeavyHostPages;
  localparam int LonePages = bridge_pkg::PagesPerPool;  // Returned by one heavy host in a row.

  logic                       heavy_q, same_q;
  host_t                      host_q;
  page_count_t                returned_q;
  logic [$clog2(LonePages):0] run_q;

  assign rivals_o = !run_q[$clog2(LonePages)];

  always_ff @(posedge clk_i) begin
    automatic logic heavy = valid_i && held_i >= count_t'(HeavyPages);
    heavy_q <= heavy;
    if (heavy) {host_q, same_q, returned_q} <= {host_i, host_i == host_q, returned_i};
    if (heavy_q && rivals_o) run_q <= run_q + $bits(run_q)'(returned_q);
    if (heavy_q && !same_q) run_q <= '0;
    if (rst_i) {heavy_q, host_q, run_q} <= {1'b0, host_t'(0), $bits(run_q)'(LonePages)};
  end
endmodule
