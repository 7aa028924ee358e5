// The sender's handling of a connection's deadlines, in steps 0 to 2. Silence first gets a probe,
// which costs the connection nothing; more silence is a time-out. That is in doubt unless the peer
// has told of a gap. With a zero window, each time-out sends the probe again.
module tcp_on_timer
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import tcp_pkg::*;
(
  input  logic          clk_i,
  input  logic          active_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  logic [7:0]    step_i,  // One-hot.
  input  settings_t     settings_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  time_us_t      now_i,
  input  time_us_t      timeout_at_i,   // From step 1.
  input  stream_bytes_t loss_window_i,  // From step 1.
  input  logic          may_warn_i,
  input  sender_t       ctx_i,
  output sender_t       ctx_o,
  output effects_t      effects_o
);
  logic     ack_passed_q, send_passed_q, shut_q, probe_q, timeout_q, backs_off_q, gives_up_q;
  logic     warns_q, trusts_q, doubts_q, goes_back_q, is_long_q, flies_q, acts_q;
  span_us_t doubled_q;

  always_ff @(posedge clk_i) begin
    acts_q <= active_i && step_i[1];
    if (active_i && step_i[0]) begin
      // The sweep saw a copy, which an ACK may have outdated since.
      ack_passed_q  <= has_passed(ctx_i.timers.ack, now_i);
      send_passed_q <= has_passed(ctx_i.timers.send, now_i);
      shut_q        <= ctx_i.snd_wnd == '0;
      trusts_q      <= ctx_i.flight == ctx_i.sent && ctx_i.sent != '0 && ctx_i.sacked == '0 &&
          ctx_i.dupacks == '0 && !ctx_i.recovering && ctx_i.strikes == '0;
      is_long_q     <= ctx_i.sent > stream_bytes_t'(ctx_i.options.mss);
      // So short a flight may be only the start of a message that the framer has withheld.
      flies_q       <= ctx_i.flight != '0 && !(ctx_i.options.whole &&
          ctx_i.flight < stream_bytes_t'(ctx_i.options.mss) && ctx_i.flight != ctx_i.queued);
      doubled_q     <= ctx_i.rto > settings_i.max_rto >> 1 ? settings_i.max_rto : ctx_i.rto << 1;
    end
    if (active_i && step_i[1]) begin
      // A connection that only waits for its turn has lost nothing, but it does not wait for ever.
      automatic logic silent = send_passed_q && !ctx_i.probe && !ctx_i.resend &&
          (shut_q || flies_q || !ctx_i.scheduled);
      automatic logic backs_off = send_passed_q && (ctx_i.probed || !silent);
      probe_q     <= silent && !ctx_i.probed;
      timeout_q   <= silent && ctx_i.probed;
      doubts_q    <= silent && ctx_i.probed && trusts_q && !shut_q;
      goes_back_q <= silent && ctx_i.probed && !(trusts_q && !shut_q);
      backs_off_q <= backs_off;
      warns_q     <= silent && ctx_i.strikes == BlackHoleStrikes && !ctx_i.warned && may_warn_i;
      gives_up_q  <= backs_off && ctx_i.retries >= settings_i.max_retries;
    end
  end

  always_comb begin
    ctx_o     = ctx_i;
    effects_o = '0;

    if (acts_q) begin
      if (ack_passed_q) begin
        ctx_o.timers.ack.armed = 1'b0;
        ctx_o.ack_due          = 1'b1;
      end
      if (send_passed_q) ctx_o.timers.send.at = timeout_at_i;
      if (probe_q) {ctx_o.probe, ctx_o.probed} = '1;
      if (warns_q) ctx_o.warned = 1'b1;
      if (backs_off_q) begin
        ctx_o.rto     = doubled_q;
        ctx_o.retries = ctx_i.retries + 1'b1;
      end
      if (timeout_q) begin
        // If the first probe was lost, only another can tell a black hole from a dead peer.
        ctx_o.probe   = shut_q || ctx_i.retries != '0;
        ctx_o.timing  = 1'b0;
        // The ACKs for what is resent in vain repeat the number of the last byte (RFC 6582, 4).
        ctx_o.recover = ctx_i.sent + 1'b1;
        ctx_o.eased   = 1'b0;
      end
      if (doubts_q) begin
        ctx_o.resend = 1'b1;
        ctx_o.doubt  = is_long_q ? DOUBT_PART : DOUBT_ALL;
        ctx_o.resent = is_long_q ? ctx_i.options.mss : mss_t'(ctx_i.sent);
      end
      if (goes_back_q) begin
        ctx_o = gone_back(ctx_o);
        if (!shut_q) ctx_o = collapsed(ctx_o, loss_window_i);
      end

      effects_o.wants_turn = ack_passed_q || probe_q || timeout_q;
      effects_o.timeout    = timeout_q && !shut_q;
      effects_o.gave_up    = gives_up_q;
      effects_o.black_hole = warns_q;
    end

    effects_o.done = step_i[2];
  end
endmodule
