// Checks each segment's sequence and ACK numbers (RFC 9293, 3.10.7.4, and RFC 5961) in three
// cycles, and decides which of its bytes are the next of the stream. Bytes beyond a gap are parked
// if they lie in the window. While a connection has a gap, a segment with data takes eight cycles.
//
// rcv_nxt runs ahead of what the framer has taken. After a refusal the sender rewinds it.
module tcp_receiver
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
  import tcp_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_i,

  input  logic            segment_valid_i,
  output logic            segment_ready_o,
  input  rx_segment_t     segment_i,

  input  logic            order_valid_i,
  output logic            order_ready_o,
  input  receiver_order_t order_i,

  // A query never waits for room_i, since that may wait for the one who asks.
  input  logic            query_valid_i,
  output logic            query_ready_o,
  input  run_query_t      query_i,
  output run_t            listed_o,  // Each run for one cycle, counted from the query's ACK number.
  output logic            answered_o,

  output logic            bounds_read_o,
  output conn_t           bounds_conn_o,
  input  bounds_t         bounds_i,  // From the next cycle until the next read.

  // The outputs have no ready: room_i promises space for four more of each.
  input  logic            room_i,
  input  park_chunks_t    spare_i,
  output logic            store_order_valid_o,
  output store_order_t    store_order_o,
  output logic            extent_valid_o,
  output extent_t         extent_o,
  output logic            delivery_valid_o,
  output delivery_t       delivery_o,
  output logic            request_valid_o,
  output sender_request_t request_o,

  output logic            out_of_order_o,
  output logic            parked_o,
  output logic            bad_ack_o,
  output logic            idle_o
);
  typedef struct packed {
    logic    open;
    logic    finished;
    logic    resume;
    seq_t    rcv_nxt;
    parked_t parked;
  } ctx_t;

  typedef struct packed {
    receiver_op_e kind;
    rx_segment_t  segment;
  } op_t;

  logic       in_ready, valid, done, engine_idle;
  op_t        in_op;
  /* verilator lint_off UNUSEDSIGNAL */
  op_t        op;
  /* verilator lint_on UNUSEDSIGNAL */
  conn_t      conn;
  ctx_t       ctx, ctx_d;
  logic [7:0] step_q;

  always_comb begin
    in_op = '{kind: RECEIVE_SEGMENT, segment: segment_i};
    if (query_valid_i) begin
      in_op.kind         = RECEIVE_QUERY;
      in_op.segment.conn = query_i.conn;
      in_op.segment.seq  = query_i.ack;
    end else if (order_valid_i) begin
      in_op.kind         = order_i.kind;
      in_op.segment.conn = order_i.conn;
      in_op.segment.seq  = order_i.rcv_nxt;
    end
  end

  assign query_ready_o   = in_ready;
  assign order_ready_o   = in_ready && room_i && !query_valid_i;
  assign segment_ready_o = order_ready_o && !order_valid_i;
  assign bounds_read_o   = segment_valid_i && segment_ready_o;
  assign bounds_conn_o   = segment_i.conn;

  context_engine #(.ctx_t(ctx_t), .op_t(op_t), .Depth(Connections)) u_contexts (
    .clk_i, .rst_i,
    .in_valid_i(query_valid_i || (room_i && (order_valid_i || segment_valid_i))),
    .in_ready_o(in_ready), .in_id_i(in_op.segment.conn), .in_op_i(in_op),
    .valid_o(valid), .id_o(conn), .op_o(op), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(done),
    .idle_o(engine_idle)
  );

  // The bounds are read with the context, and move on with it.
  bounds_t bounds_q;
  seq_t    ack_lag_q, to_edge_q;
  logic    ack_fits_q, bytes_fit_q;

  always_ff @(posedge clk_i) begin
    if (!valid || done) bounds_q <= bounds_i;
    if (valid) begin
      ack_lag_q   <= bounds_q.snd_max - op.segment.ack;
      to_edge_q   <= bounds_q.right_edge - op.segment.seq;
      ack_fits_q  <= ack_lag_q <= seq_t'(bounds_q.ack_span);
      bytes_fit_q <= to_edge_q >= seq_t'(op.segment.payload_bytes);
    end
  end

  seq_t         behind_q;  // How much of the segment we already have; negative beyond a gap.
  frame_bytes_t span_q, fresh_q;
  logic         exact_q, ahead_q, overlaps_q, meets_runs_q, scans, scanned, has_runs;
  logic         is_segment, counts, in_window, acceptable, resets, takes, delivers, closes;
  logic         has_bytes, parks, joins;
  /* verilator lint_off UNUSEDSIGNAL */
  tcp_flags_t   flags;
  /* verilator lint_on UNUSEDSIGNAL */

  assign flags      = op.segment.flags;
  assign is_segment = op.kind == RECEIVE_SEGMENT;
  assign has_runs   = any_run(ctx.parked.runs);
  assign scanned    = step_q[7];

  // From step 1.
  assign scans = valid && (meets_runs_q || (is_segment && behind_q[31] && span_q != '0));

  always_ff @(posedge clk_i) begin
    if (valid) begin
      step_q       <= done ? 8'd1 : step_q << 1;
      done         <= (step_q[1] && !scans) || step_q[6];
      behind_q     <= ctx.rcv_nxt - op.segment.seq;
      span_q       <= op.segment.payload_bytes + frame_bytes_t'(flags.fin);
      meets_runs_q <=
          op.kind == RECEIVE_QUERY || (is_segment && has_runs && op.segment.payload_bytes != '0);
      exact_q      <= behind_q == '0;
      ahead_q      <= behind_q[31:$bits(place_t)] == '1 && !to_edge_q[31];
      overlaps_q   <= behind_q < seq_t'(span_q);
      fresh_q      <= span_q - frame_bytes_t'(behind_q);
    end
    if (rst_i) {step_q, done} <= {8'd1, 1'b0};
  end

  run_t       listed;
  placement_t placement;
  parked_t    after_park, after_join, after_repeat;

  tcp_runs u_runs (
    .clk_i, .active_i(scans), .step_i(step_q),
    .rcv_nxt_i(place_t'(ctx.rcv_nxt)), .behind_i(place_t'(behind_q)), .ahead_i(behind_q[31]),
    .bytes_i(op.segment.payload_bytes), .spare_i, .parked_i(ctx.parked),
    .listed_o(listed), .placement_o(placement),
    .after_park_o(after_park), .after_join_o(after_join), .after_repeat_o(after_repeat)
  );

  // Blocks beside an ACK number that lags would make the peer take the bytes between for lost.
  always_ff @(posedge clk_i) begin
    if (op.kind == RECEIVE_QUERY) listed_o <= listed;
    listed_o.used <= op.kind == RECEIVE_QUERY && listed.used && exact_q;
    answered_o    <= op.kind == RECEIVE_QUERY && step_q[6];
  end

  assign counts     = is_segment && ctx.open && (flags.ack || flags.rst);
  assign in_window  = !flags.rst && (exact_q || ahead_q || overlaps_q);
  assign acceptable = in_window && ack_fits_q;
  assign resets     = counts && flags.rst && exact_q;
  assign takes      = counts && !flags.rst && ack_fits_q && !ctx.finished;
  assign delivers   = takes && overlaps_q;
  assign closes     = resets || (op.kind == RECEIVE_CLOSE && ctx.open);
  assign has_bytes  = delivers && fresh_q != frame_bytes_t'(flags.fin);
  assign joins      = scanned && placement.precedes;

  logic waits_q;  // In step 7: its bytes are valid, and lie beyond a gap.

  always_ff @(posedge clk_i) begin
    if (valid) waits_q <= step_q[6] && takes && ahead_q && bytes_fit_q;
  end

  assign parks = waits_q && placement.fits;

  always_comb begin
    ctx_d = ctx;
    if (done) begin
      if (delivers) begin
        ctx_d.rcv_nxt  = ctx.rcv_nxt + (joins ? seq_t'(placement.reach) : seq_t'(fresh_q));
        ctx_d.finished = flags.fin && !joins;
        ctx_d.resume   = 1'b0;
        if (joins) ctx_d.parked = after_join;
      end
      if (parks) ctx_d.parked = after_park;
      else if (waits_q && placement.follows) ctx_d.parked = after_repeat;
      if (op.kind inside {RECEIVE_OPEN, RECEIVE_REWIND}) begin
        ctx_d.rcv_nxt  = op.segment.seq;
        ctx_d.finished = 1'b0;
        ctx_d.resume   = op.kind == RECEIVE_REWIND;
      end
      if (op.kind == RECEIVE_OPEN) begin
        ctx_d.open          = 1'b1;
        ctx_d.parked.charge = '0;
        for (int i = 0; i < Runs; i++) begin
          ctx_d.parked.runs[i].used = 1'b0;
          ctx_d.parked.recent[i]    = run_id_t'(i);
        end
      end
      if (closes) ctx_d.open = 1'b0;
    end
  end

  // The first SACK block tells of the segment that the peer got last (RFC 2018, 2883).
  seq_t block_lead_q, block_bytes_q;

  always_ff @(posedge clk_i) begin
    if (valid && op.segment.sack.count != '0) begin
      block_lead_q  <= op.segment.sack.blocks[0].right - op.segment.ack;
      block_bytes_q <= op.segment.sack.blocks[0].right - op.segment.sack.blocks[0].left;
    end
  end

  function automatic sack_news_t news_of(seq_t lead, seq_t bytes);
    logic is_ahead = lead != '0 && lead >> $bits(stream_bytes_t) == '0;
    return '{
      ahead:    is_ahead,
      repeated: !is_ahead && bytes == 1,
      lead:     stream_bytes_t'(lead),
      bytes:    bytes >> $bits(burst_bytes_t) != '0 ? '1 : burst_bytes_t'(bytes)
    };
  endfunction

  always_ff @(posedge clk_i) begin
    extent_valid_o   <= done && is_segment;
    delivery_valid_o <= done && (delivers || closes);
    request_valid_o  <= done && counts && (!flags.rst || exact_q || ahead_q);
    out_of_order_o   <= done && counts && acceptable && ahead_q && span_q != '0 && !parks;
    parked_o         <= done && parks;
    bad_ack_o        <= done && counts && in_window && !ack_fits_q;

    store_order_valid_o <= done && (has_bytes || parks || closes) && !rst_i;
    if (done) begin
      store_order_o <= '{
        conn: conn, run: placement.run, next: placement.next,
        follows: placement.follows, precedes: placement.precedes,
        kind: closes ? STORE_DROP : parks ? STORE_PARK : joins ? STORE_JOIN : STORE_PASS
      };
      extent_o <= '{
        any:   has_bytes || parks,
        first: frame_bytes_t'(op.segment.payload_offset) +
               (scanned ? placement.first : frame_bytes_t'(behind_q)),
        last:  frame_bytes_t'(op.segment.payload_offset) +
               (scanned ? placement.stop : op.segment.payload_bytes) - 1'b1
      };
      delivery_o <= '{
        conn: conn, closed: closes, empty: !has_bytes, fin: flags.fin && !joins,
        resume: ctx.resume
      };
      request_o.conn <= conn;
      request_o.op <= '{
        kind:       resets ? DO_RESET : DO_ACK,
        command:    COMMAND_LOAD,
        acceptable: acceptable,
        seq:        op.segment.seq,
        ack:        op.segment.ack,
        window:     op.segment.window,
        bare:       span_q == '0,
        answer:     !acceptable || (ahead_q && span_q != '0),
        parked:     parks,
        has_runs:   parks || (delivers && joins ? any_run(after_join.runs) : has_runs),
        congested:  op.segment.congested,
        ece:        flags.ece,
        cwr:        flags.cwr,
        default:    '0
      };
      if (op.segment.sack.count != '0) request_o.op.sack <= news_of(block_lead_q, block_bytes_q);
    end
    if (rst_i) begin
      extent_valid_o   <= 1'b0;
      delivery_valid_o <= 1'b0;
      request_valid_o  <= 1'b0;
    end
  end

  assign idle_o = engine_idle && !extent_valid_o && !delivery_valid_o;
endmodule
