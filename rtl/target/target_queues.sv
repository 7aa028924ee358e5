// Each connection's queue: whether it accepts a command, its SQHD, its counts and its slot hold.
// It tells the controller's timer of each sign of life. An operation takes one cycle, or two if it
// moves a slot or may end a hold. It never waits for an output.
module target_queues
  import bridge_pkg::*;
  import fabric_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  logic          halt_valid_i,
  output logic          halt_ready_o,
  input  halt_t         halt_i,

  input  logic          message_valid_i,
  output logic          message_ready_o,
  input  conn_t         message_conn_i,
  input  message_t      message_i,
  input  usage_t        message_usage_i,
  output logic          stamped_valid_o,  // The sender makes sure of room for it.
  output stamped_t      stamped_o,

  input  logic          arrive_valid_i,
  output logic          arrive_ready_o,
  input  conn_t         arrive_conn_i,
  input  arrive_kind_e  arrive_kind_i,
  input  usage_t        arrive_usage_i,
  input  logic          arrive_fuses_i,  // It is the first of a pair.
  output logic          verdict_valid_o,
  output logic          accepted_o,

  input  logic          release_valid_i,
  output logic          release_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  holding_t      release_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic          release_answered_i,
  input  sharing_t      sharing_i,

  output logic          slot_hold_valid_o,
  output slot_hold_t    slot_hold_o,
  output logic          slot_credit_valid_o,
  output slot_credit_t  slot_credit_o,
  output logic          timer_valid_o,
  output timer_op_t     timer_o,

  // A queue's life begins or ends. A report is due if the daemon will not hear of that otherwise.
  output logic          life_valid_o,
  output conn_t         life_conn_o,
  output logic          life_o,
  output logic          report_valid_o,

  input  control_t      control_i,
  output logic          control_done_o,
  input  queue_t        queue_i,
  output queue_t        queue_o,
  output queue_status_t queue_status_o,
  output logic [15:0]   ns_in_flight_o
);
  // A host may send a whole new queue of commands in the segment that acknowledges the last one's
  // responses, and those commands can get here before the releases do.
  localparam int UnacknowledgedSlack = 8;

  typedef logic [$clog2(MaxQueueDepth):0] depth_t;

  typedef struct packed {
    queue_t        setup;
    queue_status_t status;
    logic [9:0]    max_in_flight;
    queue_index_t  sqhd;
    depth_t        unanswered;
    slot_count_t   slots;
    backend_t      slot_backend;  // Of the latest command with a slot.
    logic          held;
    logic          fusing;  // Its last command cannot end before the next one has come.
    port_t         port;  // As it was when the queue was turned on.
    host_t         host;  // As it was when it last served I/O.
  } ctx_t;

  typedef enum logic [2:0] {
    DO_HALT,
    DO_MESSAGE,
    DO_ARRIVE,
    DO_RELEASE,
    DO_LOAD_QUEUE,
    DO_STORE_QUEUE,
    DO_LOAD_NAMESPACE,
    DO_STORE_KEEP_ALIVE
  } kind_e;

  typedef struct packed {
    kind_e        kind;
    arrive_kind_e arrive;
    message_t     message;
    usage_t       usage;
    logic         frees_slot_tag;
    logic         of_host;
    logic         fuses;
    logic         answered;
    logic         turns_on;
    halt_e        cause;
  } op_t;

  // Spelled out so that it merges with the logic after it, which a carry chain would not.
  function automatic logic at_least(logic [9:0] value, logic [9:0] limit);
    logic [9:0] outweighed;
    for (int i = 0; i < $bits(value); i++) outweighed[i] = (value & ~limit) >> i != '0;
    return (~value & limit & ~outweighed) == '0;
  endfunction

  logic  ready, valid, engine_idle, control_waits_q, control_ready, holding_q, done;
  logic  first, live, command, full, accept, ends, answers, hold, counted_q, crowded;
  conn_t in_conn, conn;
  kind_e control_kind_q;
  op_t   in_op, op;
  ctx_t  ctx, next;
  logic  usage_idle, credit_idle, usage_valid_q, usage_up_q, usage_down_q;

  usage_t      usage_q;
  logic [1:0]  control_done_q;
  slot_count_t backend_slots, all_slots, free_slots_q;

  logic releases, clogged, tags_idle, halts, stores, opens, dies, is_admin;

  // Some of so many commands will end without another, and so end a hold.
  function automatic logic will_end(logic [9:0] commands);
    return commands >> 1 != '0 || (commands[0] && !ctx.fusing);
  endfunction

  assign halt_ready_o    = ready;
  assign message_ready_o = ready && !halt_valid_i;
  assign arrive_ready_o  = message_ready_o && !message_valid_i;
  assign release_ready_o = arrive_ready_o && !arrive_valid_i;
  assign control_ready   = release_ready_o && !release_valid_i;
  assign control_done_o  = control_done_q[1];
  assign idle_o = engine_idle && usage_idle && credit_idle && tags_idle && !usage_valid_q
                  && !slot_hold_valid_o && !timer_valid_o && !life_valid_o;

  always_comb begin
    in_op = '{
        kind: DO_MESSAGE, arrive: arrive_kind_i, message: message_i, cause: halt_i.cause,
        answered: release_answered_i, fuses: arrive_fuses_i,
        turns_on: queue_i.state != QUEUE_OFF, default: '0
    };
    if (halt_valid_i) begin
      in_conn    = halt_i.conn;
      in_op.kind = DO_HALT;
    end else if (message_valid_i) begin
      in_conn = message_conn_i;
      if (message_i.kind != SAY_FETCH) in_op.usage = message_usage_i;
    end else if (arrive_valid_i) begin
      in_conn       = arrive_conn_i;
      in_op.kind    = DO_ARRIVE;
      in_op.usage   = arrive_usage_i;
      in_op.of_host = arrive_usage_i.mapped;
    end else if (release_valid_i) begin
      in_conn              = release_i.conn;
      in_op.kind           = DO_RELEASE;
      in_op.frees_slot_tag = is_slot(release_i.share);
      in_op.of_host        = release_i.mapped;
    end else begin
      in_conn        = control_i.index;
      in_op.kind     = control_kind_q;
      in_op.usage.ns = ns_t'(control_i.index);
    end
  end

  assign first   = valid && !holding_q;
  assign done    = holding_q || !(op.usage.slot || (op.kind == DO_RELEASE && ctx.held));
  assign live    = ctx.setup.state != QUEUE_OFF && ctx.status.halted == HALT_NONE;
  assign command = first && op.kind == DO_ARRIVE && op.arrive == ARRIVE_COMMAND && live;
  assign full    = !at_least(10'(ctx.setup.sqsize), 10'(ctx.unanswered))
                   || at_least(ctx.status.in_flight, ctx.max_in_flight);
  assign accept  = (command && !full)
                   || (first && op.kind == DO_ARRIVE && op.arrive == ARRIVE_ANSWER && live
                       && ctx.unanswered != '0);
  assign ends    = first && op.kind == DO_MESSAGE && op.message.kind != SAY_FETCH;
  assign answers = ends && op.message.kind inside {SAY_SEND, SAY_RESPOND};
  assign crowded = backend_slots >= slot_count_t'(SlotsPerHolder)
                   && at_least(10'(backend_slots), 10'(free_slots_q));
  assign hold    = int'(ctx.slots) >= SlotsPerHolder || (crowded && will_end(10'(ctx.slots)))
                   || (clogged && will_end(ctx.status.in_flight));
  assign releases = first && op.kind == DO_RELEASE;
  assign halts    = first && op.kind == DO_HALT && live;
  assign stores   = first && op.kind == DO_STORE_QUEUE;
  assign opens    = stores && ctx.setup.state == QUEUE_OFF && op.turns_on;
  assign dies     = halts || (command && full) || (stores && live && !op.turns_on);
  // An I/O queue that has yet to authenticate is in that state too, and speaks for nobody.
  assign is_admin = ctx.setup.state == QUEUE_ADMIN && ctx.setup.sqid == '0;

  logic         wraps;
  queue_index_t sqhd;

  assign wraps = ctx.setup.state == QUEUE_NEW || ctx.sqhd >= ctx.setup.sqsize;
  assign sqhd  = !answers ? ctx.sqhd : wraps ? '0 : ctx.sqhd + 1'b1;

  always_comb begin
    next = ctx;
    if (halts) next.status.halted = op.cause;
    if (command && full) next.status.halted = HALT_OVERFLOW;
    if (command && !full) next.unanswered = ctx.unanswered + 1'b1;
    if (command) next.fusing = op.fuses;
    if (accept) next.status.in_flight = ctx.status.in_flight + 1'b1;
    if (accept && op.usage.slot) begin
      next.slots        = ctx.slots + 1'b1;
      next.slot_backend = op.usage.backend;
    end

    if (ends && op.usage.slot) next.slots = ctx.slots - 1'b1;
    if (answers) next.unanswered = ctx.unanswered - 1'b1;
    next.sqhd = sqhd;
    if (releases) next.status.in_flight = ctx.status.in_flight - 1'b1;
    if (holding_q && counted_q) next.held = hold;

    if (stores) begin
      next.setup         = queue_i;
      next.max_in_flight = 10'({queue_i.sqsize, 1'b0}) + 10'(2 + UnacknowledgedSlack);
      if (queue_i.state == QUEUE_IO) next.host = queue_i.host;
    end
    if (opens) begin
      next.port          = queue_i.port;
      next.sqhd          = '0;
      next.unanswered    = '0;
      next.status.halted = HALT_NONE;
    end
  end

  assign stamped_valid_o = first && op.kind == DO_MESSAGE;
  assign stamped_o = '{
      message: op.message,
      conn: conn,
      live: live,
      sqid: ctx.setup.sqid,
      sqhd: ctx.setup.no_sqhd ? '1 : 16'(sqhd)
  };

  always_ff @(posedge clk_i) begin
    holding_q         <= valid && !done;
    free_slots_q      <= slot_count_t'(IoSlots) - all_slots;
    verdict_valid_o   <= first && op.kind == DO_ARRIVE;
    slot_hold_valid_o <= holding_q && counted_q && hold != ctx.held;
    usage_valid_q     <= accept || ends || (valid && op.kind >= DO_LOAD_QUEUE);
    control_done_q    <= {control_done_q[0], usage_valid_q && !usage_up_q && !usage_down_q};
    if (control_ready) control_waits_q <= 1'b0;
    if (control_i.valid && control_i.op inside {LOAD_QUEUE, STORE_QUEUE, LOAD_NAMESPACE,
                                                STORE_KEEP_ALIVE}) begin
      control_waits_q <= 1'b1;
      unique case (control_i.op)
        LOAD_QUEUE:     control_kind_q <= DO_LOAD_QUEUE;
        STORE_QUEUE:    control_kind_q <= DO_STORE_QUEUE;
        LOAD_NAMESPACE: control_kind_q <= DO_LOAD_NAMESPACE;
        default:        control_kind_q <= DO_STORE_KEEP_ALIVE;
      endcase
    end

    if (valid) begin
      counted_q       <= accept || ends || releases;
      usage_q         <= op.usage;
      usage_up_q      <= accept;
      usage_down_q    <= ends;
      slot_hold_o     <= '{conn: conn, hold: hold};
    end
    if (first && op.kind == DO_ARRIVE) accepted_o <= accept;
    if (valid && op.kind == DO_LOAD_QUEUE) begin
      queue_o        <= ctx.setup;
      queue_status_o <= ctx.status;
    end

    if (rst_i) begin
      holding_q         <= 1'b0;
      verdict_valid_o   <= 1'b0;
      slot_hold_valid_o <= 1'b0;
      usage_valid_q     <= 1'b0;
      control_waits_q   <= 1'b0;
      control_done_q    <= '0;
    end
  end

  // An acknowledged response is a sign of life too. A controller ends with its admin queue.
  logic speaks, heard, looks, sets;

  assign speaks = live && (is_admin || ctx.setup.state == QUEUE_IO);
  assign heard  = command || (releases && op.answered);
  assign looks  = releases || (first && op.kind == DO_LOAD_QUEUE);
  assign sets   = first && op.kind == DO_STORE_KEEP_ALIVE;

  always_ff @(posedge clk_i) begin
    timer_valid_o  <= opens || sets || (dies && is_admin) || (speaks && (heard || looks));
    life_valid_o   <= opens || dies;
    report_valid_o <= (command && full) || (halts && op.cause == HALT_SILENT);
    if (valid) begin
      life_conn_o <= conn;
      life_o      <= opens;
      timer_o <= '{
          kind: opens ? TIMER_CLEAR : sets ? TIMER_SET : dies && is_admin ? TIMER_EXPIRE
                : heard ? TIMER_HEARD : TIMER_LOOK,
          controller: ctx.setup.state == QUEUE_IO && !sets ? ctx.setup.controller : conn,
          conn: conn
      };
    end
    if (rst_i) {timer_valid_o, life_valid_o, report_valid_o} <= '0;
  end

  context_engine #(.ctx_t(ctx_t), .op_t(op_t), .Depth(Connections)) u_table (
    .clk_i, .rst_i,
    .in_valid_i(halt_valid_i || message_valid_i || arrive_valid_i || release_valid_i
                || control_waits_q),
    .in_ready_o(ready),
    .in_id_i   (in_conn),
    .in_op_i   (in_op),
    .valid_o   (valid),
    .id_o      (conn),
    .op_o      (op),
    .ctx_o     (ctx),
    .ctx_i     (next),
    .done_i    (done),
    .idle_o    (engine_idle)
  );

  target_usage u_usage (
    .clk_i, .rst_i,
    .idle_o         (usage_idle),
    .valid_i        (usage_valid_q),
    .up_i           (usage_up_q),
    .down_i         (usage_down_q),
    .usage_i        (usage_q),
    .ns_in_flight_o,
    .backend_i      (op.kind == DO_ARRIVE && op.usage.slot ? op.usage.backend : ctx.slot_backend),
    .backend_slots_o(backend_slots),
    .all_slots_o    (all_slots)
  );

  target_slot_tags u_slot_tags (
    .clk_i, .rst_i, .idle_o(tags_idle), .sharing_i,
    .port_i   (ctx.port),
    .host_i   (ctx.host),
    .taken_i  (accept && op.usage.slot),
    .freed_i  (releases && op.frees_slot_tag),
    .of_host_i(op.of_host),
    .clogged_o(clogged)
  );

  target_credit u_credit (
    .clk_i, .rst_i,
    .idle_o  (credit_idle),
    .valid_i (valid && done && op.kind inside {DO_ARRIVE, DO_MESSAGE}),
    .conn_i  (conn),
    .writes_i(op.usage.slot),
    .own_i   (ctx.slots),
    .fusing_i(ctx.fusing),
    .ssd_i   (backend_slots),
    .all_i   (all_slots),
    .valid_o (slot_credit_valid_o),
    .credit_o(slot_credit_o)
  );

`ifndef SYNTHESIS
  released_once: assert property (@(posedge clk_i) disable iff (rst_i)
    releases |-> ctx.status.in_flight != '0);
`endif
endmodule
