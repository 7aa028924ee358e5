// Follows a connection's list for each of TCP's pulls, and cuts out the slices to send or frees the
// items that are acknowledged. A pull takes one cycle, and three more for each item it touches.
// With TLS each item is a record, so counting them gives a resent record its first number again.
module framer_walker
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import framer_pkg::*;
  import tls_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,

  input  logic     item_valid_i,
  input  item_id_t item_id_i,
  input  item_t    item_i,
  output logic     freed_valid_o,
  output item_id_t freed_o,

  input  logic     pull_valid_i,
  output logic     pull_ready_o,
  input  pull_t    pull_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  rekey_t   rekey_i,
  /* verilator lint_on UNUSEDSIGNAL */

  output logic     slice_valid_o,
  input  logic     slice_ready_i,  // From a register.
  output slice_t   slice_o,
  output origin_t  origin_o,
  input  logic     share_room_i,  // For two more.
  output logic     share_valid_o,
  output share_t   share_o,

  output logic     idle_o
);
  localparam bit HasTls = build_pkg::HasTls;

  typedef logic [(HasTls ? $bits(rekey_i.first) : 1)-1:0] number_t;

  typedef struct packed {
    number_t     number;
    item_id_t    link;
    item_bytes_t offset;  // Less than the item's size.
  } place_t;

  typedef struct packed {
    place_t head;  // The first unacknowledged byte.
    place_t cursor;
    logic   sealed;
  } ctx_t;

  typedef struct packed {
    logic  rekeys;
    pull_t pull;
  } op_t;

  typedef enum logic [1:0] {
    START,
    FETCH,
    COMPARE,
    APPLY
  } state_e;

  logic   valid, done, ready, engine_idle, rekeys, rekeying_q, rekeyed_q;
  conn_t  conn;
  /* verilator lint_off UNUSEDSIGNAL */
  pull_t  pull;
  /* verilator lint_on UNUSEDSIGNAL */
  ctx_t   ctx, ctx_d;

  op_t    op;

  // A new key takes the same way as the slices, so each of them meets the key that it was cut for.
  assign pull_ready_o = ready && !rekeying_q;
  assign pull         = op.pull;
  assign rekeys       = op.rekeys && HasTls;

  always_ff @(posedge clk_i) begin
    rekeying_q <= HasTls && rekey_i.valid && !rekeyed_q && !(rekeying_q && ready) && !rst_i;
    rekeyed_q  <= rekey_i.valid && (rekeyed_q || (rekeying_q && ready));
  end

  context_engine #(.ctx_t(ctx_t), .op_t(op_t), .Depth(Connections)) u_places (
    .clk_i, .rst_i,
    .in_valid_i(pull_valid_i || rekeying_q), .in_ready_o(ready),
    .in_id_i(rekeying_q ? rekey_i.conn : pull_i.conn), .in_op_i('{rekeying_q, pull_i}),
    .valid_o(valid), .id_o(conn), .op_o(op), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(done),
    .idle_o(engine_idle)
  );

  state_e        state_q;
  place_t        origin, stop;
  item_id_t      id, id_q;
  number_t       number_q, next_number_q;
  item_t         stored, item_q;
  item_bytes_t   from_q, size;
  stream_bytes_t reach_q, beyond_q;  // The pull's end, from this item's start and the next's.
  logic          covers_q, continues_q, aligned_q, starts, applies, ends, acked;
  logic          first_q, withholds_q, offers, marks;

  assign origin  = pull.kind == PULL_NEXT ? ctx.cursor : ctx.head;
  assign starts  = valid && state_q == START && !rekeys;
  assign marks   = valid && rekeys;
  assign offers  = state_q == APPLY && share_room_i;
  assign applies = offers && slice_ready_i;
  assign ends    = applies && !continues_q;
  assign done    = ends || (marks && slice_ready_i);
  assign acked   = pull.kind == PULL_ACKED;
  assign id      = state_q == START ? link_for(conn, origin.link) : item_q.next;
  assign stop    = covers_q ? '{next_number_q, link_for(conn, item_q.next), '0}
                            : '{number_q, link_for(conn, id_q), item_bytes_t'(reach_q)};
  assign size    = in_bytes(item_q.message.size);
  assign idle_o  = engine_idle;

  ram #(.data_t(item_t), .Depth(Items), .Style("ultra")) u_items (
    .clk_i,
    .write_i(item_valid_i), .write_addr_i(item_id_i), .write_data_i(item_i),
    .read_i(starts || (applies && continues_q)), .read_addr_i(id), .read_data_o(stored)
  );

  always_comb begin
    ctx_d = ctx;
    if (ends && acked) ctx_d.head = stop;
    if (ends && pull.kind inside {PULL_NEXT, PULL_RESTART}) ctx_d.cursor = stop;
    if (marks) begin
      ctx_d.sealed        = rekey_i.keyed;
      ctx_d.head.number   = number_t'(rekey_i.first);
      ctx_d.cursor.number = number_t'(rekey_i.first);
    end
  end

  always_ff @(posedge clk_i) begin
    freed_valid_o <= applies && acked && covers_q;
    share_valid_o <= applies && pull.whole;
    if (applies && pull.whole) begin
      share_o <=
          '{last: !continues_q, withheld: withholds_q, before_pull: from_q, bytes: slice_o.to};
    end
    unique case (state_q)
      START: begin
        if (starts) begin
          state_q   <= FETCH;
          number_q  <= origin.number;
          id_q      <= id;
          from_q    <= origin.offset;
          first_q   <= 1'b1;
          aligned_q <= origin.offset == '0;
          reach_q   <= stream_bytes_t'(origin.offset) + pull.bytes;
        end
      end
      FETCH: begin
        state_q       <= COMPARE;
        item_q        <= stored;
        next_number_q <= number_q + 1'b1;
      end
      COMPARE: begin
        state_q     <= APPLY;
        freed_o     <= id_q;
        covers_q    <= reach_q >= stream_bytes_t'(size);
        continues_q <= reach_q > stream_bytes_t'(size);
        withholds_q <= pull.whole && !(first_q && pull.may_split) &&
            reach_q < stream_bytes_t'(size);
        beyond_q    <= reach_q - stream_bytes_t'(size);
      end
      default: begin
        if (applies) begin
          state_q   <= continues_q ? FETCH : START;
          number_q  <= next_number_q;
          id_q      <= id;
          from_q    <= '0;
          first_q   <= 1'b0;
          aligned_q <= 1'b0;
          reach_q   <= beyond_q;
        end
      end
    endcase
    if (rst_i) begin
      state_q       <= START;
      freed_valid_o <= 1'b0;
      share_valid_o <= 1'b0;
    end
  end

  // A release takes the same way as the slices, so it cannot overtake a read of the tag's pages.
  assign slice_valid_o =
      marks || (offers && (acked ? covers_q && item_q.message.releases : !withholds_q));
  assign origin_o =
      '{rekeys: marks, sealed: ctx.sealed, conn: conn, number: $bits(origin_o.number)'(number_q)};
  assign slice_o = '{
    release_only: acked, sealed: 1'b0, alone: !acked && aligned_q && covers_q && !continues_q,
    from: pull.whole ? '0 : from_q, to: covers_q ? size : item_bytes_t'(reach_q),
    message: item_q.message
  };
endmodule
