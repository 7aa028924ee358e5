// The sender's handling of what a segment says of our stream. Progress and the window take steps 0
// to 2. Signs of loss or congestion take step 3: NewReno (RFC 5681, 6582), with duplicates counted
// as RFC 6675 does under SACK, and ECN (RFC 3168). When the ACK ends a timed round trip, the
// time-out (RFC 6298) takes steps 3 to 7.
module tcp_on_ack
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import tcp_pkg::*;
(
  input  logic          clk_i,
  input  logic          active_i,
  input  logic [7:0]    step_i,  // One-hot.
  /* verilator lint_off UNUSEDSIGNAL */
  input  settings_t     settings_i,
  input  sender_op_t    op_i,
  input  time_us_t      now_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  time_us_t      probe_at_i,     // From step 2.
  input  stream_bytes_t loss_window_i,  // From step 1.
  input  sender_t       ctx_i,
  output sender_t       ctx_o,
  output effects_t      effects_o
);
  localparam int MaxCwndBit = 22;  // Growth stops at 4 MiB, the whole page pool.

  seq_t              advance_q;
  stream_bytes_t     acked, mss, credit_q, sent_q, sacked_q;
  stream_bytes_t     widened_q, grown_q, deflated_q;  // cwnd has too many sources for an adder too.
  mss_t              resent_q;
  logic              sacks_q, marked_q, passes_q, shut_q, lingers_q;
  window_t           window_q;
  span_us_t          sample_q;
  logic              current_q, progress_q, duplicate_q, measured_q, recovered_q;
  logic              has_lost_q, overtaken_q, updates_q, widest_q, has_unsent_q;
  logic              slow_start_q, earned_q, overtook_q, all_acked_q, first_sample_q, hole_q;
  logic signed [24:0] error_q;
  logic [27:0]       rto_q;
  span_us_t          deviation_q;

  // The later steps of an ACK. They select most of the context, so they are decoded a cycle ahead.
  logic [7:2] at_q;

  always_ff @(posedge clk_i) at_q <= active_i && !effects_o.done ? step_i[6:1] : '0;

  assign acked = stream_bytes_t'(advance_q);
  assign mss   = stream_bytes_t'(ctx_i.options.mss);

  always_ff @(posedge clk_i) begin
    if (active_i && step_i[0]) begin
      automatic logic [30:0] window = 31'(op_i.window) << ctx_i.options.snd_scale;
      advance_q   <= op_i.ack - ctx_i.snd_una;
      overtaken_q <= is_before(op_i.seq, ctx_i.snd_wl1);
      window_q    <= window >> $bits(window_t) != '0 ? '1 : window_t'(window);
      sample_q    <= span_us_t'(now_i) - ctx_i.timed_since + 1'b1;
      widened_q   <= ctx_i.cwnd + mss;
    end
    if (active_i && step_i[1]) begin
      automatic logic current = op_i.acceptable && ctx_i.open && advance_q <= seq_t'(ctx_i.sent);
      // The probe's byte was news to the peer, so what follows it is lost too.
      automatic logic hole = current && ctx_i.probed && acked == 1 && ctx_i.sent != 1;
      automatic logic duplicate = current && !ctx_i.options.sack && acked == '0 && op_i.bare &&
          ctx_i.sent != '0 && window_q == ctx_i.snd_wnd && window_q != '0;
      automatic logic sacks = ctx_i.options.sack && op_i.sack.ahead;
      automatic logic marked = ctx_i.options.ecn && op_i.ece;
      current_q    <= current;
      // A resent segment has an old sequence number. If its ACK is new, so is its window, and the
      // old one, which counts from snd_una, would reach too far. Linux makes the same exception.
      // And while our window is shut, Linux numbers its ACKs from where it shut.
      updates_q    <= current && (acked != '0 || !overtaken_q || ctx_i.refusing);
      widest_q     <= window_q > ctx_i.max_snd_wnd;
      progress_q   <= current && acked != '0;
      measured_q   <= current && ctx_i.timing && acked >= ctx_i.timed && !hole;
      duplicate_q  <= duplicate;
      sacks_q      <= current && sacks;
      marked_q     <= current && marked;
      lingers_q    <= hole || duplicate || sacks || marked || ctx_i.doubt != DOUBT_NONE;
      shut_q       <= window_q == '0;
      hole_q       <= hole;
      recovered_q  <= acked >= ctx_i.recover;
      has_lost_q   <= ctx_i.recover != '0;
      overtook_q   <= acked > ctx_i.flight;
      all_acked_q  <= acked == ctx_i.queued;
      has_unsent_q <= ctx_i.queued != ctx_i.flight;
      slow_start_q <= ctx_i.cwnd < ctx_i.ssthresh;
      earned_q     <= ctx_i.credit >= ctx_i.cwnd;
      credit_q     <= ctx_i.credit + acked;
      // After a time-out, one ACK can cover much that left the network long ago.
      grown_q      <= ctx_i.cwnd + (ctx_i.recover != '0 ? mss : acked);
      deflated_q   <= ctx_i.cwnd > acked ? widened_q - acked : mss;
      sent_q       <= ctx_i.sent - acked;
      sacked_q     <= beyond(ctx_i.sacked, acked);
      resent_q     <= ctx_i.resent - mss_t'(acked);
      passes_q     <= current && acked > stream_bytes_t'(ctx_i.resent);
    end
    if (at_q[3]) begin
      first_sample_q <= ctx_i.srtt_x8 == '0;
      error_q        <= 25'(sample_q) - 25'(ctx_i.srtt_x8 >> 3);
    end
    if (at_q[4]) deviation_q <= span_us_t'(error_q < 0 ? -error_q : error_q);
    if (at_q[6]) rto_q <= 28'(ctx_i.srtt_x8 >> 3) + 28'(ctx_i.rttvar_x4);
  end

  // Step 3 acts on these, once step 2 has moved the context on.
  logic          counts_q, starts_q, eases_q, goes_back_q, collapses_q, undoes_q;
  stream_bytes_t refilled_q, inflated_q;

  always_ff @(posedge clk_i) begin
    if (at_q[2]) begin
      {counts_q, starts_q, eases_q, goes_back_q, collapses_q, undoes_q} <= '0;
      if (lingers_q) begin
        automatic logic counts =
            duplicate_q || (sacks_q && op_i.sack.lead > sacked_q && op_i.sack.lead <= sent_q);
        // A host that merges segments, as Linux does, answers many with one ACK.
        automatic logic enough = (ctx_i.dupacks == 2'd2 && !progress_q) ||
            (sacks_q && op_i.sack.bytes > {ctx_i.options.mss, 1'b0});
        automatic logic gap = hole_q || counts;
        automatic logic echoed = current_q && ctx_i.options.sack && op_i.sack.repeated;
        automatic stream_bytes_t left_network = sacks_q ? op_i.sack.lead - sacked_q : mss;

        counts_q   <= counts;
        refilled_q <= (progress_q ? deflated_q : ctx_i.cwnd) + left_network;
        inflated_q <= loss_window_i + mss + (mss << 1);
        if (ctx_i.doubt == DOUBT_NONE) begin
          starts_q <= (hole_q || (counts && enough)) &&
              (!has_lost_q || (ctx_i.eased && !recovered_q));
          eases_q  <= marked_q && !has_lost_q;
        end else begin
          goes_back_q <= gap;
          collapses_q <= gap || (passes_q && ctx_i.doubt == DOUBT_ALL);
          undoes_q    <= !gap && (passes_q ? ctx_i.doubt == DOUBT_PART : echoed);
        end
      end
    end
  end

  logic may_grow;

  assign may_grow = ctx_i.cwnd >> MaxCwndBit == '0;

  always_comb begin
    ctx_o     = ctx_i;
    effects_o = '0;

    if (at_q[2]) begin
      ctx_o.has_runs = op_i.has_runs;
      ctx_o.inviting = ctx_i.inviting && !op_i.parked;
      if (op_i.acceptable) begin
        ctx_o.heard   = 1'b1;
        ctx_o.echoing = ctx_i.options.ecn && (op_i.congested || (ctx_i.echoing && !op_i.cwr));
      end
      // A peer may keep its window shut for as long as it answers (RFC 9293, 3.8.6.1).
      if (current_q && shut_q) ctx_o.retries = '0;
      if (updates_q) begin
        ctx_o.snd_wnd = window_q;
        ctx_o.snd_wl1 = op_i.seq;
        if (widest_q) ctx_o.max_snd_wnd = window_q;
      end
      if (ctx_i.open && op_i.answer) begin
        ctx_o.bare_acks  = ctx_i.bare_acks + 3'(ctx_i.bare_acks != '1);
        ctx_o.quick_acks = '1;
      end

      if (progress_q) begin
        ctx_o.snd_una     = op_i.ack;
        ctx_o.queued      = ctx_i.queued - acked;
        ctx_o.sent        = sent_q;
        ctx_o.sacked      = sacked_q;
        ctx_o.resent      = resent_q;
        ctx_o.flight      = overtook_q ? '0 : ctx_i.flight - acked;
        ctx_o.restart     = ctx_i.restart || overtook_q;
        ctx_o.recover     = recovered_q ? '0 : ctx_i.recover - acked;
        ctx_o.eased       = ctx_i.eased && !recovered_q;
        ctx_o.timed       = ctx_i.timed - acked;
        ctx_o.timing      = ctx_i.timing && !measured_q && !hole_q;
        ctx_o.timers.send = '{armed: !all_acked_q, at: probe_at_i};
        ctx_o.resend      = hole_q || (ctx_i.recovering && !recovered_q);
        ctx_o.recovering  = ctx_i.recovering && !recovered_q;
        {ctx_o.probe, ctx_o.probed, ctx_o.dupacks} = '0;

        if (hole_q && !shut_q) begin
          ctx_o.strikes = ctx_i.strikes + 3'(ctx_i.strikes != BlackHoleStrikes);
          // From the last strike on, silence is a time-out, so the connection cannot creep for ever.
          ctx_o.probed  = ctx_i.strikes >= BlackHoleStrikes - 1'b1;
        end else begin
          {ctx_o.strikes, ctx_o.retries} = '0;
        end

        if (ctx_i.recovering) begin
          ctx_o.cwnd = recovered_q ? ctx_i.ssthresh : deflated_q;
        end else if (may_grow && !marked_q && slow_start_q) begin
          ctx_o.cwnd = grown_q;
        end else if (may_grow && !marked_q) begin
          ctx_o.credit = earned_q ? acked : credit_q;
          if (earned_q) ctx_o.cwnd = widened_q;
        end
      end

      effects_o.pull       = progress_q;
      effects_o.wants_turn = op_i.answer || hole_q ||
          (current_q && (ctx_i.recovering || has_unsent_q));
    end

    if (at_q[3]) begin
      if (counts_q) begin
        ctx_o.dupacks = ctx_i.dupacks + 2'(ctx_i.dupacks < 2'd2);
        if (sacks_q) ctx_o.sacked = op_i.sack.lead;
        if (ctx_i.recovering && may_grow) ctx_o.cwnd = refilled_q;
      end
      if (starts_q || eases_q) begin
        ctx_o.ssthresh = loss_window_i;
        ctx_o.cwnd     = starts_q ? inflated_q : loss_window_i;
        ctx_o.credit   = '0;
        ctx_o.cwr_due  = ctx_i.cwr_due || !ctx_i.eased;
        // The peer echoes until it has the CWR, which goes with the next new byte.
        ctx_o.recover  = ctx_i.sent + stream_bytes_t'(!starts_q);
        ctx_o.eased    = !starts_q;
      end
      if (starts_q) begin
        {ctx_o.recovering, ctx_o.resend} = '1;
        {ctx_o.probe, ctx_o.timing}      = '0;
      end
      if (goes_back_q) ctx_o = gone_back(ctx_o);
      if (collapses_q) ctx_o = collapsed(ctx_o, loss_window_i);
      if (undoes_q) begin
        ctx_o.doubt = DOUBT_NONE;
        // Under SACK the ACKs for the needless resends are known for what they are.
        if (ctx_i.options.sack) ctx_o.recover = '0;
      end

      effects_o.fast_retransmit = starts_q;
      effects_o.eased           = eases_q && !starts_q;
      effects_o.spurious        = undoes_q;
      effects_o.wants_turn      = starts_q || goes_back_q;
    end

    if (at_q[3] && measured_q && (ctx_i.srtt_x8 == '0 || sample_q < ctx_i.rtt_min)) begin
      ctx_o.rtt_min = sample_q;
    end
    if (at_q[4]) begin
      ctx_o.srtt_x8   = first_sample_q ? {sample_q, 3'b0} : ctx_i.srtt_x8 + 27'(error_q);
      ctx_o.rttvar_x4 = first_sample_q ? 27'(sample_q) : ctx_i.rttvar_x4 - (ctx_i.rttvar_x4 >> 2);
    end
    if (at_q[5]) ctx_o.rttvar_x4 = ctx_i.rttvar_x4 + 27'(deviation_q);
    if (at_q[7]) begin
      ctx_o.rto = rto_q < 28'(settings_i.min_rto) ? settings_i.min_rto :
          rto_q > 28'(settings_i.max_rto) ? settings_i.max_rto : span_us_t'(rto_q);
    end

    effects_o.done      = (!measured_q && (lingers_q ? step_i[3] : step_i[2])) || step_i[7];
    effects_o.pull_kind = PULL_ACKED;
    effects_o.bytes     = acked;
  end
endmodule
