// Takes pages back from a port that has stalled, so that the other can still fill its wire.
//
// A large read that completes during the stall is not answered. It gives up its tag, its pages and
// its part of its host's share, and waits here to be run again. It stays charged to its connection
// and its port, so that no other command of that port takes its place.
module target_recall
  import bridge_pkg::*;
  import build_pkg::*;
  import target_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_i,
  output logic                idle_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  time_us_t            now_us_i,
  input  sharing_t            sharing_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic [EthPorts-1:0] stalled_i,

  output logic [EthPorts-1:0] recalls_o,  // Two more may follow its fall.
  input  logic                recalled_i,
  input  recalled_t           read_i,

  // The oldest read, for both outputs: its charges are dropped, and then it starts anew.
  output recalled_t           read_o,
  output logic                credit_valid_o,
  input  logic                credit_ready_i,
  output logic                ticket_valid_o,
  input  logic                ticket_ready_i
);
  localparam int Depth = 64;
  // What the port keeps lasts its wire, after the stall, until the reads have been run again.
  localparam int MostPages = SharePort[int'(SHARE_READ)] / 2;
  // Once in so long they run whatever the port does, or a closed queue would never drain.
  localparam int PeriodLog2 = 13;  // In microseconds.

  logic       waiting, starts, leaves, overdue_q;
  logic [7:0] period_q;
  port_t      port_q;
  count_t     pages_q;

  logic [$clog2(Depth):0] level;

  assign leaves = ticket_valid_o && ticket_ready_i;
  assign starts = waiting && (!stalled_i[port_q] || overdue_q) && !credit_valid_o && !ticket_valid_o;
  assign idle_o = level == '0 || (stalled_i[port_q] && !overdue_q && !credit_valid_o && !ticket_valid_o);

  always_ff @(posedge clk_i) begin
    for (int p = 0; p < EthPorts; p++) begin
      recalls_o[p] <= sharing_i.two_ports && stalled_i == EthPorts'(1) << p && !overdue_q &&
          (level == '0 || port_q == port_t'(p)) && int'(level) < Depth - 2 && int'(pages_q) < MostPages;
    end
    if (recalled_i) port_q <= read_i.ticket.port;
    if (recalled_i || leaves) begin
      pages_q <= pages_q + (recalled_i ? count_t'(read_i.ticket.cost) : '0)
                 - (leaves ? count_t'(read_o.ticket.cost) : '0);
    end
    period_q       <= now_us_i[PeriodLog2+:8];
    overdue_q      <= level != '0 && (overdue_q || period_q != now_us_i[PeriodLog2+:8]);
    credit_valid_o <= starts || (credit_valid_o && !credit_ready_i);
    ticket_valid_o <= ticket_valid_o ? !ticket_ready_i : credit_valid_o && credit_ready_i;
    if (rst_i) {recalls_o, port_q, pages_q, overdue_q, credit_valid_o, ticket_valid_o} <= '0;
  end

  stream_fifo #(.data_t(recalled_t), .Depth(Depth), .NeverFull(1)) u_reads (
    .clk_i, .rst_i,
    .in_valid_i(recalled_i), .in_ready_o(), .in_data_i(read_i),
    .out_valid_o(waiting), .out_ready_i(leaves), .out_data_o(read_o), .level_o(level)
  );
endmodule
