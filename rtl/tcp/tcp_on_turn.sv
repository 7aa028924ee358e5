// The sender's use of a connection's turn, in steps 0 to 3. A turn sends one thing: a duplicate
// ACK, a probe, the first segment again, as much as the windows and the burst allow, or an ACK.
module tcp_on_turn
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import tcp_pkg::*;
(
  input  logic      clk_i,
  input  logic      active_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  logic [7:0] step_i,  // One-hot.
  input  time_us_t  now_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  time_us_t  probe_at_i,    // From step 2.
  input  time_us_t  timeout_at_i,  // From step 1.
  input  logic      port_room_i,   // By step 2 it counts the turn before.
  input  sender_t   ctx_i,
  output sender_t   ctx_o,
  output effects_t  effects_o
);
  stream_bytes_t mss, unsent_q, limit_q, room_q, want_q, head_q, repeat_q, reach, bytes_q;
  logic          clipped_q, may_be_withheld_q, blocked_q, more_q, fresh_q;
  logic          duplicate_q, probe_q, resend_q, data_q, ack_q;
  logic          acts_q, none_sent_q, no_flight_q;

  assign mss = stream_bytes_t'(ctx_i.options.mss);

  always_ff @(posedge clk_i) begin
    acts_q <= active_i && step_i[2];
    if (active_i && step_i[0]) begin
      unsent_q <= ctx_i.queued - ctx_i.flight;
      limit_q  <= smaller(ctx_i.doubt == DOUBT_NONE ? ctx_i.cwnd : mss, stream_bytes_t'(ctx_i.snd_wnd));
      head_q   <= smaller(ctx_i.sent, mss);
    end
    if (active_i && step_i[1]) begin
      room_q    <= beyond(limit_q, ctx_i.flight);
      want_q    <= smaller(unsent_q, stream_bytes_t'(ctx_i.options.burst));
      clipped_q <= unsent_q > stream_bytes_t'(ctx_i.options.burst);
      repeat_q  <= ctx_i.sent - ctx_i.flight;
      {none_sent_q, no_flight_q} <= {ctx_i.sent == '0, ctx_i.flight == '0};
      // If the framer has withheld all of the flight, no ACK will come.
      may_be_withheld_q <= ctx_i.options.whole && ctx_i.flight < mss;
    end
    if (active_i && step_i[2]) begin
      automatic logic may = ctx_i.open && port_room_i;
      automatic logic other = ctx_i.bare_acks != '0 || ctx_i.probe || ctx_i.resend;
      automatic logic fits = room_q >= want_q;
      // A sliver of window waits for the next ACK to widen it (RFC 9293, silly window syndrome).
      automatic logic worthwhile = want_q != '0 && room_q != '0 &&
          (fits || room_q >= mss || no_flight_q || may_be_withheld_q);

      blocked_q   <= ctx_i.open && !port_room_i;
      duplicate_q <= may && ctx_i.bare_acks != '0;
      probe_q     <= may && ctx_i.bare_acks == '0 && ctx_i.probe;
      resend_q    <= may && ctx_i.bare_acks == '0 && !ctx_i.probe && ctx_i.resend;
      data_q      <= may && !other && worthwhile;
      fresh_q     <= repeat_q == '0;
      ack_q       <= may && !other && !worthwhile && ctx_i.ack_due;
      more_q      <= may && (other || (clipped_q && fits));
      bytes_q     <= ctx_i.probe ? 1 : ctx_i.resend ? head_q : fits ? want_q : room_q;
    end
  end

  logic carries, sends;

  assign carries = data_q || probe_q || resend_q;
  assign sends   = carries || duplicate_q || ack_q;
  assign reach = ctx_i.flight + bytes_q;

  always_comb begin
    ctx_o     = ctx_i;
    effects_o = '0;

    if (active_i && step_i[0]) ctx_o.scheduled = 1'b0;
    if (acts_q) begin
      if (sends) begin
        ctx_o.ack_due          = 1'b0;
        ctx_o.ack_slack        = ctx_i.options.mss;
        ctx_o.timers.ack.armed = 1'b0;
      end
      if (duplicate_q) ctx_o.bare_acks = ctx_i.bare_acks - 1'b1;
      if (resend_q || probe_q) begin
        ctx_o.resend         = ctx_i.resend && probe_q;
        ctx_o.probe          = 1'b0;
        ctx_o.timers.send.at = ctx_i.probed ? timeout_at_i : probe_at_i;
        if (none_sent_q) ctx_o.sent = 1;
      end
      if (data_q) begin
        ctx_o.flight  = reach;
        ctx_o.restart = 1'b0;
        if (bytes_q > repeat_q) ctx_o.sent = reach;
        if (no_flight_q) ctx_o.timers.send.at = ctx_i.probed ? timeout_at_i : probe_at_i;
        if (fresh_q) ctx_o.cwr_due = 1'b0;
        // Karn's rule: only bytes sent for the first time are timed.
        if (!ctx_i.timing && fresh_q && !ctx_i.recovering) begin
          ctx_o.timing      = 1'b1;
          ctx_o.timed       = ctx_i.flight + 1'b1;
          ctx_o.timed_since = span_us_t'(now_i);
        end
      end

      effects_o.send       = sends;
      effects_o.fresh      = data_q && fresh_q;
      effects_o.pull       = carries;
      effects_o.probe      = probe_q;
      effects_o.wants_turn = blocked_q || more_q;
    end

    effects_o.done      = step_i[3];
    effects_o.bytes     = carries ? bytes_q : '0;
    effects_o.pull_kind = !data_q ? PULL_HEAD : ctx_i.restart ? PULL_RESTART : PULL_NEXT;
    // A bare ACK must lie inside the peer's window, also when that is zero.
    effects_o.send_offset = data_q ? ctx_i.flight : carries ||
        ctx_i.snd_wnd == '0 ? '0 : ctx_i.sent;
  end
endmodule
