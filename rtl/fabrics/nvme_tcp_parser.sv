// Finds the PDUs in each connection's stream, wherever segments cut them, and labels every byte
// with its field and its place. It gets in-capsule data a slot, or refuses the rest of the stream
// until there is one. A command without data takes seven cycles.
//
// Digests are checked further on, so nothing that is decided here may be acted on yet.
module nvme_tcp_parser
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import fabric_pkg::*;
  import nvme_tcp_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         delivery_valid_i,
  output logic         delivery_ready_o,
  input  delivery_t    delivery_i,
  input  logic         chunk_valid_i,
  output logic         chunk_ready_o,
  input  chunk_t       chunk_i,

  input  logic         command_valid_i,
  output logic         command_ready_o,
  input  command_t     command_i,
  output logic         command_done_o,
  output options_t     options_o,

  input  slot_offer_t  slot_offer_i[2],
  output logic [1:0]   slot_take_o,
  input  logic         slot_hold_valid_i,
  input  slot_hold_t   slot_hold_i,

  output logic         claim_valid_o,
  input  logic         claim_ready_i,
  output transfer_op_t claim_o,
  input  logic         verdict_valid_i,
  input  verdict_t     verdict_i,
  input  logic         ends_fetch_i,

  input  logic         room_i,  // For four more receipts, and the results of four more PDUs.
  output logic         receipt_valid_o,
  output receipt_t     receipt_o,

  output logic         out_valid_o,
  input  logic         out_ready_i,  // Shallow, and low only after a chunk marked last.
  output chunk_t       out_chunk_o,
  output lane_t        out_start_o,
  output label_t       out_label_o,

  output logic         idle_o
);
  typedef enum logic [2:0] {
    READ,   // Taking the bytes of a field.
    CHECK,  // The common header is whole.
    ADMIT,
    CLAIM,  // An H2CData header is whole.
    AWAIT,
    FAIL
  } phase_e;

  // A header is laid out so that what follows the common header starts a row.
  localparam transfer_bytes_t HeaderRow = transfer_bytes_t'(BeatBytes);
  localparam transfer_bytes_t WordSize = transfer_bytes_t'(CommonBytes);  // Also of IDS and EXTENT.
  localparam transfer_bytes_t SqeSize = transfer_bytes_t'(SqeBytes);
  localparam transfer_bytes_t DigestSize = transfer_bytes_t'(DigestBytes);

  typedef struct packed {
    logic            live;
    logic            refusing;
    logic            waiting;  // In the queue of refused connections. Outlives the connection.
    options_t        options;
    phase_e          phase;
    field_e          field;
    logic            fresh;    // None of the field came in an earlier delivery.
    transfer_bytes_t left;
    transfer_bytes_t field_end;
    logic            has_data;
    transfer_bytes_t data_bytes;
    logic            has_slot;
    logic            ends_fetch;
    tag_t            tag;
    short_header_t   header;
  } ctx_t;

  typedef enum logic [1:0] {
    DO_DELIVERY,
    DO_CLOSE,
    DO_COMMAND,
    DO_RETRY
  } op_e;

  typedef struct packed {
    op_e      kind;
    logic     empty;
    logic     fin;
    logic     resume;
    command_e command;
    options_t options;
  } op_t;

  // Choosing the next operation. Refused connections are retried one at a time, now and then.
  logic       in_ready, valid, done, engine_idle, refused_valid, retry_due, holds_cleared;
  conn_t      in_conn, refused_conn, conn;
  op_t        in_op, op;
  ctx_t       ctx, ctx_d;
  logic [6:0] retry_timer_q;

  assign retry_due        = refused_valid && retry_timer_q[6];
  assign command_ready_o  = in_ready;
  assign delivery_ready_o = in_ready && !command_valid_i && !retry_due;

  always_comb begin
    in_conn = command_valid_i ? command_i.conn : retry_due ? refused_conn : delivery_i.conn;
    in_op = '{
      kind: command_valid_i ? DO_COMMAND : retry_due ? DO_RETRY :
            delivery_i.closed ? DO_CLOSE : DO_DELIVERY,
      empty: delivery_i.empty, fin: delivery_i.fin, resume: delivery_i.resume,
      command: command_i.kind, options: command_i.options
    };
  end

  context_engine #(.ctx_t(ctx_t), .op_t(op_t), .Depth(Connections)) u_contexts (
    .clk_i, .rst_i,
    .in_valid_i(command_valid_i || retry_due || delivery_valid_i), .in_ready_o(in_ready),
    .in_id_i(in_conn), .in_op_i(in_op),
    .valid_o(valid), .id_o(conn), .op_o(op), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(done),
    .idle_o(engine_idle)
  );

  logic                         retried, joins_queue_q, held, held_q;
  conn_t                        joining_conn_q;
  logic [$clog2(Connections):0] refused_level;

  assign retried = retry_due && in_ready && !command_valid_i;

  stream_fifo #(.data_t(conn_t), .Depth(Connections), .NeverFull(1)) u_refused (
    .clk_i, .rst_i,
    .in_valid_i(joins_queue_q), .in_ready_o(), .in_data_i(joining_conn_q),
    .out_valid_o(refused_valid), .out_ready_i(retried), .out_data_o(refused_conn),
    .level_o(refused_level)
  );

  state_ram #(.data_t(logic), .Depth(Connections)) u_holds (
    .clk_i, .rst_i, .ready_o(holds_cleared),
    .write_i(slot_hold_valid_i), .write_addr_i(slot_hold_i.conn), .write_data_i(slot_hold_i.hold),
    .read_i(valid), .read_addr_i(conn), .read_data_o(held)
  );

  // The bytes.
  logic            piece_valid, take, fills, drained_q, delivering, wants_bytes, discarding, go;
  chunk_t          piece;
  transfer_bytes_t unfilled, position;
  logic [1:0]      age_q;  // Of the operation, in cycles, up to 2. From then on held_q is its own.
  logic            refused_q, merging_q;

  assign delivering  = valid && op.kind == DO_DELIVERY;
  assign wants_bytes = delivering && !op.empty && !drained_q;
  assign discarding  = !ctx.live || (ctx.refusing && (refused_q || !op.resume));
  assign go          = room_i && out_ready_i;
  assign take        = wants_bytes && (discarding || (ctx.phase == READ && go));
  assign position    = ctx.field_end - ctx.left;

  chunk_cutter #(.WantBits($bits(transfer_bytes_t))) u_cutter (
    .clk_i, .rst_i,
    .in_valid_i(chunk_valid_i), .in_ready_o(chunk_ready_o), .in_data_i(chunk_i),
    .want_i(ctx.left), .valid_o(piece_valid), .take_i(take), .piece_o(piece),
    .fills_o(fills), .unfilled_o(unfilled)
  );

  // Header bytes are copied to the context a cycle after they pass.
  logic [7:0][7:0] snooped_q;
  logic [2:0]      snooped_at_q;
  field_e          snooped_field_q;
  logic            reads;

  assign reads = take && piece_valid && !discarding;

  always_ff @(posedge clk_i) begin
    merging_q <= reads && ctx.field inside {FIELD_COMMON, FIELD_IDS, FIELD_EXTENT};
    if (ctx.field inside {FIELD_COMMON, FIELD_IDS, FIELD_EXTENT} && piece_valid) begin
      // A flat copy: Verilator 5.052 narrows a packed array before it shifts it.
      automatic logic [$bits(beat_t)-1:0] beat = piece.data;
      automatic logic [14:0][7:0] window = 120'(beat >> 64 * piece.lane[5:3]);
      snooped_q       <= window[4'(piece.lane[2:0])+:8];
      snooped_at_q    <= -ctx.left[2:0];
      snooped_field_q <= ctx.field;
    end
  end

  // Bytes past the piece's end land where the next piece will overwrite them.
  function automatic logic [63:0] merge(logic [63:0] word);
    return word & ~({64{1'b1}} << 8 * snooped_at_q) | snooped_q << 8 * snooped_at_q;
  endfunction

  verdict_t        checked, verdict_q;
  transfer_bytes_t data_bytes;
  logic            has_data, needs_slot, datal_wrong_q;
  slot_kind_e      slot_kind;
  slot_offer_t     offer;
  /* verilator lint_off UNUSEDSIGNAL */
  data_header_t    psh;
  /* verilator lint_on UNUSEDSIGNAL */

  nvme_tcp_header_check u_check (
    .clk_i, .valid_i(valid && ctx.phase == CHECK), .header_i(ctx.header.ch),
    .options_i(ctx.options),
    .verdict_o(checked), .data_bytes_o(data_bytes), .has_data_o(has_data),
    .needs_slot_o(needs_slot), .slot_kind_o(slot_kind)
  );

  logic parsing, no_slot, admitting, admits, refuses, retry_ends, reopens, marks;

  assign psh        = ctx.header.psh;
  assign offer      = slot_offer_i[slot_kind];
  assign parsing    = delivering && !discarding;
  assign no_slot    = (!offer.valid && offer.exhausted) || (slot_kind == SLOT_IO && held_q);
  assign admitting  = parsing && ctx.phase == ADMIT && age_q[1];
  assign refuses    = admitting && !checked.fatal && needs_slot && no_slot;
  assign admits     = admitting && !checked.fatal && (!needs_slot || (offer.valid && !no_slot));
  assign retry_ends = !ctx.live || ctx.phase != CHECK || !no_slot;
  assign reopens    = ctx.live && ctx.phase == CHECK && !no_slot;
  assign marks      = valid && (op.kind == DO_CLOSE || (parsing && ctx.phase == FAIL) ||
      (op.kind == DO_COMMAND && op.command == COMMAND_OPEN));

  always_comb begin
    unique case (op.kind)
      DO_DELIVERY: done =
          (drained_q || op.empty) && !merging_q && (discarding || ctx.phase == READ);
      DO_RETRY:    done = age_q[1];
      default:     done = out_ready_i;
    endcase
    done &= room_i;
  end

  function automatic ctx_t enter(ctx_t from, field_e field, transfer_bytes_t bytes,
                                 transfer_bytes_t start);
    ctx_t to = from;
    to.phase     = READ;
    to.field     = field;
    to.fresh     = 1'b1;
    to.left      = bytes;
    to.field_end = start + bytes;
    return to;
  endfunction

  function automatic ctx_t enter_pdu(ctx_t from);
    ctx_t to = enter(from, FIELD_COMMON, WordSize, HeaderRow - WordSize);
    to.has_slot = 1'b0;
    return to;
  endfunction

  function automatic ctx_t after_digest(ctx_t from);
    transfer_bytes_t start = from.has_slot ? '0 : transfer_bytes_t'(psh.datao);
    return from.has_data ? enter(from, FIELD_DATA, from.data_bytes, start) : enter_pdu(from);
  endfunction

  function automatic ctx_t after_header(ctx_t from);
    return from.options.hdgst ? enter(from, FIELD_HDGST, DigestSize, from.field_end)
                              : after_digest(from);
  endfunction

  function automatic ctx_t after_field(ctx_t from);
    ctx_t to = from;
    unique case (from.field)
      FIELD_COMMON: to.phase = CHECK;
      FIELD_IDS:    to = enter(from, FIELD_EXTENT, WordSize, from.field_end);
      FIELD_EXTENT: to.phase = CLAIM;
      FIELD_SQE:    to = after_header(from);
      FIELD_HDGST:  to = after_digest(from);
      FIELD_DATA: begin
        to = from.options.ddgst ? enter(from, FIELD_DDGST, DigestSize, from.field_end)
                                : enter_pdu(from);
      end
      default:      to = enter_pdu(from);
    endcase
    return to;
  endfunction

  always_comb begin
    ctx_d = ctx;

    if (parsing) begin
      ctx_d.refusing = refuses;
      unique case (ctx.phase)
        READ: begin
          if (reads && fills) begin
            ctx_d = after_field(ctx_d);
          end else if (reads) begin
            ctx_d.left  = unfilled;
            ctx_d.fresh = ctx.fresh && !piece.last;
          end
        end
        CHECK: if (!merging_q) ctx_d.phase = ADMIT;
        ADMIT: begin
          ctx_d.has_data   = has_data;
          ctx_d.data_bytes = data_bytes;
          ctx_d.tag        = offer.tag;
          ctx_d.has_slot   = admits && needs_slot;
          ctx_d.waiting    = ctx.waiting || refuses;
          if (checked.fatal) ctx_d.phase = FAIL;
          if (refuses) ctx_d.phase = CHECK;
          if (admits && ctx.header.ch.pdu_type == PduCapsuleCmd) begin
            ctx_d = enter(ctx_d, FIELD_SQE, SqeSize, HeaderRow);
          end else if (admits) begin
            ctx_d = enter(ctx_d, FIELD_IDS, WordSize, HeaderRow);
          end
        end
        CLAIM: if (claim_valid_o && claim_ready_i) ctx_d.phase = AWAIT;
        AWAIT: begin
          ctx_d.tag        = tag_t'(psh.ttag);
          ctx_d.ends_fetch = ends_fetch_i;
          if (verdict_valid_i && (verdict_i.fatal || datal_wrong_q)) ctx_d.phase = FAIL;
          else if (verdict_valid_i) ctx_d = after_header(ctx_d);
        end
        default: if (go) ctx_d.live = 1'b0;
      endcase
    end

    if (merging_q) begin
      unique case (snooped_field_q)
        FIELD_COMMON: ctx_d.header.ch = merge(ctx.header.ch);
        FIELD_IDS:    ctx_d.header.psh[63:0] = merge(ctx.header.psh[63:0]);
        default:      ctx_d.header.psh[95:64] = 32'(merge(ctx.header.psh[127:64]));
      endcase
    end

    if (valid && done) begin
      if (op.kind == DO_RETRY && retry_ends) ctx_d.waiting = 1'b0;
      if (op.kind == DO_CLOSE) {ctx_d.live, ctx_d.has_slot} = '0;
      if (op.kind == DO_COMMAND && op.command != COMMAND_LOAD) ctx_d.options = op.options;
      if (op.kind == DO_COMMAND && op.command == COMMAND_OPEN) begin
        ctx_d          = enter_pdu(ctx_d);
        ctx_d.live     = 1'b1;
        ctx_d.refusing = 1'b0;
      end
    end
  end

  assign claim_valid_o = parsing && ctx.phase == CLAIM && !merging_q;
  assign claim_o = '{
    kind: TRANSFER_CLAIM, conn: conn, ttag: psh.ttag, cid: psh.cccid, offset: psh.datao,
    length: ctx.data_bytes, default: '0
  };

  always_comb begin
    out_valid_o      = reads || (marks && go);
    out_start_o      = lane_t'(position);
    out_chunk_o      = piece;
    out_chunk_o.last = piece.last || fills || marks;
    if (marks) out_chunk_o.count = 1;
    out_label_o = '{
      conn:         conn,
      field:        !marks ? ctx.field : op.kind == DO_CLOSE ? FIELD_CLOSE :
                    op.kind == DO_COMMAND ? FIELD_OPEN : FIELD_FAULT,
      starts_field: ctx.fresh,
      ends_field:   fills && !marks,
      ends_pdu:     ctx.field == FIELD_DDGST || (ctx.field == FIELD_DATA && !ctx.options.ddgst) ||
                    (!ctx.has_data && ctx.field == (ctx.options.hdgst ? FIELD_HDGST : FIELD_SQE)),
      digested:     !marks && (ctx.field inside {FIELD_DATA, FIELD_DDGST}
                               ? ctx.options.ddgst : ctx.options.hdgst),
      row:          buffer_pkg::row_t'(position >> $bits(lane_t)),
      tag:          ctx.tag,
      has_slot:     ctx.has_slot,
      ends_fetch:   ctx.ends_fetch,
      inline_bytes: 14'(ctx.data_bytes),
      verdict:      verdict_q,
      header:       ctx.header.ch
    };
  end

  // What was taken, and the receipt. A dead connection's bytes count as taken.
  logic [13:0] taken_q;
  lane_count_t just_taken_q;

  always_ff @(posedge clk_i) begin
    slot_take_o     <= admits && needs_slot ? 2'b1 << slot_kind : '0;
    joins_queue_q <=
        (refuses && !ctx.waiting) || (valid && done && op.kind == DO_RETRY && !retry_ends);
    command_done_o  <= valid && done && op.kind == DO_COMMAND;
    receipt_valid_o <= valid && done &&
        (op.kind == DO_RETRY ? reopens : op.kind == DO_DELIVERY && (!ctx.refusing || refused_q));
    if (retried) retry_timer_q <= '0;
    else if (!retry_timer_q[6]) retry_timer_q <= retry_timer_q + 1'b1;

    if (valid) begin
      joining_conn_q <= conn;
      held_q         <= held;
      options_o      <= ctx.options;
      datal_wrong_q  <= psh.datal != 32'(ctx.data_bytes);
      just_taken_q   <= take && piece_valid && !(discarding && ctx.refusing) ? piece.count : '0;
      taken_q        <= done ? '0 : taken_q + 14'(just_taken_q);
      age_q          <= done ? '0 : {age_q != '0, 1'b1};
      drained_q      <= !done && (drained_q || (take && piece_valid && piece.last));
      refused_q      <= !done && (refused_q || refuses);
      receipt_o <= '{
        conn:    conn,
        bytes:   taken_q + 14'(just_taken_q),
        fin:     op.kind == DO_DELIVERY && op.fin && !refused_q,
        refused: refused_q,
        reopen:  op.kind == DO_RETRY
      };
      if (ctx.phase == ADMIT) verdict_q <= checked;
      if (ctx.phase == AWAIT) begin
        verdict_q <= datal_wrong_q ? '{1'b1, FES_INVALID_FIELD, FEI_DATAL} : verdict_i;
      end
    end

    if (rst_i) begin
      {drained_q, refused_q, age_q, taken_q, just_taken_q, retry_timer_q} <= '0;
      {slot_take_o, joins_queue_q, receipt_valid_o} <= '0;
    end
  end

  assign idle_o =
      engine_idle && holds_cleared && refused_level == '0 && !joins_queue_q && !receipt_valid_o;
endmodule
