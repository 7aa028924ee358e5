// Has a command checked while its queue accepts or drops it, then stores it in a queue entry.
// A command with a slot has all it needs, and goes past the limiter and the scheduler.
// Five cycles a command.
module target_admit
  import bridge_pkg::*;
  import nvme_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,
  input  time_us_t      now_us_i,

  input  logic          in_valid_i,
  output logic          in_ready_o,
  input  arrival_t      in_i,
  input  access_e       access_i,  // One cycle later.

  output logic          arrive_valid_o,
  input  logic          arrive_ready_i,
  output conn_t         arrive_conn_o,
  output arrive_kind_e  arrive_kind_o,
  output usage_t        arrive_usage_o,
  output logic          arrive_fuses_o,
  input  logic          verdict_valid_i,  // At least three cycles later, which the checks need.
  input  logic          accepted_i,       // Holds until the next verdict.

  output logic          store_o,
  output entry_t        store_entry_o,
  output command_t      store_command_o,
  input  logic          entry_free_i,
  input  entry_t        entry_freed_i,
  output logic [15:0]   entries_used_o,
  output target_entry_pkg::admitted_t admitted_o,

  input  logic          rerun_valid_i,
  output logic          rerun_ready_o,
  input  recalled_t     rerun_i,

  output logic          ticket_valid_o,
  input  logic          ticket_ready_i,
  output conn_t         ticket_conn_o,
  output ticket_t       ticket_o,

  input  logic [Namespaces-1:0] is_limited_i,
  output logic          limited_valid_o,
  input  logic          limited_ready_i,
  output ns_t           limited_ns_o,
  output limited_t      limited_o,

  // For target_locks.
  input  logic          crowded_i,
  input  logic          asks_sequel_i,
  input  entry_t        pair_i,
  output sequel_e       sequel_o,
  output logic          decided_o,

  input  control_t      control_i,
  input  queue_state_e  state_i,
  input  logic          enabled_i,
  output logic          has_fused_o,

  output logic          slotted_valid_o,
  input  logic          slotted_ready_i,
  output tagged_entry_t slotted_o
);
  logic            busy_q, judged_q, judged, keep, entry_valid, finish, fresh_q, pairing_cleared;
  logic            is_limited_q, crowded_q, limits, slotless;
  arrival_t        in_q;
  time_us_t        arrived_q;
  access_e         access_q;
  status_t         status, pair_fault;
  role_e           role;
  entry_t          first;
  ticket_t         ticket;
  sectors_t        sectors, sectors_q;
  route_e          route;
  share_e          share;
  page_count_t     cost;
  transfer_bytes_t length;
  lba_t            slba;

  assign in_ready_o    = !busy_q;
  assign idle_o        = pairing_cleared && !busy_q && !ticket_valid_o && !limited_valid_o
                         && !slotted_valid_o;
  assign arrive_conn_o = in_q.cmd.conn;
  assign arrive_fuses_o = in_q.cmd.sqe.fuse == FuseFirst;
  assign arrive_kind_o = in_q.cmd.discard ? ARRIVE_DISCARD
                         : in_q.answer ? ARRIVE_ANSWER : ARRIVE_COMMAND;

  assign judged  = verdict_valid_i || judged_q;
  assign keep    = accepted_i || in_q.cmd.has_slot;
  assign store_o = judged && keep && entry_valid && !ticket_valid_o && !limited_valid_o
                   && !slotted_valid_o;
  assign finish  = store_o || (judged && !keep);

  assign rerun_ready_o = !judged && !ticket_valid_o && !limited_valid_o;

  assign slotless = store_o && !in_q.cmd.has_slot;
  assign limits   = is_limited_q && (in_q.postponed || route inside {ROUTE_IO, ROUTE_DSM});
  assign sectors  = in_q.postponed ? sectors_t'(in_q.cmd.sqe.cdw11) : sectors_t'(length >> 9);
  assign ticket = '{
      id: store_entry_o,
      cost: cost,
      share: share,
      backend: route == ROUTE_REPLY ? LocalBackend : arrive_usage_o.backend,
      port: in_q.port,
      host: in_q.host
  };
  assign limited_o = '{waiter: '{conn: ticket_conn_o, ticket: ticket_o}, sectors: sectors_q};

  assign admitted_o = '{
      valid: finish, conn: in_q.cmd.conn, stored: keep,
      fetches: accepted_i && !in_q.cmd.has_slot && share == SHARE_WRITE
  };

  always_comb begin
    store_command_o = '{
        conn: in_q.cmd.conn,
        accepted: accepted_i,
        answer: in_q.answer,
        route: route,
        status: status,
        usage: accepted_i ? arrive_usage_o : '0,
        length: length,
        head: head_of(in_q.cmd.sqe),
        tail: rest_of(in_q.cmd.sqe)
    };
    if (route != ROUTE_DAEMON) begin
      store_command_o.tail.placement.fusion = '{
          role: role, pair: role == ROLE_WRITE ? first : store_entry_o,
          reads_back: role == ROLE_COMPARE && !in_q.ns.compare, block_4k: in_q.ns.block_4k
      };
      store_command_o.tail.placement.ticket           = ticket;
      store_command_o.tail.placement.sectors          = sectors;
      store_command_o.tail.placement.postpones        = limits && in_q.cmd.has_slot;
      store_command_o.tail.placement.arrived          = arrived_q;
      store_command_o.tail.placement.controller       = in_q.controller;
      store_command_o.tail.placement.slba             = slba;
      store_command_o.tail.placement.namespace_blocks = in_q.ns.size;
    end
  end

  always_ff @(posedge clk_i) begin
    if (in_valid_i && !busy_q) begin
      in_q      <= in_i;
      arrived_q <= now_us_i;
    end
    if (store_o) begin
      slotted_o     <= '{entry: store_entry_o, tag: in_q.cmd.tag};
      ticket_conn_o <= in_q.cmd.conn;
      ticket_o      <= ticket;
      {limited_ns_o, sectors_q} <= {in_q.index, sectors};
    end
    if (fresh_q) {access_q, crowded_q} <= {access_i, crowded_i};
    if (fresh_q) is_limited_q <= is_limited_i[in_q.index];
    if (rerun_valid_i && rerun_ready_o) {ticket_conn_o, ticket_o} <= rerun_i;

    busy_q          <= busy_q ? !finish : in_valid_i;
    fresh_q         <= !busy_q && in_valid_i;
    judged_q        <= judged && !finish;
    arrive_valid_o  <= busy_q ? arrive_valid_o && !arrive_ready_i : in_valid_i;
    ticket_valid_o  <= (slotless && !limits) || (ticket_valid_o && !ticket_ready_i)
                       || (rerun_valid_i && rerun_ready_o);
    limited_valid_o <= (slotless && limits) || (limited_valid_o && !limited_ready_i);
    slotted_valid_o <= (store_o && in_q.cmd.has_slot) || (slotted_valid_o && !slotted_ready_i);
    if (store_o != entry_free_i) entries_used_o <= entries_used_o + (entry_free_i ? '1 : 16'd1);

    if (rst_i) begin
      busy_q          <= 1'b0;
      judged_q        <= 1'b0;
      arrive_valid_o  <= 1'b0;
      ticket_valid_o  <= 1'b0;
      limited_valid_o <= 1'b0;
      slotted_valid_o <= 1'b0;
      entries_used_o  <= '0;
    end
  end

  target_check u_check (
    .clk_i,
    .valid_i (busy_q),
    .in_i    (in_q),
    .access_i(access_q), .pair_fault_i(pair_fault), .crowded_i(crowded_q),
    .usage_o (arrive_usage_o),
    .status_o(status),
    .route_o (route),
    .role_o  (role),
    .share_o (share),
    .cost_o  (cost),
    .length_o(length),
    .slba_o  (slba)
  );

  target_pairing u_pairing (
    .clk_i, .rst_i, .cleared_o(pairing_cleared),
    .begins_i(in_valid_i && !busy_q), .begins_conn_i(in_i.cmd.conn),
    .valid_i(busy_q), .in_i(in_q), .fault_o(pair_fault), .first_o(first),
    .stored_i(store_o && accepted_i), .entry_i(store_entry_o), .role_i(role), .status_i(status),
    .asks_i(asks_sequel_i), .pair_i, .sequel_o, .decided_o,
    .control_i, .state_i, .enabled_i, .has_fused_o
  );

  // The pool fills faster than commands arrive, so nothing waits for it after reset.
  id_pool #(.Count(QueueEntries)) u_entries (
    .clk_i, .rst_i,
    .take_valid_o  (entry_valid),
    .take_ready_i  (store_o),
    .take_id_o     (store_entry_o),
    .return_valid_i(entry_free_i),
    .return_id_i   (entry_freed_i),
    .free_o        (),
    .ready_o       ()
  );

`ifndef SYNTHESIS
  pool_is_never_empty: assert property (@(posedge clk_i) disable iff (rst_i)
    int'(entries_used_o) < QueueEntries);
`endif
endmodule
