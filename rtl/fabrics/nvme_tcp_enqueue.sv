// Appends the target's operations to their connections' lists, two cycles an item, and tells TCP
// how long each item is. A list always ends in a blank item, which the next one overwrites, so the
// list's reader never needs to know where it ends.
module nvme_tcp_enqueue
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import fabric_pkg::*;
  import nvme_tcp_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  logic        op_valid_i,
  output logic        op_ready_o,
  input  fabric_op_t  op_i,

  input  logic        command_valid_i,
  output logic        command_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  command_t    command_i,
  /* verilator lint_on UNUSEDSIGNAL */

  input  logic        blank_valid_i,
  output logic        blank_ready_o,
  input  item_id_t    blank_i,

  input  logic        room_i,  // For two more pushes and transfers.
  output logic        item_valid_o,
  output item_id_t    item_id_o,
  output item_t       item_o,
  output push_t       push_o,  // With item_valid_o.
  output logic        transfer_valid_o,
  output transfer_op_t transfer_o,

  output logic        idle_o
);
  typedef struct packed {
    options_t options;
    item_id_t tail;
  } ctx_t;

  typedef struct packed {
    logic       sets_options;
    options_t   options;
    fabric_op_t fabric;
  } op_t;

  logic  valid, done, engine_idle;
  conn_t conn;
  /* verilator lint_off UNUSEDSIGNAL */
  op_t   op;
  /* verilator lint_on UNUSEDSIGNAL */
  ctx_t  ctx, ctx_d;

  assign op_ready_o = command_ready_o && !command_valid_i;

  context_engine #(.ctx_t(ctx_t), .op_t(op_t), .Depth(Connections)) u_tails (
    .clk_i, .rst_i,
    .in_valid_i(command_valid_i || op_valid_i), .in_ready_o(command_ready_o),
    .in_id_i(command_valid_i ? command_i.conn : op_i.conn),
    .in_op_i('{sets_options: command_valid_i, options: command_i.options, fabric: op_i}),
    .valid_o(valid), .id_o(conn), .op_o(op), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(done),
    .idle_o(engine_idle)
  );

  logic                     sized_q, last_q, responds_q, is_send, is_fetch, append;
  logic [2:0]               part_q;
  transfer_bytes_t          length_q;
  logic [15-$bits(tag_t):0] generation_q;
  item_bytes_t              size;
  logic [5:0]               header_bytes, framing_q;

  assign is_send       = op.fabric.kind == OP_SEND;
  assign is_fetch      = op.fabric.kind == OP_FETCH;
  assign header_bytes  = 6'(short_pdu_bytes(ctx.options.hdgst));
  assign append        = sized_q && blank_valid_i && room_i;
  assign blank_ready_o = sized_q && room_i;
  assign done          = op.sets_options || (append && last_q);
  assign size = item_bytes_t'(framing_q) + (is_send ? item_bytes_t'(length_q) : '0) +
      (responds_q ? item_bytes_t'(header_bytes) : '0);
  assign idle_o = engine_idle && !item_valid_o;

  always_comb begin
    ctx_d = ctx;
    if (op.sets_options) ctx_d.options = op.options;
    if (append) ctx_d.tail = link_for(conn, blank_i);
  end

  always_ff @(posedge clk_i) begin
    item_valid_o     <= append;
    transfer_valid_o <= append && is_fetch;

    if (valid && !op.sets_options && !sized_q) begin
      automatic transfer_bytes_t rest =
          op.fabric.length - transfer_bytes_t'(int'(part_q) * MaxC2hBytes);
      automatic logic last = !is_send || rest <= transfer_bytes_t'(MaxC2hBytes);
      automatic logic implied = is_send && ctx.options.success &&
          {op.fabric.cqe.status, op.fabric.cqe.dw1, op.fabric.cqe.dw0} == '0;
      sized_q    <= 1'b1;
      last_q     <= last;
      length_q   <= last ? rest : transfer_bytes_t'(MaxC2hBytes);
      responds_q <= last && !is_fetch && !implied;
      framing_q  <= is_send && ctx.options.ddgst ? header_bytes + 6'(DigestBytes) :
          is_send || is_fetch ? header_bytes : '0;
    end

    if (append) begin
      sized_q      <= 1'b0;
      part_q       <= last_q ? '0 : part_q + 1'b1;
      generation_q <= generation_q + $bits(generation_q)'(is_fetch);
      item_id_o    <= link_for(conn, ctx.tail);
      push_o       <= '{conn: conn, bytes: size};
      item_o <= '{
        next: blank_i, size: size,
        is_r2t: is_fetch, has_data: is_send, has_response: responds_q,
        releases: last_q && !is_fetch,
        hdgst: ctx.options.hdgst, ddgst: ctx.options.ddgst, zeros: op.fabric.zeros,
        ttag: '{generation: generation_q, tag: op.fabric.tag},
        part: part_q, length: length_q, cqe: op.fabric.cqe
      };
    end

    if (rst_i) {sized_q, part_q, generation_q, item_valid_o, transfer_valid_o} <= '0;
  end

  assign transfer_o = '{
    kind: TRANSFER_BEGIN, conn: push_o.conn, ttag: item_o.ttag, cid: item_o.cqe.cid,
    length: item_o.length, default: '0
  };
endmodule
