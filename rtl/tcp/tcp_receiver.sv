// Checks each segment's sequence and ACK numbers (RFC 9293, 3.10.7.4, and RFC 5961) in three
// cycles, and decides which of its bytes are the next of the stream. Bytes beyond a gap are parked
// if they lie in the window and extend the connection's last run or can start another.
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

  output logic            bounds_read_o,
  output conn_t           bounds_conn_o,
  input  bounds_t         bounds_i,  // From the next cycle until the next read.

  // The outputs have no ready: room_i promises space for two more of each.
  input  logic            room_i,
  input  logic            park_room_i,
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
  // No window that we advertise reaches further than this.
  localparam int WindowBits = 20;

  // Parked bytes. Runs are in order, with gaps between them and before the first.
  typedef struct packed {
    logic used;
    seq_t start;
    seq_t stop;
  } run_t;

  typedef struct packed {
    logic            open;
    logic            finished;
    logic            resume;
    seq_t            rcv_nxt;
    run_t [Runs-1:0] runs;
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
  logic [1:0] step_q;

  always_comb begin
    in_op = '{kind: RECEIVE_SEGMENT, segment: segment_i};
    if (order_valid_i) begin
      in_op.kind         = order_i.kind;
      in_op.segment.conn = order_i.conn;
      in_op.segment.seq  = order_i.rcv_nxt;
    end
  end

  assign order_ready_o   = in_ready;
  assign segment_ready_o = in_ready && !order_valid_i;
  assign bounds_read_o   = segment_valid_i && segment_ready_o;
  assign bounds_conn_o   = segment_i.conn;

  context_engine #(.ctx_t(ctx_t), .op_t(op_t), .Depth(Connections)) u_contexts (
    .clk_i, .rst_i,
    .in_valid_i(order_valid_i || segment_valid_i), .in_ready_o(in_ready),
    .in_id_i(in_op.segment.conn), .in_op_i(in_op),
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
  logic         exact_q, ahead_q, overlaps_q;
  logic         is_segment, counts, in_window, acceptable, resets, delivers, closes, has_bytes;
  /* verilator lint_off UNUSEDSIGNAL */
  tcp_flags_t   flags;
  /* verilator lint_on UNUSEDSIGNAL */

  assign flags = op.segment.flags;
  assign done  = step_q == 2'd2 && room_i;

  seq_t                    to_run_q, past_runs_q, stop_q;
  frame_bytes_t            length_q;  // Of the payload, up to the first run.
  logic                    joins_q, extends_q, follows_q, parks;
  logic [$clog2(Runs)-1:0] last_run, run_q;

  always_comb begin
    last_run = '0;
    for (int i = 1; i < Runs; i++) if (ctx.runs[i].used) last_run = $bits(last_run)'(i);
  end

  always_ff @(posedge clk_i) begin
    if (valid) begin
      automatic logic joins = ctx.runs[0].used && to_run_q <= seq_t'(op.segment.payload_bytes);
      automatic logic extends_last = ctx.runs[0].used && past_runs_q == '0;
      to_run_q    <= ctx.runs[0].start - op.segment.seq;
      past_runs_q <= op.segment.seq - ctx.runs[last_run].stop;
      stop_q      <= op.segment.seq + seq_t'(op.segment.payload_bytes);
      joins_q     <= joins;
      length_q    <= joins ? frame_bytes_t'(to_run_q) : op.segment.payload_bytes;
      extends_q   <= extends_last;
      follows_q   <= !ctx.runs[0].used || (!ctx.runs[Runs-1].used && !past_runs_q[31]);
      run_q       <= last_run + $bits(run_q)'(ctx.runs[0].used && !extends_last);
    end
  end

  always_ff @(posedge clk_i) begin
    if (valid) begin
      step_q     <= done ? '0 : step_q + 2'(step_q != 2'd2);
      behind_q   <= ctx.rcv_nxt - op.segment.seq;
      span_q     <= op.segment.payload_bytes + frame_bytes_t'(flags.fin);
      exact_q    <= behind_q == '0;
      ahead_q    <= behind_q[31:WindowBits] == '1 && !to_edge_q[31];
      overlaps_q <= behind_q < seq_t'(span_q);
      fresh_q    <= span_q - frame_bytes_t'(behind_q);
    end
    if (rst_i) step_q <= '0;
  end

  assign is_segment = op.kind == RECEIVE_SEGMENT;
  assign counts     = is_segment && ctx.open && (flags.ack || flags.rst);
  assign in_window  = !flags.rst && (exact_q || ahead_q || overlaps_q);
  assign acceptable = in_window && ack_fits_q;
  assign resets     = counts && flags.rst && exact_q;
  assign delivers   = counts && !flags.rst && ack_fits_q && overlaps_q && !ctx.finished;
  assign closes     = resets || (op.kind == RECEIVE_CLOSE && ctx.open);
  assign parks = counts && !flags.rst && ack_fits_q && ahead_q && bytes_fit_q && !ctx.finished &&
      park_room_i && op.segment.payload_bytes != '0 && (extends_q || follows_q);
  assign has_bytes  = delivers && fresh_q != frame_bytes_t'(flags.fin);

  always_comb begin
    ctx_d = ctx;
    if (done) begin
      if (delivers) begin
        ctx_d.rcv_nxt  = joins_q ? ctx.runs[0].stop : ctx.rcv_nxt + seq_t'(fresh_q);
        ctx_d.finished = flags.fin && !joins_q;
        ctx_d.resume   = 1'b0;
        if (joins_q) ctx_d.runs = ctx.runs >> $bits(run_t);
      end
      if (parks) begin
        ctx_d.runs[run_q] =
            '{used: 1'b1, start: extends_q ? ctx.runs[run_q].start : op.segment.seq, stop: stop_q};
      end
      if (op.kind inside {RECEIVE_OPEN, RECEIVE_REWIND}) begin
        ctx_d.rcv_nxt  = op.segment.seq;
        ctx_d.finished = 1'b0;
        ctx_d.resume   = op.kind == RECEIVE_REWIND;
      end
      if (op.kind == RECEIVE_OPEN) ctx_d.open = 1'b1;
      if (closes) ctx_d.open = 1'b0;
      if (closes) for (int i = 0; i < Runs; i++) ctx_d.runs[i].used = 1'b0;
    end
  end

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
        conn: conn, run: run_q,
        kind: closes ? STORE_DROP : parks ? STORE_PARK : joins_q ? STORE_JOIN : STORE_PASS
      };
      extent_o <= '{
        any:   has_bytes || parks,
        first: frame_bytes_t'(op.segment.payload_offset) + (ahead_q ? '0 : frame_bytes_t'(behind_q)),
        last:  frame_bytes_t'(op.segment.payload_offset) + length_q - 1'b1
      };
      delivery_o <= '{
        conn: conn, closed: closes, empty: !has_bytes, fin: flags.fin && !joins_q,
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
        default:    '0
      };
    end
    if (rst_i) begin
      extent_valid_o   <= 1'b0;
      delivery_valid_o <= 1'b0;
      request_valid_o  <= 1'b0;
    end
  end

  assign idle_o = engine_idle && !extent_valid_o && !delivery_valid_o;
endmodule
