// Has a command checked while its queue accepts or drops it, then stores it in a queue entry.
// A command with a slot has all it needs, and goes past the scheduler. Five cycles a command.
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

  output logic          arrive_valid_o,
  input  logic          arrive_ready_i,
  output conn_t         arrive_conn_o,
  output arrive_kind_e  arrive_kind_o,
  output usage_t        arrive_usage_o,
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

  output logic          slotted_valid_o,
  input  logic          slotted_ready_i,
  output tagged_entry_t slotted_o
);
  logic            busy_q, judged_q, judged, keep, entry_valid, finish;
  arrival_t        in_q;
  time_us_t        arrived_q;
  status_t         status;
  route_e          route;
  share_e          share;
  page_count_t     cost;
  transfer_bytes_t length;
  lba_t            slba;

  assign in_ready_o    = !busy_q;
  assign idle_o        = !busy_q && !ticket_valid_o && !slotted_valid_o;
  assign arrive_conn_o = in_q.cmd.conn;
  assign arrive_kind_o = in_q.cmd.discard ? ARRIVE_DISCARD
                         : in_q.answer ? ARRIVE_ANSWER : ARRIVE_COMMAND;

  assign judged  = verdict_valid_i || judged_q;
  assign keep    = accepted_i || in_q.cmd.has_slot;
  assign store_o = judged && keep && entry_valid && !ticket_valid_o && !slotted_valid_o;
  assign finish  = store_o || (judged && !keep);

  assign rerun_ready_o = !judged && !ticket_valid_o;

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
      ticket_o <= '{
          id: store_entry_o,
          cost: cost,
          share: share,
          backend: route == ROUTE_REPLY ? LocalBackend : arrive_usage_o.backend,
          port: in_q.port,
          host: in_q.host
      };
    end
    if (rerun_valid_i && rerun_ready_o) {ticket_conn_o, ticket_o} <= rerun_i;

    busy_q          <= busy_q ? !finish : in_valid_i;
    judged_q        <= judged && !finish;
    arrive_valid_o  <= busy_q ? arrive_valid_o && !arrive_ready_i : in_valid_i;
    ticket_valid_o  <= (store_o && !in_q.cmd.has_slot) || (ticket_valid_o && !ticket_ready_i)
                       || (rerun_valid_i && rerun_ready_o);
    slotted_valid_o <= (store_o && in_q.cmd.has_slot) || (slotted_valid_o && !slotted_ready_i);
    if (store_o != entry_free_i) entries_used_o <= entries_used_o + (entry_free_i ? '1 : 16'd1);

    if (rst_i) begin
      busy_q          <= 1'b0;
      judged_q        <= 1'b0;
      arrive_valid_o  <= 1'b0;
      ticket_valid_o  <= 1'b0;
      slotted_valid_o <= 1'b0;
      entries_used_o  <= '0;
    end
  end

  target_check u_check (
    .clk_i,
    .valid_i (busy_q),
    .in_i    (in_q),
    .usage_o (arrive_usage_o),
    .status_o(status),
    .route_o (route),
    .share_o (share),
    .cost_o  (cost),
    .length_o(length),
    .slba_o  (slba)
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
