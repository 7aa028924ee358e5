// Decides which waiting commands may claim pages: first by connection, then by host, SSD and pool.
//
// A connection is credited when a tag is released, and an SSD when a command ends. A host is
// credited when it can no longer keep the pages: for a write when its data is here, and else at
// the release. A connection may hold no more than its host has left, so that a host's busy
// connections get even parts too.
module target_scheduler
  import bridge_pkg::*;
  import page_pkg::*;
  import target_entry_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  logic          ticket_valid_i,
  output logic          ticket_ready_o,
  input  conn_t         ticket_conn_i,
  input  ticket_t       ticket_i,

  input  logic          conn_credit_valid_i,
  output logic          conn_credit_ready_o,
  input  holding_t      conn_credit_i,
  input  logic          recalled_i,  // Its host has been credited already.

  input  logic          share_credit_valid_i,
  output logic          share_credit_ready_o,
  input  share_credit_t share_credit_i,

  // A solicited write passes its connection's gate only with a permit from target_entries.
  input  fetch_permit_t permit_i,
  input  logic          nudge_valid_i,
  output logic          nudge_ready_o,
  output logic          fetch_valid_o,
  input  logic          fetch_ready_i,
  output conn_t         fetch_conn_o,
  input  drain_t        drain_i,  // That connection needs no permit, and has no limit of its own.

  input  count_t        unclaimed_i[IoShares],
  input  sharing_t      sharing_i,

  // By share. The limits keep the allocator's queues from filling, so there is no ready.
  output logic [QueuedShares-1:0] claim_valid_o,
  output claim_t                  claim_o[QueuedShares]
);
  // The daemon's commands have a list of their own, so that nothing waits behind them.
  typedef struct packed {
    conn_t conn;
    logic  daemon;
  } conn_key_t;

  typedef struct packed {
    conn_key_t   key;
    page_count_t cost;
  } conn_credit_t;

  localparam count_t NoLimit = '1 - count_t'(MaxTransferPages);  // So that no count wraps.

  typedef logic [8:0] left_t;  // More than any connection's cap.

  function automatic conn_key_t conn_key(conn_t conn, share_e share);
    return '{conn: conn, daemon: share inside {SHARE_DAEMON_READ, SHARE_DAEMON_WRITE}};
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic claim_t claim_of(ticket_t ticket);
    return '{id: ticket.id, cost: ticket.cost, port: ticket.port, host: ticket.host};
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  count_t        conn_limits[IoShares][EthPorts];
  share_limits_t limits[IoShares];
  logic          conn_idle, shares_idle, passed_valid, shares_ready, claimed_valid, released;
  logic          barred, may_go, rivals, drains, drains_q;
  ticket_t       oldest, passed, claimed;
  /* verilator lint_off UNUSEDSIGNAL */
  conn_key_t     oldest_key, passed_key;
  /* verilator lint_on UNUSEDSIGNAL */

  assign barred = oldest.share == SHARE_WRITE && !permit_i.all
                  && !(permit_i.one && permit_i.conn == oldest_key.conn);
  assign drains = drain_i.valid && oldest_key == conn_key_t'{conn: drain_i.conn, daemon: 1'b0};

  always_ff @(posedge clk_i) drains_q <= drains;

  assign may_go        = passed.share != SHARE_WRITE || fetch_ready_i;
  assign fetch_valid_o = passed_valid && passed.share == SHARE_WRITE && shares_ready && may_go;
  assign fetch_conn_o  = passed_key.conn;

  for (genvar i = 0; i < QueuedShares; i++) begin : g_share
    if (i < IoShares) begin : g_io
      page_count_t taken[EthPorts], returned[EthPorts];

      assign claim_valid_o[i] = claimed_valid && claimed.share == share_e'(i);
      assign claim_o[i]       = claim_of(claimed);

      for (genvar p = 0; p < EthPorts; p++) begin : g_port
        assign taken[p] = claim_valid_o[i] && claimed.port == p ? claimed.cost : '0;
        assign returned[p] = released && conn_credit_i.port == p
                             && conn_credit_i.share == share_e'(i) ? conn_credit_i.cost : '0;
      end

      target_limits #(.Share(i)) u_limits (
        .clk_i, .rst_i,
        .unclaimed_i(unclaimed_i[i]), .sharing_i, .rivals_i(rivals),
        .taken_i(taken), .returned_i(returned),
        .connection_o(conn_limits[i]), .limits_o(limits[i])
      );
    end else begin : g_reserve
      assign claim_valid_o[i] = passed_valid && passed.share == share_e'(i);
      assign claim_o[i]       = claim_of(passed);
    end
  end

  // Credits wait a cycle, so that the limits already count the pages that came free with them.
  logic          conn_credit_room, conn_credit_valid, conn_credit_ready;
  logic          credit_valid, credit_ready, releases_host;
  logic [1:0]    credits_ready;
  conn_credit_t  conn_credit;
  share_credit_t credits[2], credit;

  assign releases_host        = conn_credit_i.share inside {SHARE_READ, SHARE_BARE} && !recalled_i;
  assign conn_credit_ready_o  = conn_credit_room && (credits_ready[0] || !releases_host);
  assign released             = conn_credit_valid_i && conn_credit_ready_o;
  assign nudge_ready_o        = conn_credit_room && !conn_credit_valid_i;
  assign share_credit_ready_o = credits_ready[1];
  assign credits[1]           = share_credit_i;
  assign credits[0] = '{
      to_host: 1'b1, to_ssd: 1'b0, host: conn_credit_i.host, port: conn_credit_i.port,
      backend: LocalBackend, share: 2'(conn_credit_i.share), cost: conn_credit_i.cost
  };

  stream_stage #(.data_t(conn_credit_t)) u_conn_credits (
    .clk_i, .rst_i,
    .in_valid_i (conn_credit_valid_i ? released : nudge_valid_i),
    .in_ready_o (conn_credit_room),
    .in_data_i  (conn_credit_valid_i
                 ? {conn_key(conn_credit_i.conn, conn_credit_i.share), conn_credit_i.cost}
                 : {conn_key(permit_i.conn, SHARE_WRITE), page_count_t'(0)}),
    .out_valid_o(conn_credit_valid),
    .out_ready_i(conn_credit_ready),
    .out_data_o (conn_credit)
  );

  stream_arbiter #(.data_t(share_credit_t), .Inputs(2)) u_share_credits (
    .clk_i, .rst_i,
    .in_valid_i ({share_credit_valid_i, conn_credit_valid_i && releases_host && conn_credit_room}),
    .in_ready_o (credits_ready),
    .in_data_i  (credits),
    .out_valid_o(credit_valid),
    .out_ready_i(credit_ready),
    .out_data_o (credit)
  );

  // What each host has left is stored inverted, so that the table starts with no bound.
  logic      held_valid, left_valid_q;
  host_key_t held_key, left_key_q;
  count_t    held, held_q, cap_q;
  left_t     left, not_left;

  page_count_t         returned_pages;
  logic [IoShares-1:0] lefts_cleared;

  assign left = held_q >= cap_q ? left_t'(1)
                : cap_q - held_q >= count_t'(left_t'('1)) ? '1 : left_t'(cap_q - held_q) + 1'b1;

  always_ff @(posedge clk_i) begin
    left_valid_q <= !rst_i && held_valid;
    if (held_valid) begin
      left_key_q <= held_key;
      held_q     <= held;
      cap_q      <= limits[held_key.share].host;
    end
  end

  // One table for each share keeps the choice among them off the path through the LUT RAM.
  left_t  not_lefts[IoShares];
  share_e share_q;

  for (genvar i = 0; i < IoShares; i++) begin : g_left
    state_ram #(
      .data_t(left_t), .Depth(2 ** $bits(host_t)), .Style("distributed"), .Early(1'b1)
    ) u_table (
      .clk_i, .rst_i, .ready_o(lefts_cleared[i]),
      .write_i(left_valid_q && left_key_q.share == i), .write_addr_i(left_key_q.host),
      .write_data_i(~left),
      .read_i(1'b1), .read_addr_i(oldest.host), .read_data_o(not_lefts[i])
    );
  end

  always_ff @(posedge clk_i) share_q <= oldest.share;

  assign not_left = is_io(share_q) ? not_lefts[2'(share_q)] : '0;

  credit_gate #(
    .item_t(ticket_t), .Items(QueueEntries), .Keys(2 ** $bits(conn_key_t)),
    .Common($bits(port_t) + $bits(host_t))
  ) u_conns (
    .clk_i, .rst_i,
    .idle_o        (conn_idle),
    .push_valid_i  (ticket_valid_i),
    .push_ready_o  (ticket_ready_o),
    .push_key_i    (conn_key(ticket_conn_i, ticket_i.share)),
    .push_item_i   (ticket_i),
    .credit_valid_i(conn_credit_valid),
    .credit_ready_o(conn_credit_ready),
    .credit_key_i  (conn_credit.key),
    .credit_i      (count_t'(conn_credit.cost)),
    .key_o         (oldest_key),
    .oldest_o      (oldest),
    .limit_i       (!is_io(oldest.share) ? count_t'(1) : drains ? NoLimit
                    : barred ? '0 : conn_limits[2'(oldest.share)][oldest.port]),
    .late_limit_i  ({{($bits(count_t) - $bits(left_t)) {drains_q}}, ~not_left}),
    .used_valid_o  (),
    .used_o        (),
    .out_valid_o   (passed_valid),
    .out_ready_i   ((shares_ready && may_go) || !is_io(passed.share)),
    .out_key_o     (passed_key),
    .out_item_o    (passed)
  );

  target_shares u_shares (
    .clk_i, .rst_i, .idle_o(shares_idle),
    .in_valid_i(passed_valid && is_io(passed.share) && may_go), .in_ready_o(shares_ready),
    .in_i(passed),
    .credit_valid_i(credit_valid), .credit_ready_o(credit_ready), .credit_i(credit),
    .limits_i(limits), .claim_valid_o(claimed_valid), .claim_o(claimed),
    .held_valid_o(held_valid), .held_key_o(held_key), .held_o(held), .returned_o(returned_pages)
  );

  target_rivalry u_rivalry (
    .clk_i, .rst_i,
    .valid_i(held_valid && held_key.share == 2'(SHARE_READ) && returned_pages != '0),
    .host_i(held_key.host), .returned_i(returned_pages), .held_i(held), .rivals_o(rivals)
  );

  assign idle_o = conn_idle && shares_idle && lefts_cleared == '1 && !conn_credit_valid
                  && !credit_valid && !left_valid_q;
endmodule
