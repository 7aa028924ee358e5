// Counts the pages and tags that each share may still take.
// The daemon and Keep Alive have reserves, so that they never wait for what I/O holds.
module target_budget
  import bridge_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic              clk_i,
  input  logic              rst_i,

  input  charge_t           take_i,
  input  charge_t           end_i,      // A command ended: its to_ssd pages are free.
  input  charge_t           release_i,  // A tag is free, with its to_net pages.

  input  page_count_t       cost_i[Shares],
  output logic [Shares-1:0] affordable_o,
  output count_t            room_o[IoShares],
  output levels_t           levels_o
);
  localparam int DaemonPages = 64;
  localparam int DaemonTags = 128;
  localparam int ReplyTags = 128;
  localparam int IoPages = PagesPerPool - DaemonPages;
  // Each of these leaves the other a part of the to_ssd pool that it cannot take.
  localparam int SolicitedPages = build_pkg::ShareSolicitedPages;
  localparam int BareTags = build_pkg::ShareBareTags;

  typedef logic [Shares-1:0] shares_t;

  typedef struct packed {
    count_t  size;
    shares_t shares;  // Who draws on it.
    logic    pages;   // It counts a command's cost, not its tag.
    logic    early;   // It is repaid at the command's end, not at the release.
  } budget_t;

  localparam shares_t Read = 1 << SHARE_READ;
  localparam shares_t Write = 1 << SHARE_WRITE;
  localparam shares_t Bare = 1 << SHARE_BARE;
  localparam shares_t Reply = 1 << SHARE_REPLY;
  localparam shares_t Slot = 1 << SHARE_SLOT_IO;
  localparam shares_t DaemonRead = 1 << SHARE_DAEMON_READ;
  localparam shares_t DaemonWrite = 1 << SHARE_DAEMON_WRITE | 1 << SHARE_SLOT_ADMIN;

  typedef enum int {
    READ_PAGES,
    WRITE_PAGES,
    SOLICITED_PAGES,
    SLOT_PAGES,
    DAEMON_READ_PAGES,
    DAEMON_WRITE_PAGES,
    IO_TAGS,
    BARE_TAGS,
    REPLY_TAGS,
    DAEMON_TAGS,
    BUDGETS
  } budget_e;

  localparam budget_t Budgets[BUDGETS] = '{
      READ_PAGES: '{count_t'(IoPages), Read, 1'b1, 1'b0},
      WRITE_PAGES: '{count_t'(IoPages), Write | Slot, 1'b1, 1'b1},
      SOLICITED_PAGES: '{count_t'(SolicitedPages), Write, 1'b1, 1'b1},
      SLOT_PAGES: '{count_t'(IoSlots), Slot, 1'b1, 1'b1},
      DAEMON_READ_PAGES: '{count_t'(DaemonPages - ComparatorPages), DaemonRead, 1'b1, 1'b0},
      DAEMON_WRITE_PAGES: '{count_t'(DaemonPages), DaemonWrite, 1'b1, 1'b1},
      IO_TAGS: '{count_t'(Tags - DaemonTags - ReplyTags), Read | Write | Bare | Slot, 1'b0, 1'b0},
      BARE_TAGS: '{count_t'(BareTags), Bare, 1'b0, 1'b0},
      REPLY_TAGS: '{count_t'(ReplyTags), Reply, 1'b0, 1'b0},
      DAEMON_TAGS: '{count_t'(DaemonTags), DaemonRead | DaemonWrite, 1'b0, 1'b0}
  };

  count_t  free_q[BUDGETS];
  shares_t lacking[BUDGETS];

  function automatic count_t amount(budget_t budget, charge_t charge);
    if (!charge.valid || !budget.shares[charge.share]) return '0;
    return budget.pages ? count_t'(charge.cost) : count_t'(1);
  endfunction

  for (genvar b = 0; b < BUDGETS; b++) begin : g_budget
    localparam budget_t Budget = Budgets[b];

    always_ff @(posedge clk_i) begin
      if (take_i.valid || end_i.valid || release_i.valid) begin
        free_q[b] <= free_q[b] - amount(Budget, take_i)
                     + amount(Budget, Budget.early ? end_i : release_i);
      end
      if (rst_i) free_q[b] <= Budget.size;
    end

    for (genvar s = 0; s < Shares; s++) begin : g_share
      assign lacking[b][s] = Budget.shares[s]
                             && (Budget.pages ? free_q[b] < count_t'(cost_i[s]) : free_q[b] == '0);
    end

`ifndef SYNTHESIS
    within_budget: assert property (@(posedge clk_i) disable iff (rst_i) free_q[b] <= Budget.size);
`endif
  end

  always_comb begin
    affordable_o = '1;
    for (int b = 0; b < BUDGETS; b++) affordable_o &= ~lacking[b];
  end

  always_comb begin
    room_o[2'(SHARE_READ)] = free_q[READ_PAGES];
    room_o[2'(SHARE_BARE)] = free_q[BARE_TAGS];
    room_o[2'(SHARE_WRITE)] = free_q[WRITE_PAGES] < free_q[SOLICITED_PAGES]
                              ? free_q[WRITE_PAGES] : free_q[SOLICITED_PAGES];
  end

  always_ff @(posedge clk_i) begin
    levels_o <= '{
        read_pages: free_q[READ_PAGES],
        write_pages: free_q[WRITE_PAGES],
        daemon_read_pages: free_q[DAEMON_READ_PAGES],
        daemon_write_pages: free_q[DAEMON_WRITE_PAGES],
        tags: free_q[IO_TAGS] + free_q[REPLY_TAGS] + free_q[DAEMON_TAGS]
    };
  end
endmodule
