// Owns the context from which segments are sent, and applies one operation at a time to it. An ACK
// takes three cycles, or four if it tells of loss or congestion, a turn four, a push or a receipt
// one, on one connection or on many. A push goes straight on to its turn if no other connection
// waits for one.
module tcp_sender
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import tcp_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_i,
  input  settings_t           settings_i,
  input  time_us_t            now_i,

  input  logic                request_valid_i,
  output logic                request_ready_o,
  input  sender_request_t     request_i,
  input  opening_t            opening_i,
  input  logic                window_cap_valid_i,
  input  window_cap_t         window_cap_i,
  input  logic                may_warn_i,  // There is room for an event that is not a final one.

  // The outputs have no ready: room_i promises space for eight more of each.
  input  logic                room_i,
  input  logic [EthPorts-1:0] port_room_i,
  input  logic [EthPorts-1:0] port_vacant_i,
  output logic                pull_valid_o,
  output pull_t               pull_o,
  output logic                burst_valid_o,
  output burst_t              burst_o,
  output logic                turn_valid_o,
  output logic                order_valid_o,
  output receiver_order_t     order_o,
  output logic                event_valid_o,
  output event_t              event_o,
  output logic                timers_valid_o,
  output timers_t             timers_o,
  output standing_t           standing_o,  // With the timers.
  output conn_t               conn_o,  // For turn and timers.
  output port_t               port_o,  // For turn and burst.

  output logic                command_done_o,
  output sender_t             loaded_o,
  output logic                loaded_valid_o,
  output sender_tally_t       tally_o,
  output logic                idle_o
);
  localparam int InitialWindowSegments = 10;  // RFC 6928.
  localparam logic [2:0] ReopeningAcks = 3'd4;  // A window update, then enough for fast retransmit.

  // The kind is also one-hot, since it steers the whole context.
  typedef logic [2**$bits(sender_op_e)-1:0] kinds_t;

  typedef struct packed {
    kinds_t     kinds;
    sender_op_t op;
  } job_t;

  logic       valid, in_ready, done, engine_idle, goes_on, went_on_q;
  conn_t      conn;
  kinds_t     requested, is;
  sender_op_t op;
  sender_t    ctx, ctx_d;
  logic [7:0] step_q;
  /* verilator lint_off UNUSEDSIGNAL */
  effects_t   effects;
  /* verilator lint_on UNUSEDSIGNAL */

  // An operation that has begun never stalls, so those in the engine count against room_i.
  assign request_ready_o = in_ready && room_i;

  context_engine #(.ctx_t(sender_t), .op_t(job_t), .Depth(Connections)) u_contexts (
    .clk_i, .rst_i,
    .in_valid_i(request_valid_i && room_i), .in_ready_o(in_ready),
    .in_id_i(request_i.conn), .in_op_i('{kinds_t'(1) << request_i.op.kind, request_i.op}),
    .valid_o(valid), .id_o(conn), .op_o({requested, op}), .ctx_o(ctx), .ctx_i(ctx_d),
    .done_i(done), .idle_o(engine_idle)
  );

  always_comb begin
    is = requested;
    if (went_on_q) {is[DO_PUSH], is[DO_TURN]} = 2'b01;
  end

  assign goes_on = is[DO_PUSH] && ctx.open && !ctx.scheduled && port_vacant_i[ctx.options.port];

  // The window is ready in a turn's last step.
  logic        caps_cleared, capped, no_credit_q, starved_q;
  cap_units_t  cap_units;
  logic [19:0] cap_q, window_q;

  state_ram #(.data_t(logic [$bits(cap_units_t):0]), .Depth(Connections)) u_caps (
    .clk_i, .rst_i, .ready_o(caps_cleared),
    .write_i(window_cap_valid_i), .write_addr_i(window_cap_i.conn),
    .write_data_i({window_cap_i.capped, window_cap_i.units}),
    .read_i(valid), .read_addr_i(conn), .read_data_o({capped, cap_units})
  );

  // Without SACK, a peer counts a duplicate ACK only if it repeats the window. So it does, unless
  // that is to open or shut.
  logic        repeats_q;
  logic [15:0] window;

  function automatic logic [15:0] window_field(logic [19:0] bytes, logic [3:0] scale);
    logic [19:0] scaled = bytes >> scale;
    return scaled[19:16] != '0 ? '1 : scaled[15:0];
  endfunction

  assign window = repeats_q ? ctx.told_window : window_field(window_q, ctx.options.rcv_scale);

  always_ff @(posedge clk_i) begin
    if (valid) begin
      // A peer with SACK resends refused bytes only once a later segment is reported, so the window
      // stays wide open until one has come: new data, or its tail loss probe.
      cap_q       <= capped && !ctx.inviting ? 20'(int'(cap_units) * CapUnitBytes) : '1;
      no_credit_q <= capped && cap_units == '0;
      starved_q   <= no_credit_q || ctx.refusing;
      repeats_q   <= ctx.bare_acks != '0 && ctx.told_window != '0 && !ctx.refusing &&
          !ctx.options.sack;
      window_q    <= (ctx.refusing && !ctx.inviting) || ctx.paused ? '0
                     : cap_q < settings_i.window ? cap_q : settings_i.window;
    end
  end

  // Values that several operations need.
  span_us_t      probe_after_q;
  time_us_t      probe_at_q, timeout_at_q, soon_q, ack_at_q;
  stream_bytes_t loss_window_q, initial_window_q;

  always_ff @(posedge clk_i) begin
    soon_q   <= now_i + time_us_t'(settings_i.min_probe);
    ack_at_q <= now_i + time_us_t'(settings_i.ack_delay);
    initial_window_q <=
        stream_bytes_t'(opening_i.options.mss) * stream_bytes_t'(InitialWindowSegments);
    if (valid) begin
      step_q        <= done || goes_on ? 8'd1 : step_q << 1;
      went_on_q     <= goes_on || (went_on_q && !done);
      probe_after_q <= larger(ctx.rtt_min << 1, settings_i.min_probe);
      // Congestion, too, can drop long segments and pass short ones, but not for long.
      probe_at_q    <= now_i + (time_us_t'(probe_after_q) << ctx.strikes);
      timeout_at_q  <= now_i + time_us_t'(ctx.rto);
      // The window is cut once for each window of data (RFC 3168, 6.1.2).
      loss_window_q <= ctx.eased ? ctx.ssthresh
                       : larger(ctx.sent >> 1, stream_bytes_t'(ctx.options.mss) << 1);
    end
    if (rst_i) {step_q, went_on_q} <= {8'd1, 1'b0};
  end

  sender_t  after_ack, after_turn, after_timer;
  effects_t ack_effects, turn_effects, timer_effects;

  tcp_on_ack u_on_ack (
    .clk_i, .active_i(valid && is[DO_ACK]), .step_i(step_q), .settings_i, .op_i(op), .now_i,
    .probe_at_i(probe_at_q), .loss_window_i(loss_window_q),
    .ctx_i(ctx), .ctx_o(after_ack), .effects_o(ack_effects)
  );

  tcp_on_turn u_on_turn (
    .clk_i, .active_i(valid && is[DO_TURN]), .step_i(step_q), .now_i,
    .probe_at_i(probe_at_q), .timeout_at_i(timeout_at_q),
    .port_room_i(port_room_i[ctx.options.port]),
    .ctx_i(ctx), .ctx_o(after_turn), .effects_o(turn_effects)
  );

  tcp_on_timer u_on_timer (
    .clk_i, .active_i(valid && is[DO_TIMER]), .step_i(step_q), .settings_i, .now_i,
    .timeout_at_i(timeout_at_q), .loss_window_i(loss_window_q), .may_warn_i,
    .ctx_i(ctx), .ctx_o(after_timer), .effects_o(timer_effects)
  );

  logic opens, resizes, closes, received, sacks, asks_turn;

  assign opens    = is[DO_COMMAND] && op.command == COMMAND_OPEN && !ctx.open;
  assign resizes  = is[DO_COMMAND] && op.command == COMMAND_RESIZE && ctx.open;
  assign received = is[DO_RECEIPT] && ctx.open;
  assign sacks    = ctx.options.sack && ctx.has_runs;

  always_comb begin
    automatic logic [14:0] slack = 15'(ctx.ack_slack) - op.bytes;

    ctx_d        = ctx;
    effects      = '0;
    effects.done = 1'b1;

    if (is[DO_ACK]) {ctx_d, effects} = {after_ack, ack_effects};
    if (is[DO_TURN]) {ctx_d, effects} = {after_turn, turn_effects};
    if (is[DO_TIMER]) {ctx_d, effects} = {after_timer, timer_effects};

    if (is[DO_PUSH]) begin
      if (ctx.open) begin
        ctx_d.queued = ctx.queued + stream_bytes_t'(op.bytes);
        if (!ctx.timers.send.armed) ctx_d.timers.send = '{armed: 1'b1, at: soon_q};
      end
      effects.done       = !goes_on;
      effects.wants_turn = !goes_on;
      effects.pull       = !ctx.open;
      effects.pull_kind  = PULL_ACKED;
      effects.bytes      = stream_bytes_t'(op.bytes);
    end

    if (is[DO_RECEIPT]) begin
      effects.wants_turn = slack[14] || op.fin || op.refused || ctx.refusing ||
          op.pause != ctx.paused || ctx.quick_acks != '0 || sacks;
      if (ctx.open) begin
        ctx_d.rcv_acked  = ctx.rcv_acked + seq_t'(op.taken);
        ctx_d.ack_slack  = mss_t'(slack);
        ctx_d.ack_due    = ctx.ack_due || effects.wants_turn;
        ctx_d.quick_acks = ctx.quick_acks - 4'(ctx.quick_acks != '0);
        ctx_d.refusing   = op.refused;
        ctx_d.inviting   = op.refused ? ctx.options.sack : ctx.inviting && op.bytes == '0;
        ctx_d.paused     = op.pause;
        // Only a bare ACK has room for blocks, and only one that covers all before the gap.
        if (sacks && ctx.bare_acks == '0) ctx_d.bare_acks = 3'd1;
        if (op.reopen && ctx.refusing) ctx_d.bare_acks = ReopeningAcks;
        if (!ctx.timers.ack.armed) ctx_d.timers.ack = '{armed: 1'b1, at: ack_at_q};
      end
    end

    if (is[DO_RELEASE]) ctx_d.parsing = 1'b0;

    if (is[DO_COMMAND] && op.command == COMMAND_LISTEN) ctx_d.heard = 1'b0;
    if (resizes) begin
      // What is in flight was too long for the path. That is no sign of congestion, so ssthresh
      // stays, but slow start begins again (RFC 1191).
      ctx_d               = gone_back(ctx);
      ctx_d.options.mss   = opening_i.options.mss;
      ctx_d.options.burst = opening_i.options.burst;
      ctx_d.options.whole = opening_i.options.whole;
      ctx_d.recover       = ctx.sent;
      {ctx_d.probe, ctx_d.probed, ctx_d.timing, ctx_d.eased, ctx_d.strikes, ctx_d.warned} = '0;
      if (ctx.sent != '0) ctx_d.cwnd = stream_bytes_t'(opening_i.options.mss);
      effects.wants_turn = 1'b1;
    end
    if (opens) begin
      ctx_d = '{
        open:      1'b1,
        scheduled: ctx.scheduled,
        parsing:   1'b1,
        options:   opening_i.options,
        snd_una:   opening_i.snd_una,
        snd_wnd:   opening_i.snd_wnd,
        restart:   1'b1,
        cwnd:      initial_window_q,
        ssthresh:  '1,
        doubt:     DOUBT_NONE,
        rto:       settings_i.initial_rto,
        rcv_acked: opening_i.rcv_nxt,
        ack_slack: opening_i.options.mss,
        default:   '0
      };
      ctx_d.max_snd_wnd = opening_i.snd_wnd;
      ctx_d.snd_wl1     = opening_i.rcv_nxt;
    end

    closes = timer_effects.gave_up || is[DO_RESET] ||
        (is[DO_COMMAND] && op.command == COMMAND_CLOSE);
    if (closes) begin
      // The sequence numbers stay, for the daemon's last segments.
      ctx_d.open              = 1'b0;
      ctx_d.timers.send.armed = 1'b0;
      ctx_d.timers.ack.armed  = 1'b0;
      effects.pull            = ctx.open && ctx.timers.send.armed;
      effects.pull_kind       = PULL_ACKED;
      effects.bytes           = ctx.queued;
      ctx_d.queued            = '0;
    end

    // Without room, blocks would only draw resends that are refused again: Linux resends the first
    // segment even into a shut window. So they follow the first segment that tells of room.
    if (turn_effects.send) begin
      ctx_d.told_window = window;
      ctx_d.withheld    = sacks && starved_q;
      if (ctx.withheld && !starved_q && turn_effects.pull) begin
        ctx_d.bare_acks    = 3'd1;
        effects.wants_turn = 1'b1;
      end
    end

    asks_turn = effects.wants_turn && ctx.open && !ctx.scheduled;
    if (asks_turn) ctx_d.scheduled = 1'b1;
  end

  logic whole;

  assign whole          = ctx.options.whole && turn_effects.pull && !turn_effects.probe;
  assign done           = effects.done;
  assign loaded_o       = ctx;
  assign loaded_valid_o = valid && is[DO_COMMAND] && !opens;

  always_ff @(posedge clk_i) begin
    pull_valid_o   <= valid && effects.pull;
    burst_valid_o  <= valid && effects.send;
    turn_valid_o   <= valid && asks_turn;
    order_valid_o  <= valid && (opens || closes || (received && op.refused));
    event_valid_o  <= valid && ctx.open &&
        (effects.gave_up || effects.black_hole || is[DO_RESET] || (received && op.fin));
    timers_valid_o <= valid && done;
    command_done_o <= valid && is[DO_COMMAND];
    tally_o        <= '0;
    if (valid) begin
      conn_o   <= conn;
      port_o   <= ctx.options.port;
      timers_o <= ctx_d.timers;
      // The daemon's segments have offered a new connection the whole window.
      standing_o <= '{
        opens:       opens,
        offers:      turn_effects.send,
        snd_una:     ctx_d.snd_una,
        sent:        ctx_d.sent,
        max_snd_wnd: ctx_d.max_snd_wnd,
        rcv_acked:   opens ? opening_i.rcv_nxt : ctx.rcv_acked,
        window:      opens ? window_field(settings_i.window, opening_i.options.rcv_scale) : window,
        rcv_scale:   ctx_d.options.rcv_scale
      };
      pull_o <= '{
        conn: conn, kind: effects.pull_kind, bytes: effects.bytes, whole: whole,
        may_split: ctx.snd_wnd < window_t'(ctx.options.mss)
      };
      burst_o <= '{
        conn:   conn,
        port:   ctx.options.port,
        whole:  whole,
        mss:    ctx.options.mss,
        seq:    ctx.snd_una + seq_t'(turn_effects.send_offset),
        ack:    ctx.rcv_acked,
        window: window,
        bytes:  burst_bytes_t'(turn_effects.bytes),
        sacks:  sacks && !turn_effects.pull && !starved_q,
        ect:    ctx.options.ecn && turn_effects.fresh,
        ece:    ctx.echoing,
        cwr:    ctx.options.ecn && turn_effects.fresh && ctx.cwr_due
      };
      order_o <= '{
        conn:    conn,
        kind:    opens ? RECEIVE_OPEN : closes ? RECEIVE_CLOSE : RECEIVE_REWIND,
        rcv_nxt: ctx_d.rcv_acked
      };
      event_o <= '{
        conn: conn,
        kind: is[DO_RESET] ? EVENT_RESET : !is[DO_TIMER] ? EVENT_FIN
              : effects.gave_up ? EVENT_GAVE_UP : EVENT_BLACK_HOLE
      };
      tally_o <= '{
        timeout:         effects.timeout,
        spurious:        effects.spurious,
        eased:           effects.eased,
        fast_retransmit: effects.fast_retransmit,
        probe:           effects.probe,
        refusal:         received && op.refused
      };
    end
    if (rst_i) {pull_valid_o, burst_valid_o, turn_valid_o, order_valid_o, event_valid_o} <= '0;
  end

  assign idle_o = engine_idle && caps_cleared && !timers_valid_o;
endmodule
