// The send side of each queue pair: queues work, cuts it into bursts, retires it as it is answered,
// and goes back to the first unanswered packet after a loss.
//
// An operation LOOKs and then ACTs, and does both again for each further piece of work that it
// retires. After a loss or an error it REACTs. Each step takes one cycle.
module roce_requester
  import bridge_pkg::*;
  import roce_pkg::*;
  import roce_send_queue_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_i,
  input  settings_t        settings_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  opening_t         opening_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  time_us_t         now_i,

  input  logic             op_valid_i,
  output logic             op_ready_o,
  input  requester_op_t    op_i,

  // The outputs have no ready: room_i promises space for four more of each.
  input  logic             room_i,
  output logic             burst_valid_o,
  output burst_t           burst_o,
  output logic             verdict_valid_o,
  output verdict_t         verdict_o,
  output logic             ask_valid_o,
  output logic             event_valid_o,
  output event_t           event_o,
  output logic             deadlines_valid_o,
  output deadline_t [1:0]  deadlines_o,  // The turn asked for and these are for burst_o.conn.

  output logic             command_done_o,
  output state_t           state_o,
  output requester_tally_t tally_o,
  output logic             idle_o
);
  localparam logic [2:0] EndlessRnrRetries = 3'd7;

  typedef enum logic [1:0] {
    LOOK,
    ACT,
    REACT
  } step_e;

  typedef enum logic [1:0] {
    RESEND,
    WAIT_FOR_RECEIVER,
    FAIL,
    CLOSE
  } reaction_e;

  step_e         step_q;
  logic          valid, looks, acts, reacts, done, engine_idle, flushing_q;
  conn_t         conn;
  /* verilator lint_off UNUSEDSIGNAL */
  requester_op_t op;
  /* verilator lint_on UNUSEDSIGNAL */
  send_queue_t   ctx, ctx_d;

  assign looks  = valid && step_q == LOOK && room_i;
  assign acts   = step_q == ACT;
  assign reacts = step_q == REACT;
  assign idle_o = engine_idle && !deadlines_valid_o;

  context_engine #(
    .ctx_t(send_queue_t), .op_t(requester_op_t), .Depth(Connections), .Brisk(1'b0)
  ) u_contexts (
    .clk_i, .rst_i,
    .in_valid_i(op_valid_i), .in_ready_o(op_ready_o), .in_id_i(op_i.conn), .in_op_i(op_i),
    .valid_o(valid), .id_o(conn), .op_o(op), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(done),
    .idle_o(engine_idle)
  );

  // Whether `to` is `from` + 1, without a carry chain: each bit's carry follows from the bit below.
  function automatic logic is_next(packets_t from, packets_t to);
    return (from ^ to) == packets_t'({from & ~to, 1'b1});
  endfunction

  // LOOK: all that is compared. The first group of flags says which operation this is.
  logic       posts_q, bounces_q, turns_q, answers_q, expires_q, period_over_q, cnp_q, opens_q;
  logic       is_data_q, is_nak_q, ends_q, hears_q, listens_q;
  logic       at_head_q, covers_q, exact_q, lags_q, last_response_q, right_size_q;
  logic       head_is_tail_q, cursor_is_tail_q, cursor_in_head_q, outstanding_q;
  logic       may_send_q, whole_q, sends_first_q;
  logic [4:0] count_q;
  psn_t       after_turn_q;
  packets_t   left_q;
  link_t      posted_q, posted, following;
  time_us_t   timeout_at_q, ready_at_q, period_end_q;

  always_ff @(posedge clk_i) begin
    if (looks) begin
      automatic logic       live = ctx.open;  // False all through a flush.
      automatic logic       is_command = op.kind == REQUEST_COMMAND && !flushing_q;
      automatic packets_t   left = packets_t'(ctx.cursor.link.end_psn - ctx.cursor.psn);
      automatic logic [4:0] most = 5'(TurnBytes / 128 >> ctx.options.mtu);
      automatic logic       whole = ctx.cursor.link.is_read || left <= packets_t'(most) + 1'b1;
      automatic logic       last_response =
          is_next(packets_t'(ctx.head.psn), packets_t'(ctx.head.link.end_psn));
      automatic logic       is_tail = op.bytes == transfer_bytes_t'(ctx.head.link.last_bytes);
      automatic logic       is_full = op.bytes == transfer_bytes_t'(mtu_bytes(ctx.options.mtu));

      posts_q       <= op.kind == REQUEST_POST && live;
      bounces_q     <= op.kind == REQUEST_POST && !live;
      turns_q       <= op.kind == REQUEST_TURN;
      answers_q     <= op.kind inside {[REQUEST_ACK : REQUEST_FATAL_NAK]} && live &&
          !precedes(op.psn, ctx.head.psn) && precedes(op.psn, ctx.unsent);
      expires_q     <= op.kind == REQUEST_TIMER && has_passed(ctx.retry, now_i);
      period_over_q <= op.kind == REQUEST_TIMER && has_passed(ctx.pace.period, now_i);
      cnp_q         <= op.kind == REQUEST_CNP && live;
      opens_q       <= is_command && op.command == COMMAND_OPEN && !live;
      hears_q       <= op.kind inside {[REQUEST_ACK : REQUEST_FATAL_NAK]};
      listens_q     <= is_command && op.command == COMMAND_LISTEN;
      is_data_q     <= op.kind == REQUEST_DATA;
      is_nak_q      <= op.kind inside {[REQUEST_SEQUENCE_NAK : REQUEST_FATAL_NAK]};
      ends_q        <= live &&
          (op.kind == REQUEST_FAIL || (is_command && op.command == COMMAND_CLOSE));

      at_head_q        <= op.upto == ctx.head.psn;
      covers_q         <= !precedes(op.upto, ctx.head.link.end_psn) && !ctx.head.link.is_read;
      exact_q          <= op.upto == ctx.head.link.end_psn && op.kind == REQUEST_ACK;
      lags_q           <= precedes(ctx.cursor.psn, op.upto);
      last_response_q  <= last_response;
      right_size_q     <= last_response ? is_tail : is_full;
      head_is_tail_q   <= ctx.head.link.tag == ctx.tail;
      cursor_is_tail_q <= ctx.cursor.link.tag == ctx.tail;
      cursor_in_head_q <= ctx.cursor.valid && ctx.cursor.link.tag == ctx.head.link.tag;
      outstanding_q    <= ctx.head.psn != ctx.unsent;

      may_send_q <= live && ctx.cursor.valid && !ctx.waiting &&
          !(ctx.cursor.link.is_read && ctx.reads >= ctx.options.read_depth) &&
          !(ctx.pace.period.armed && ctx.pace.credit < 0);
      sends_first_q <= ctx.cursor.psn == ctx.head.psn;
      whole_q       <= whole;
      left_q        <= left;
      count_q       <= ctx.cursor.link.is_read ? 5'd1 : whole ? 5'(left) : most;
      after_turn_q  <= whole ? ctx.cursor.link.end_psn : ctx.cursor.psn + psn_t'(most);

      posted_q     <= link_for(op.tag, op.is_read, op.bytes, ctx.options.mtu);
      timeout_at_q <= now_i + time_us_t'(ctx.options.timeout);
      // Part of this microsecond is gone already.
      ready_at_q   <= now_i + time_us_t'(rnr_wait_us(op.rnr_timer)) + 1'b1;
      period_end_q <= now_i + time_us_t'(settings_i.pace_period);
    end
  end

  always_comb begin
    posted         = posted_q;
    posted.end_psn = ctx.tail_end_psn + psn_t'(posted_q.packets);
  end

  ram #(.data_t(link_t), .Depth(Tags)) u_links (
    .clk_i,
    .write_i(acts && posts_q && ctx.head.valid), .write_addr_i(ctx.tail), .write_data_i(posted),
    .read_i(looks),
    .read_addr_i(op.kind == REQUEST_TURN ? ctx.cursor.link.tag : ctx.head.link.tag),
    .read_data_o(following)
  );

  // ACT. An answer first retires the Sends that it covers, and then means something of its own.
  logic sends, passes, judges, places, misfits, misses, advances, retires;
  logic times_out, repeats, has_reaction;

  assign sends     = turns_q && may_send_q;
  assign passes    = answers_q && covers_q;
  assign judges    = answers_q && !covers_q;
  assign places    = judges && is_data_q && ctx.head.link.is_read && at_head_q && right_size_q;
  assign misfits   = judges && is_data_q &&
      (!ctx.head.link.is_read || (at_head_q && !right_size_q));
  // An answer from beyond a Read that is not whole shows that a response was lost.
  assign misses    = judges && !is_nak_q && ctx.head.link.is_read && !at_head_q && !ctx.rewound;
  assign advances  = judges && !ctx.head.link.is_read && !at_head_q;
  assign retires   = passes || (places && last_response_q) || flushing_q;
  assign times_out = expires_q && !ctx.waiting && outstanding_q;

  assign repeats      = (passes && !exact_q) || (flushing_q && !head_is_tail_q);
  assign has_reaction = (judges && is_nak_q) || misfits || misses || times_out || ends_q;

  // REACT.
  reaction_e reaction_q;
  failure_e  cause_q;
  logic      exhausted_q, closes;

  assign closes = reaction_q inside {FAIL, CLOSE} || exhausted_q;
  assign done   = (acts && !repeats && !has_reaction) || (reacts && !(closes && ctx.head.valid));

  always_ff @(posedge clk_i) begin
    if (looks) step_q <= ACT;
    if (acts) begin
      step_q     <= has_reaction ? REACT : LOOK;
      flushing_q <= flushing_q && !head_is_tail_q;
      reaction_q <= op.kind == REQUEST_COMMAND ? CLOSE
          : misfits || op.kind inside {REQUEST_FATAL_NAK, REQUEST_FAIL} ? FAIL
          : op.kind == REQUEST_RNR_NAK ? WAIT_FOR_RECEIVER : RESEND;
      cause_q    <= misfits ? FAILURE_BAD_RESPONSE
          : op.kind inside {REQUEST_FATAL_NAK, REQUEST_FAIL} ? op.cause
          : op.kind == REQUEST_RNR_NAK ? FAILURE_RNR_RETRIES : FAILURE_RETRIES;
      exhausted_q <= op.kind != REQUEST_RNR_NAK ? ctx_d.retries == ctx.options.retries
          : ctx_d.rnr_retries == ctx.options.rnr_retries &&
            ctx.options.rnr_retries != EndlessRnrRetries;
    end
    if (reacts) begin
      step_q     <= LOOK;
      flushing_q <= closes && ctx.head.valid;
    end
    if (rst_i) begin
      step_q     <= LOOK;
      flushing_q <= 1'b0;
    end
  end

  pace_t pace;
  logic  wakes, asks;

  roce_pacer u_pacer (
    .settings_i, .period_end_i(period_end_q),
    .cnp_i(acts && cnp_q), .period_over_i(acts && period_over_q), .sends_i(acts && sends),
    .cost_i(ctx.cursor.link.cost), .pace_i(ctx.pace), .pace_o(pace)
  );

  // A turn finds out for itself whether it may send, so asking for one too many does no harm.
  assign wakes = reacts ? !closes && reaction_q == RESEND : acts && ctx.cursor.valid &&
      (period_over_q || (places && last_response_q) ||
       (ctx.waiting && (expires_q || passes || places || advances)));
  assign asks  = acts && turns_q ? sends && !(whole_q && cursor_is_tail_q)
      : (wakes || (acts && posts_q)) && !ctx.scheduled;

  always_comb begin
    ctx_d      = ctx;
    ctx_d.pace = pace;

    if (acts) begin
      if (posts_q) begin
        ctx_d.tail         = op.tag;
        ctx_d.tail_end_psn = posted.end_psn;
        if (!ctx.head.valid) ctx_d.head = '{1'b1, posted, ctx.head.psn};
        if (!ctx.cursor.valid) ctx_d.cursor = '{1'b1, posted, ctx.cursor.psn};
      end

      if (hears_q || listens_q) ctx_d.heard = hears_q;

      if (turns_q) ctx_d.scheduled = 1'b0;
      if (sends) begin
        if (whole_q) ctx_d.cursor = '{!cursor_is_tail_q, following, ctx.cursor.link.end_psn};
        ctx_d.cursor.psn = after_turn_q;
        if (precedes(ctx.unsent, after_turn_q)) ctx_d.unsent = after_turn_q;
        if (ctx.cursor.link.is_read) ctx_d.reads = ctx.reads + 1'b1;
        if (sends_first_q) ctx_d.retry = '{armed: 1'b1, at: timeout_at_q};
      end

      if (advances) ctx_d.head.psn = op.upto;
      if (places) begin
        ctx_d.head.psn = ctx.head.psn + 1'b1;
        ctx_d.placed   = ctx.placed + op.bytes;
      end
      if (retires) begin
        ctx_d.head   = '{!head_is_tail_q, following, ctx.head.link.end_psn};
        ctx_d.placed = '0;
        if (ctx.head.link.is_read && !cursor_in_head_q) ctx_d.reads = ctx.reads - 1'b1;
      end
      // After going back, the cursor can be overtaken by answers to the first attempt.
      if (cursor_in_head_q && (retires || places || (advances && lags_q))) begin
        ctx_d.cursor = ctx_d.head;
      end
      if (passes || places || advances) begin
        ctx_d.retry = '{armed: !(retires && head_is_tail_q), at: timeout_at_q};
        {ctx_d.retries, ctx_d.rnr_retries, ctx_d.rewound, ctx_d.waiting} = '0;
      end

      if (expires_q) begin
        ctx_d.retry   = '{armed: outstanding_q, at: timeout_at_q};
        ctx_d.waiting = 1'b0;
      end

      if (opens_q) begin
        ctx_d = '{open: 1'b1, scheduled: ctx.scheduled, options: opening_i.options, default: '0};
        {ctx_d.head.psn, ctx_d.cursor.psn, ctx_d.unsent, ctx_d.tail_end_psn} =
            {4{opening_i.send_psn}};
      end
    end

    if (reacts) begin
      ctx_d.cursor   = ctx.head;
      ctx_d.reads    = '0;
      ctx_d.rewound  = 1'b1;
      ctx_d.waiting  = reaction_q == WAIT_FOR_RECEIVER;
      ctx_d.retry    = '{armed: 1'b1, at: reaction_q == RESEND ? timeout_at_q : ready_at_q};
      if (reaction_q == RESEND) ctx_d.retries = ctx.retries + 1'b1;
      else ctx_d.rnr_retries = ctx.rnr_retries + 1'b1;
      if (closes) {ctx_d.open, ctx_d.cursor.valid, ctx_d.retry.armed, ctx_d.pace.period.armed} = '0;
    end

    if (asks) ctx_d.scheduled = 1'b1;
  end

  // Work that is posted to a closed queue pair ends at once.
  logic ends_work, ends_read, judges_frame;
  tag_t ended_tag;

  assign ends_work    = retires || bounces_q;
  assign ends_read    = bounces_q ? op.is_read : ctx.head.link.is_read;
  assign ended_tag    = bounces_q ? op.tag : ctx.head.link.tag;
  assign judges_frame = is_data_q && !passes && !flushing_q;

  always_ff @(posedge clk_i) begin
    burst_valid_o     <= acts && (sends || (ends_work && !ends_read));
    verdict_valid_o   <= acts && (judges_frame || (ends_work && ends_read));
    ask_valid_o       <= asks;
    event_valid_o     <= reacts && closes && reaction_q != CLOSE;
    deadlines_valid_o <= done;
    command_done_o    <= done && op.kind == REQUEST_COMMAND;
    tally_o           <= '0;
    if (looks && op.kind == REQUEST_COMMAND && !flushing_q) begin
      state_o <= '{
        open: ctx.open, busy: ctx.head.valid, heard: ctx.heard, unanswered: ctx.head.psn,
        allowance: ctx.pace.period.armed ? ctx.pace.allowance : '0
      };
    end
    if (acts || reacts) deadlines_o <= {ctx_d.retry, ctx_d.pace.period};
    if (acts) begin
      burst_o <= '{
        conn: conn, port: ctx.options.port, mtu: ctx.options.mtu,
        tag: turns_q ? ctx.cursor.link.tag : ended_tag, retires: !turns_q, psn: ctx.cursor.psn,
        index: ctx.cursor.link.packets - left_q, count: count_q,
        cost: turns_q ? ctx.cursor.link.cost : '0
      };
      verdict_o <= '{
        of_frame: judges_frame,
        arrives: places || !judges_frame,
        arrival: '{
          conn: conn, is_read: 1'b1, has_tag: 1'b1, tag: ended_tag, offset: ctx.placed,
          empty: !judges_frame, ends: ends_work, broken: !judges_frame, length: '0
        }
      };
      tally_o <= '{
        rnr_nak: judges && op.kind == REQUEST_RNR_NAK, timeout: times_out, cnp: cnp_q,
        resend: misses || (judges && op.kind == REQUEST_SEQUENCE_NAK)
      };
    end
    if (reacts) event_o <= '{conn: conn, cause: cause_q};
    if (rst_i) begin
      {burst_valid_o, verdict_valid_o, ask_valid_o, event_valid_o, deadlines_valid_o} <= '0;
    end
  end

`ifndef SYNTHESIS
  answered_work_exists: assert property (@(posedge clk_i) disable iff (rst_i)
    acts && (answers_q || flushing_q) |-> ctx.head.valid);
`endif
endmodule
