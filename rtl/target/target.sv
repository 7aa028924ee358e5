// Takes commands from the transports, checks and schedules them, hands them to an SSD, the null
// device or the daemon, and answers them. docs/design/target.md describes the stages.
module target
  import bridge_pkg::*;
  import backend_pkg::*;
  import entry_pkg::*;
  import fabric_pkg::*;
  import page_pkg::*;
  import target_entry_pkg::*;
  import target_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  time_us_t    now_us_i,

  input  reg_req_t    reg_req_i,
  output reg_rsp_t    reg_rsp_o,
  output logic        irq_o,
  output logic        idle_o,

  input  logic        cmd_valid_i,
  output logic        cmd_ready_o,
  input  fabric_cmd_t cmd_i,

  input  entry_ask_t   entry_ask_i[Askers],
  output entry_reply_t entry_reply_o[Askers],
  input  entry_count_t backlog_i,
  input  logic         stream_valid_i,
  input  conn_t        stream_conn_i,

  output slot_offer_t slot_offer_o[2],
  input  logic [1:0]  slot_take_i,
  output logic        slot_hold_valid_o,
  output slot_hold_t  slot_hold_o,
  output logic        slot_credit_valid_o,
  output slot_credit_t slot_credit_o,

  output logic        op_valid_o,
  input  logic        op_ready_i,
  output fabric_op_t  op_o,

  input  logic        fetched_valid_i,
  output logic        fetched_ready_o,
  input  fetched_t    fetched_i,

  input  logic        released_valid_i,
  output logic        released_ready_o,
  input  tag_t        released_i,

  input  logic [Engines-1:0] broken_valid_i,
  input  conn_t              broken_i[Engines],
  input  logic [EthPorts-1:0] port_stalled_i,

  output logic        submit_valid_o,
  input  logic        submit_ready_i,
  output submission_t submit_o,

  input  logic        complete_valid_i,
  output logic        complete_ready_o,  // The only ready that waits for op_ready_i.
  input  completion_t complete_i,

  output buffer_req_t buffer_req_o,
  input  buffer_rsp_t buffer_rsp_i,

  output meter_pkg::ending_t ending_o,
  output levels_t     levels_o
);
  // Places in the ports that several stages share.
  localparam int Mailbox = 0;
  localparam int Ranges = 1;
  localparam int Limiter = 2, Comparator = 2;
  localparam int Rare = 1, LastCheck = 2, Launcher = 3;

  logic control_idle, lookup_idle, admit_idle, queues_idle, scheduler_idle, allocator_idle;
  logic launcher_idle, router_idle, submitter_idle, responder_idle, releaser_idle, ranges_idle;
  logic mailbox_idle, waits_idle, halts_idle, keep_alive_idle, cache_idle, last_check_idle;
  logic entries_idle, recall_idle, limiter_idle, locks_idle, comparator_idle, fence_idle;
  logic deferring, merging;

  always_ff @(posedge clk_i) begin
    idle_o <= !rst_i && !reg_req_i.valid && !cmd_valid_i && slot_take_i == '0 && !fetched_valid_i
              && !released_valid_i && !complete_valid_i && broken_valid_i == '0
              && control_idle && lookup_idle && admit_idle && queues_idle && scheduler_idle
              && allocator_idle && launcher_idle && router_idle && submitter_idle
              && responder_idle && releaser_idle && ranges_idle && mailbox_idle && waits_idle
              && halts_idle && keep_alive_idle && cache_idle && last_check_idle && entries_idle
              && recall_idle && limiter_idle && locks_idle && comparator_idle && fence_idle
              && !deferring && !merging;
  end

  // The daemon's side.
  control_t      control;
  logic          pause, queues_done, submitter_done, mailbox_done, cache_done, window_done;
  logic          replied, failed, report_valid, sweep, sweeping, overdue_valid, overdue_ready;
  queue_t        staged_queue, loaded_queue;
  queue_status_t queue_status;
  map_t          staged_map;
  rate_t         staged_rate;
  logic [31:0]   staged_nsid, visible;
  logic [15:0]   round;
  logic          has_fused, throttled, fence_done;
  command_id_t   aborts[Aborts];
  namespace_t    staged_namespace;
  count_t        staged_limit, loaded_limit, ssd_in_flight;
  daemon_reply_t staged_reply, reply;
  logic [15:0]   ns_in_flight, entries_used;
  conn_t         overdue;
  timeout_t      staged_timeout;
  cache_state_t  staged_cache, loaded_cache;
  sharing_t      sharing;
  mailbox_t      mailbox_item;
  access_t       window;
  logic [31:0]   window_rdata;

  logic [Aborts-1:0] armed, settled, aborted;

  // From arrival to a tag.
  logic          map_cleared, map_asks, map_free, arrive_fuses;
  map_key_t      map_key;
  access_e       map_access, arrival_access;
  logic          arrival_valid, arrival_ready, arrive_valid, arrive_ready, verdict_valid, accepted;
  logic          store, ticket_valid, ticket_ready, slotted_valid, slotted_ready;
  logic          granted_valid, granted_ready;
  arrival_t      arrival;
  conn_t         arrive_conn, ticket_conn;
  arrive_kind_e  arrive_kind;
  usage_t        arrive_usage;
  entry_t        store_entry;
  command_t      store_command;
  ticket_t       ticket;
  tagged_entry_t slotted, granted;
  claim_t        claim[QueuedShares];
  count_t        unclaimed[IoShares];
  charge_t       charge;
  tag_t          charge_tag;
  port_t         charge_port;
  host_t         charge_host;

  logic [QueuedShares-1:0] claim_valid;

  // From there to the release.
  launch_t      launch;
  /* verilator lint_off UNUSEDSIGNAL */
  account_t     launch_account, account;
  /* verilator lint_on UNUSEDSIGNAL */
  return_path_t return_path;
  ssd_command_t ssd_command;
  logic [3:0]   event_valid, event_ready;
  event_t       events[4];
  logic         message_valid, message_ready, message_room, stamped_valid, mail_valid, ranges_valid;
  logic         ready_valid, ready_ready, completed_valid, completed_ready;
  logic         share_credit_valid, share_credit_ready, conn_credit_valid, conn_credit_ready;
  logic         unfetched_valid, unfetched_ready, unsent_valid, unsent_ready;
  logic         release_valid, release_ready, routed, executed, answered, wait_valid, wait_ready;
  message_t     message;
  stamped_t     stamped;
  mail_t        mail;
  charge_t      ended, released;
  tag_t         dropped_tag, released_tag;
  holding_t     holding;

  share_credit_t share_credit;

  // The last check, and what it asks.
  logic      checked_valid, checked_ready, life_valid, life, halt_valid, halt_ready, silent_valid;
  logic      timer_valid, checks, expired, flush_valid, flush_ready, flush_judged, lost;
  ssd_t      checked_ssd;
  ready_t    checked;
  conn_t     life_conn, silent_conn;
  map_key_t  checked_key;
  halt_t     halt;
  timer_op_t timer_op;
  tag_t      flush_tag;
  origin_t   flush_origin;

  // Reads that are taken back from a stalled port, and run again.
  logic      recall_valid, recall_ready, repay_valid, repay_ready, repays;
  recalled_t recall;

  logic [EthPorts-1:0] recalls;

  // Rate limits. What the limiter lets go joins those reads on their way to the scheduler.
  logic       limited_valid, limited_ready, postponed_valid, postponed_ready, rerun_valid, rerun_ready;
  logic [1:0] waiter_valid, waiter_ready;
  ns_t        limited_ns;
  limited_t   limited;
  postponed_t postponed;
  recalled_t  waiters[2], rerun;

  logic [Namespaces-1:0] is_limited;

  // Fused pairs.
  logic       contender_valid, cleared, crowded, asks_sequel, decided, borrow, lent;
  logic       read_back_valid, give_back_valid, give_back_ready;
  logic [2:0] rare_valid, rare_ready;
  event_t     rare_events[3];
  contender_t contender;
  passage_t   passage;
  read_back_t read_back;
  entry_t     pair;
  sequel_e    sequel;
  tag_t       borrow_tag, give_back;
  ssd_t       borrow_ssd;

  logic [Ssds-1:0] locked, may_borrow;

  // Entries and pages.
  logic [2:0]  read, read_done, accessed, access_to_ssd;
  entry_t      read_entry[3];
  command_t    command;
  access_t     access[3];
  logic [31:0] rdata;
  allocate_t   to_net_allocate, to_ssd_allocate;
  logic        allocated;

  admitted_t     admitted;
  fetch_permit_t permit;
  drain_t        drain;
  stamped_t      due;
  logic          due_valid;
  logic          nudge_valid, nudge_ready, fetch_valid, fetch_ready;
  conn_t         fetch_conn;

  assign access_to_ssd[Ranges] = 1'b1;
  assign merging               = event_valid[Rare] || rerun_valid;

  target_control u_control (
    .clk_i, .rst_i, .idle_o(control_idle),
    .reg_req_i, .reg_rsp_o, .irq_o,
    .pause_o(pause), .paused_i(lookup_idle && arrival_ready),
    .control_o(control),
    .control_done_i(queues_done || submitter_done || mailbox_done || cache_done || fence_done),
    .queue_o(staged_queue), .map_o(staged_map), .namespace_o(staged_namespace),
    .nsid_o(staged_nsid), .rate_o(staged_rate), .round_i(round),
    .has_fused_i(has_fused), .throttled_i(throttled),
    .armed_o(armed), .aborts_o(aborts), .settled_i(settled), .aborted_i(aborted),
    .ssd_limit_o(staged_limit), .reply_o(staged_reply), .timeout_o(staged_timeout),
    .cache_o(staged_cache), .cache_i(loaded_cache), .sharing_o(sharing),
    .queue_i(loaded_queue), .queue_status_i(queue_status), .visible_i(visible),
    .namespace_i(arrival.ns), .ns_in_flight_i(ns_in_flight),
    .ssd_limit_i(loaded_limit), .ssd_in_flight_i(ssd_in_flight),
    .mailbox_i(mailbox_item),
    .window_o(window), .window_done_i(window_done), .window_rdata_i(window_rdata),
    .report_valid_i(report_valid), .report_conn_i(life_conn),
    .sweep_o(sweep), .sweeping_i(sweeping),
    .overdue_valid_i(overdue_valid), .overdue_ready_o(overdue_ready), .overdue_i(overdue),
    .levels_i(levels_o), .entries_used_i(entries_used), .failed_i(failed),
    .accepted_i(verdict_valid && accepted), .dropped_i(verdict_valid && !accepted)
  );

  target_lookup u_lookup (
    .clk_i, .rst_i, .idle_o(lookup_idle), .pause_i(pause),
    .cmd_valid_i, .cmd_ready_o, .cmd_i,
    .postponed_valid_i(postponed_valid), .postponed_ready_o(postponed_ready),
    .postponed_i(postponed),
    .map_cleared_i(map_cleared), .map_asks_o(map_asks), .map_key_o(map_key),
    .map_access_i(map_access),
    .out_valid_o(arrival_valid), .out_ready_i(arrival_ready), .out_o(arrival),
    .access_o(arrival_access),
    .control_i(control), .queue_i(staged_queue), .visible_i(staged_map.visible), .visible_o(visible),
    .nsid_i(staged_nsid), .namespace_i(staged_namespace), .reply_i(staged_reply)
  );

  target_map u_map (
    .clk_i, .rst_i, .cleared_o(map_cleared),
    .arrival_i(map_asks), .arrival_key_i(map_key),
    .free_o(map_free), .recheck_i(checks), .recheck_key_i(checked_key), .access_o(map_access),
    .control_i(control), .access_i(staged_map.access)
  );

  target_admit u_admit (
    .clk_i, .rst_i, .idle_o(admit_idle), .now_us_i,
    .in_valid_i(arrival_valid), .in_ready_o(arrival_ready), .in_i(arrival),
    .access_i(arrival_access), .arrive_fuses_o(arrive_fuses),
    .arrive_valid_o(arrive_valid), .arrive_ready_i(arrive_ready), .arrive_conn_o(arrive_conn),
    .arrive_kind_o(arrive_kind), .arrive_usage_o(arrive_usage),
    .verdict_valid_i(verdict_valid), .accepted_i(accepted),
    .store_o(store), .store_entry_o(store_entry), .store_command_o(store_command),
    .entry_free_i(ended.valid), .entry_freed_i(account.entry), .entries_used_o(entries_used),
    .admitted_o(admitted),
    .rerun_valid_i(rerun_valid), .rerun_ready_o(rerun_ready), .rerun_i(rerun),
    .ticket_valid_o(ticket_valid), .ticket_ready_i(ticket_ready),
    .ticket_conn_o(ticket_conn), .ticket_o(ticket),
    .is_limited_i(is_limited), .limited_valid_o(limited_valid), .limited_ready_i(limited_ready),
    .limited_ns_o(limited_ns), .limited_o(limited),
    .crowded_i(crowded), .asks_sequel_i(asks_sequel), .pair_i(pair), .sequel_o(sequel),
    .decided_o(decided),
    .control_i(control), .state_i(staged_queue.state), .enabled_i(staged_namespace.enabled),
    .has_fused_o(has_fused),
    .slotted_valid_o(slotted_valid), .slotted_ready_i(slotted_ready), .slotted_o(slotted)
  );

  target_limiter u_limiter (
    .clk_i, .rst_i, .idle_o(limiter_idle), .now_us_i, .limited_o(is_limited),
    .in_valid_i(limited_valid), .in_ready_o(limited_ready), .in_ns_i(limited_ns), .in_i(limited),
    .life_valid_i(life_valid), .life_conn_i(life_conn), .life_i(life),
    .read_o(read[Limiter]), .read_entry_o(read_entry[Limiter]), .read_done_i(read_done[Limiter]),
    .command_i(command),
    .out_valid_o(waiter_valid[1]), .out_ready_i(waiter_ready[1]), .out_o(waiters[1]),
    .control_i(control), .rate_i(staged_rate), .throttled_o(throttled)
  );

  stream_arbiter #(.data_t(recalled_t), .Inputs(2)) u_waiters (
    .clk_i, .rst_i,
    .in_valid_i(waiter_valid), .in_ready_o(waiter_ready), .in_data_i(waiters),
    .out_valid_o(rerun_valid), .out_ready_i(rerun_ready), .out_data_o(rerun)
  );

  target_entries u_entries (
    .clk_i, .rst_i, .idle_o(entries_idle), .now_us_i,
    .ask_i(entry_ask_i), .reply_o(entry_reply_o), .backlog_i, .stream_valid_i, .stream_conn_i,
    .state_valid_i(control.valid && control.op == STORE_QUEUE), .state_conn_i(control.index),
    .state_i(staged_queue.state), .admitted_i(admitted),
    .end_valid_i(ended.valid), .end_conn_i(account.holding.conn),
    .end_fetched_i(ended.share == SHARE_WRITE),
    .permit_o(permit), .nudge_valid_o(nudge_valid), .nudge_ready_i(nudge_ready),
    .fetch_valid_i(fetch_valid), .fetch_ready_o(fetch_ready), .fetch_conn_i(fetch_conn),
    .drain_o(drain), .deferring_i(deferring)
  );

  target_queues u_queues (
    .clk_i, .rst_i, .idle_o(queues_idle),
    .halt_valid_i(halt_valid), .halt_ready_o(halt_ready), .halt_i(halt),
    .message_valid_i(message_valid && message_room), .message_ready_o(message_ready),
    .message_conn_i(account.holding.conn), .message_i(message), .message_usage_i(account.usage),
    .stamped_valid_o(stamped_valid), .stamped_o(stamped),
    .arrive_valid_i(arrive_valid), .arrive_ready_o(arrive_ready), .arrive_conn_i(arrive_conn),
    .arrive_kind_i(arrive_kind), .arrive_usage_i(arrive_usage), .arrive_fuses_i(arrive_fuses),
    .verdict_valid_o(verdict_valid), .accepted_o(accepted),
    .release_valid_i(release_valid), .release_ready_o(release_ready), .release_i(holding),
    .release_answered_i(answered), .sharing_i(sharing),
    .slot_hold_valid_o, .slot_hold_o, .slot_credit_valid_o, .slot_credit_o,
    .timer_valid_o(timer_valid), .timer_o(timer_op), .life_valid_o(life_valid),
    .life_conn_o(life_conn), .life_o(life), .report_valid_o(report_valid),
    .control_i(control), .control_done_o(queues_done), .queue_i(staged_queue),
    .queue_o(loaded_queue), .queue_status_o(queue_status), .ns_in_flight_o(ns_in_flight)
  );

  target_scheduler u_scheduler (
    .clk_i, .rst_i, .idle_o(scheduler_idle),
    .ticket_valid_i(ticket_valid), .ticket_ready_o(ticket_ready),
    .ticket_conn_i(ticket_conn), .ticket_i(ticket),
    .conn_credit_valid_i(conn_credit_valid), .conn_credit_ready_o(conn_credit_ready),
    .conn_credit_i(holding), .recalled_i(repays),
    .share_credit_valid_i(share_credit_valid), .share_credit_ready_o(share_credit_ready),
    .share_credit_i(share_credit), .sharing_i(sharing),
    .permit_i(permit), .nudge_valid_i(nudge_valid), .nudge_ready_o(nudge_ready),
    .fetch_valid_o(fetch_valid), .fetch_ready_i(fetch_ready), .fetch_conn_o(fetch_conn),
    .drain_i(drain),
    .unclaimed_i(unclaimed), .claim_valid_o(claim_valid), .claim_o(claim)
  );

  target_allocator u_allocator (
    .clk_i, .rst_i, .idle_o(allocator_idle),
    .claim_valid_i(claim_valid), .claim_i(claim), .unclaimed_o(unclaimed),
    .charge_o(charge), .charge_tag_o(charge_tag), .charge_port_o(charge_port),
    .charge_host_o(charge_host),
    .granted_valid_o(granted_valid), .granted_ready_i(granted_ready), .granted_o(granted),
    .slot_offer_o, .slot_take_i, .lend_i(borrow), .lend_tag_i(borrow_tag), .lent_o(lent),
    .end_i(ended), .release_i(released), .release_tag_i(released_tag), .levels_o,
    .to_net_allocate_o(to_net_allocate), .to_ssd_allocate_o(to_ssd_allocate),
    .allocated_i(allocated)
  );

  target_launcher u_launcher (
    .clk_i, .rst_i, .idle_o(launcher_idle),
    .store_i(store), .store_entry_i(store_entry), .store_command_i(store_command),
    .charge_i(charge), .charge_tag_i(charge_tag), .charge_port_i(charge_port),
    .charge_host_i(charge_host),
    .granted_valid_i(granted_valid), .granted_ready_o(granted_ready), .granted_i(granted),
    .slotted_valid_i(slotted_valid), .slotted_ready_o(slotted_ready), .slotted_i(slotted),
    .read_i(read), .read_entry_i(read_entry), .read_done_o(read_done), .command_o(command),
    .launch_o(launch), .account_o(launch_account), .return_path_o(return_path),
    .ssd_command_o(ssd_command),
    .start_valid_o(event_valid[Launcher]), .start_ready_i(event_ready[Launcher]),
    .start_o(events[Launcher])
  );

  target_router u_router (
    .clk_i, .rst_i, .idle_o(router_idle),
    .launch_i(launch), .account_i(launch_account),
    .complete_valid_i, .complete_ready_o, .complete_i,
    .fetched_valid_i, .fetched_ready_o, .fetched_i,
    .unfetched_valid_i(unfetched_valid), .unfetched_ready_o(unfetched_ready),
    .unfetched_i(dropped_tag),
    .event_valid_i(event_valid), .event_ready_o(event_ready), .event_i(events),
    .account_o(account), .message_o(message),
    .message_valid_o(message_valid), .message_ready_i(message_ready && message_room),
    .submit_valid_o(ready_valid), .submit_ready_i(ready_ready),
    .completed_valid_o(completed_valid), .completed_ready_i(completed_ready),
    .share_credit_valid_o(share_credit_valid), .share_credit_ready_i(share_credit_ready),
    .share_credit_o(share_credit), .recalls_i(recalls), .locked_i(locked),
    .contender_valid_o(contender_valid), .contender_o(contender), .cleared_o(cleared),
    .passage_o(passage), .read_back_valid_o(read_back_valid), .read_back_o(read_back),
    .recall_valid_o(recall_valid), .recall_ready_i(recall_ready), .recall_o(recall),
    .mail_valid_o(mail_valid), .mail_o(mail), .ranges_valid_o(ranges_valid), .end_o(ended),
    .routed_o(routed), .executed_o(executed), .ending_o
  );

  target_locks u_locks (
    .clk_i, .rst_i, .idle_o(locks_idle),
    .contender_valid_i(contender_valid), .contender_i(contender), .passage_i(passage),
    .cleared_i(cleared), .locked_o(locked), .crowded_o(crowded),
    .life_valid_i(life_valid), .life_conn_i(life_conn), .life_i(life),
    .asks_sequel_o(asks_sequel), .pair_o(pair), .sequel_i(sequel), .decided_i(decided),
    .may_borrow_i(may_borrow), .borrow_o(borrow), .borrow_tag_o(borrow_tag),
    .borrow_ssd_o(borrow_ssd), .lent_i(lent),
    .event_valid_o(rare_valid[0]), .event_ready_i(rare_ready[0]), .event_o(rare_events[0])
  );

  target_comparator u_comparator (
    .clk_i, .rst_i, .idle_o(comparator_idle),
    .may_borrow_o(may_borrow), .lent_i(lent), .lent_ssd_i(borrow_ssd),
    .in_valid_i(read_back_valid), .in_i(read_back),
    .access_o(access[Comparator]), .access_to_ssd_o(access_to_ssd[Comparator]),
    .accessed_i(accessed[Comparator]), .rdata_i(rdata),
    .give_back_valid_o(give_back_valid), .give_back_ready_i(give_back_ready),
    .give_back_o(give_back),
    .event_valid_o(rare_valid[Comparator]), .event_ready_i(rare_ready[Comparator]),
    .event_o(rare_events[Comparator])
  );

  stream_arbiter #(.data_t(event_t), .Inputs(3)) u_rare_events (
    .clk_i, .rst_i,
    .in_valid_i(rare_valid), .in_ready_o(rare_ready), .in_data_i(rare_events),
    .out_valid_o(event_valid[Rare]), .out_ready_i(event_ready[Rare]), .out_data_o(events[Rare])
  );

  target_fence u_fence (
    .clk_i, .rst_i, .idle_o(fence_idle), .passage_i(passage),
    .control_i(control), .control_done_o(fence_done), .round_o(round)
  );

  target_aborts u_aborts (
    .clk_i, .armed_i(armed), .aborts_i(aborts),
    .arrives_i(store), .arrival_i('{conn: store_command.conn, cid: store_command.head.cid}),
    .leaves_i(op_valid_o && op_ready_i), .op_i(op_o), .settled_o(settled), .aborted_o(aborted)
  );

  target_submitter u_submitter (
    .clk_i, .rst_i, .idle_o(submitter_idle),
    .ssd_i(account.usage.backend.ssd),
    .in_i('{id: message.tag, cost: 1'b1, conn: account.holding.conn, origin: account.origin}),
    .in_valid_i(ready_valid), .in_ready_o(ready_ready),
    .completed_valid_i(completed_valid), .completed_ready_o(completed_ready),
    .out_valid_o(checked_valid), .out_ready_i(checked_ready), .out_ssd_o(checked_ssd),
    .out_o(checked),
    .control_i(control), .control_done_o(submitter_done),
    .limit_i(staged_limit), .limit_o(loaded_limit), .in_flight_o(ssd_in_flight)
  );

  target_last_check u_last_check (
    .clk_i, .rst_i, .idle_o(last_check_idle),
    .launch_i(launch), .ssd_command_i(ssd_command),
    .life_valid_i(life_valid), .life_conn_i(life_conn), .life_i(life),
    .in_valid_i(checked_valid), .in_ready_o(checked_ready), .in_ssd_i(checked_ssd), .in_i(checked),
    .map_free_i(map_free), .asks_o(checks), .key_o(checked_key), .expired_i(expired),
    .access_i(map_access), .armed_i(armed), .aborts_i(aborts),
    .flush_valid_o(flush_valid), .flush_ready_i(flush_ready), .flush_tag_o(flush_tag),
    .flush_origin_o(flush_origin), .verdict_valid_i(flush_judged), .lost_i(lost),
    .submit_valid_o, .submit_ready_i, .submit_o,
    .event_valid_o(event_valid[LastCheck]), .event_ready_i(event_ready[LastCheck]),
    .event_o(events[LastCheck])
  );

  target_keep_alive u_keep_alive (
    .clk_i, .rst_i, .idle_o(keep_alive_idle), .now_us_i,
    .op_valid_i(timer_valid), .op_i(timer_op), .timeout_i(staged_timeout),
    .silent_valid_o(silent_valid), .silent_conn_o(silent_conn),
    .check_i(checks), .check_controller_i(checked_key.controller), .expired_o(expired)
  );

  target_halts u_halts (
    .clk_i, .rst_i, .idle_o(halts_idle),
    .broken_valid_i, .broken_i, .silent_valid_i(silent_valid), .silent_i(silent_conn),
    .halt_valid_o(halt_valid), .halt_ready_i(halt_ready), .halt_o(halt)
  );

  target_cache u_cache (
    .clk_i, .rst_i, .idle_o(cache_idle),
    .completed_i(executed), .completed_tag_i(message.tag), .completed_origin_i(account.origin),
    .completed_well_i(message.status == nvme_pkg::StatusSuccess),
    .flush_valid_i(flush_valid), .flush_ready_o(flush_ready), .flush_tag_i(flush_tag),
    .flush_origin_i(flush_origin), .verdict_valid_o(flush_judged), .lost_o(lost),
    .control_i(control), .control_done_o(cache_done), .state_i(staged_cache), .state_o(loaded_cache)
  );

  target_deferral u_deferral (
    .clk_i, .rst_i, .drain_i(drain), .deferring_o(deferring),
    .in_valid_i(stamped_valid), .in_i(stamped),
    .room_i(message_room), .out_valid_o(due_valid), .out_o(due)
  );

  target_responder u_responder (
    .clk_i, .rst_i, .idle_o(responder_idle),
    .launch_i(launch), .return_path_i(return_path),
    .room_o(message_room), .stamped_valid_i(due_valid), .stamped_i(due),
    .reply_i(reply), .replied_o(replied),
    .op_valid_o, .op_ready_i, .op_o, .failed_o(failed),
    .postponed_valid_o(postponed_valid), .postponed_ready_i(postponed_ready),
    .postponed_o(postponed), .dropped_tag_o(dropped_tag),
    .unfetched_valid_o(unfetched_valid), .unfetched_ready_i(unfetched_ready),
    .unsent_valid_o(unsent_valid), .unsent_ready_i(unsent_ready)
  );

  target_releaser u_releaser (
    .clk_i, .rst_i, .idle_o(releaser_idle),
    .launch_i(launch), .holding_i(launch_account.holding),
    .released_valid_i, .released_ready_o, .released_i,
    .unsent_valid_i(unsent_valid), .unsent_ready_o(unsent_ready), .unsent_i(dropped_tag),
    .recalled_valid_i(recall_valid), .recalled_ready_o(recall_ready), .recalled_i(message.tag),
    .rerun_valid_i(repay_valid), .rerun_ready_o(repay_ready), .rerun_i(waiters[0]),
    .rerun_o(repays),
    .tag_o(released_tag), .holding_o(holding), .answered_o(answered), .release_o(released),
    .conn_credit_valid_o(conn_credit_valid), .conn_credit_ready_i(conn_credit_ready),
    .queue_valid_o(release_valid), .queue_ready_i(release_ready),
    .wait_valid_o(wait_valid), .wait_ready_i(wait_ready)
  );

  target_recall u_recall (
    .clk_i, .rst_i, .idle_o(recall_idle), .now_us_i, .sharing_i(sharing), .stalled_i(port_stalled_i),
    .recalls_o(recalls), .recalled_i(recall_valid && recall_ready), .read_i(recall),
    .read_o(waiters[0]),
    .credit_valid_o(repay_valid), .credit_ready_i(repay_ready),
    .ticket_valid_o(waiter_valid[0]), .ticket_ready_i(waiter_ready[0])
  );

  target_waits u_waits (
    .clk_i, .rst_i, .idle_o(waits_idle),
    .routed_i(routed), .routed_tag_i(message.tag), .routed_conn_i(account.holding.conn),
    .routed_to_host_i(message_valid || (contender_valid && contender.fusion.role == ROLE_COMPARE)),
    .released_valid_i(wait_valid), .released_ready_o(wait_ready), .released_i(released_tag),
    .sweep_i(sweep), .sweeping_o(sweeping),
    .overdue_valid_o(overdue_valid), .overdue_ready_i(overdue_ready), .overdue_o(overdue)
  );

  target_ranges u_ranges (
    .clk_i, .rst_i, .idle_o(ranges_idle),
    .in_valid_i(ranges_valid), .in_i(mail.command),
    .read_o(read[Ranges]), .read_entry_o(read_entry[Ranges]), .read_done_i(read_done[Ranges]),
    .command_i(command),
    .access_o(access[Ranges]), .accessed_i(accessed[Ranges]), .rdata_i(rdata),
    .event_valid_o(rare_valid[Ranges]), .event_ready_i(rare_ready[Ranges]),
    .event_o(rare_events[Ranges])
  );

  target_mailbox u_mailbox (
    .clk_i, .rst_i, .idle_o(mailbox_idle),
    .mail_valid_i(mail_valid), .mail_i(mail),
    .read_o(read[Mailbox]), .read_entry_o(read_entry[Mailbox]), .read_done_i(read_done[Mailbox]),
    .command_i(command), .mailbox_o(mailbox_item),
    .control_i(control), .control_done_o(mailbox_done),
    .reply_i(staged_reply), .reply_o(reply), .replied_i(replied),
    .event_valid_o(event_valid[Mailbox]), .event_ready_i(event_ready[Mailbox]),
    .event_o(events[Mailbox]),
    .window_i(window), .window_done_o(window_done), .window_rdata_o(window_rdata),
    .access_o(access[Mailbox]), .access_to_ssd_o(access_to_ssd[Mailbox]),
    .accessed_i(accessed[Mailbox]), .rdata_i(rdata)
  );

  target_page_port u_page_port (
    .clk_i, .rst_i,
    .to_net_allocate_i(to_net_allocate), .to_ssd_allocate_i(to_ssd_allocate),
    .allocated_o(allocated),
    .end_i(ended), .end_tag_i(message.tag), .release_i(released), .release_tag_i(released_tag),
    .give_back_valid_i(give_back_valid), .give_back_ready_o(give_back_ready),
    .give_back_i(give_back),
    .access_i(access), .access_to_ssd_i(access_to_ssd), .accessed_o(accessed), .rdata_o(rdata),
    .buffer_req_o, .buffer_rsp_i
  );
endmodule
