// Works out how much of one share a connection, a host and an SSD may hold.
//
// Each may claim while it has no more than a multiple of what is still unclaimed, up to a cap. So
// busy holders end up with even parts of a nearly full pool, and one that stalls keeps no more than
// its part. Larger multiples fill the pool further, but let uneven parts last. With two ports in
// use, a connection's or host's limit is also bound by what its port has left.
module target_limits
  import bridge_pkg::*;
  import build_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
#(
  parameter int Share = 0
) (
  input  logic          clk_i,
  input  logic          rst_i,

  input  count_t        unclaimed_i,
  input  sharing_t      sharing_i,
  input  logic          rivals_i,

  input  page_count_t   taken_i[EthPorts],
  input  page_count_t   returned_i[EthPorts],

  output count_t        connection_o[EthPorts],
  output share_limits_t limits_o
);
  localparam int SmallReserve = 32;  // Large commands leave so many pages.

  localparam int ConnectionFactor = 1, SsdFactor = 2;
  // Two hosts need no more than their caps to keep each other in bounds.
  localparam int PairFactor = 16, CrowdFactor = 8;

  function automatic count_t limit(count_t unclaimed, int factor, int cap);
    if (unclaimed >= count_t'(cap / factor)) return count_t'(cap);
    return unclaimed * count_t'(factor) + 1'b1;
  endfunction

  count_t spare, spare_q;

  assign spare = unclaimed_i > count_t'(SmallReserve) ? unclaimed_i - count_t'(SmallReserve) : '0;

  always_ff @(posedge clk_i) begin
    spare_q        <= spare;
    limits_o.spare <= spare > count_t'(MaxTransferPages) ? page_count_t'(MaxTransferPages)
                                                         : page_count_t'(spare);
    limits_o.ample <= spare >= count_t'(3 * MaxTransferPages);
    limits_o.host  <= count_t'(!sharing_i.two_hosts ? ShareLoneHost[Share]
                               : rivals_i ? ShareRivalHost[Share] : ShareHost[Share]);
    limits_o.ssd   <= limit(unclaimed_i, SsdFactor, ShareSsd[Share]);
  end

  for (genvar p = 0; p < EthPorts; p++) begin : g_port
    // Negative beyond the cap: a holder that has nothing may always claim.
    logic signed [$bits(count_t)+1:0] balance_q;
    count_t                           left_q, on_offer;

    assign on_offer = left_q < spare_q ? left_q : spare_q;

    always_ff @(posedge clk_i) begin
      balance_q <= balance_q + $bits(balance_q)'(returned_i[p]) - $bits(balance_q)'(taken_i[p]);
      left_q    <= !sharing_i.two_ports ? '1 : balance_q < 0 ? '0 : count_t'(balance_q);
      connection_o[p] <= limit(on_offer, ConnectionFactor, ShareConnection[Share]);
      limits_o.path[p] <= sharing_i.three_hosts ? limit(on_offer, CrowdFactor, PagesPerPool)
                                                : limit(on_offer, PairFactor, PagesPerPool);
      if (rst_i) balance_q <= $bits(balance_q)'(SharePort[Share]);
    end
  end
endmodule
