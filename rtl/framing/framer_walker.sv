// Follows a connection's list for each of TCP's pulls, and cuts out the slices to send or frees the
// items that are acknowledged. A pull takes one cycle, and three more for each item it touches.
module framer_walker
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import framer_pkg::*;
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

  output logic     slice_valid_o,
  input  logic     slice_ready_i,  // From a register.
  output slice_t   slice_o,
  input  logic     share_room_i,  // For two more.
  output logic     share_valid_o,
  output share_t   share_o,

  output logic     idle_o
);
  typedef struct packed {
    item_id_t    link;
    item_bytes_t offset;  // Less than the item's size.
  } place_t;

  typedef struct packed {
    place_t head;  // The first unacknowledged byte.
    place_t cursor;
  } ctx_t;

  typedef enum logic [1:0] {
    START,
    FETCH,
    COMPARE,
    APPLY
  } state_e;

  logic   valid, done, engine_idle;
  conn_t  conn;
  /* verilator lint_off UNUSEDSIGNAL */
  pull_t  pull;
  /* verilator lint_on UNUSEDSIGNAL */
  ctx_t   ctx, ctx_d;

  context_engine #(.ctx_t(ctx_t), .op_t(pull_t), .Depth(Connections)) u_places (
    .clk_i, .rst_i,
    .in_valid_i(pull_valid_i), .in_ready_o(pull_ready_o), .in_id_i(pull_i.conn), .in_op_i(pull_i),
    .valid_o(valid), .id_o(conn), .op_o(pull), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(done),
    .idle_o(engine_idle)
  );

  state_e        state_q;
  place_t        origin, stop;
  item_id_t      id, id_q;
  item_t         stored, item_q;
  item_bytes_t   from_q, size;
  stream_bytes_t reach_q, beyond_q;  // The pull's end, from this item's start and the next's.
  logic          covers_q, continues_q, aligned_q, starts, applies, acked;
  logic          first_q, withholds_q, offers;

  assign origin  = pull.kind == PULL_NEXT ? ctx.cursor : ctx.head;
  assign starts  = valid && state_q == START;
  assign offers  = state_q == APPLY && share_room_i;
  assign applies = offers && slice_ready_i;
  assign done    = applies && !continues_q;
  assign acked   = pull.kind == PULL_ACKED;
  assign id      = state_q == START ? link_for(conn, origin.link) : item_q.next;
  assign stop    = covers_q ? '{link_for(conn, item_q.next), '0}
                            : '{link_for(conn, id_q), item_bytes_t'(reach_q)};
  assign size    = in_bytes(item_q.message.size);
  assign idle_o  = engine_idle;

  ram #(.data_t(item_t), .Depth(Items), .Style("ultra")) u_items (
    .clk_i,
    .write_i(item_valid_i), .write_addr_i(item_id_i), .write_data_i(item_i),
    .read_i(starts || (applies && continues_q)), .read_addr_i(id), .read_data_o(stored)
  );

  always_comb begin
    ctx_d = ctx;
    if (done && acked) ctx_d.head = stop;
    if (done && pull.kind inside {PULL_NEXT, PULL_RESTART}) ctx_d.cursor = stop;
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
        if (valid) begin
          state_q   <= FETCH;
          id_q      <= id;
          from_q    <= origin.offset;
          first_q   <= 1'b1;
          aligned_q <= origin.offset == '0;
          reach_q   <= stream_bytes_t'(origin.offset) + pull.bytes;
        end
      end
      FETCH: begin
        state_q <= COMPARE;
        item_q  <= stored;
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
  assign slice_valid_o = offers && (acked ? covers_q && item_q.message.releases : !withholds_q);
  assign slice_o = '{
    release_only: acked, alone: !acked && aligned_q && covers_q && !continues_q,
    from: pull.whole ? '0 : from_q, to: covers_q ? size : item_bytes_t'(reach_q),
    message: item_q.message
  };
endmodule
