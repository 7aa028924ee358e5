// Finds the PDUs in each connection's stream, wherever segments cut them, and labels every byte
// with its field and its place. It gets each command an entry and in-capsule data a slot, or
// refuses the rest of the stream until it can. A command without data takes four cycles.
//
// After a fatal common header it still takes the rest of the header, for the daemon to quote.
// Digests are checked further on, so nothing that is decided here may be acted on yet.
module nvme_tcp_parser
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import fabric_pkg::*;
  import framing_pkg::*;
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

  output entry_ask_t   entry_ask_o,
  input  entry_reply_t entry_reply_i,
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
  // One-hot, since most of the context's next value hangs on it.
  typedef struct packed {
    logic read;     // Taking the bytes of a field.
    logic check;    // The common header is whole.
    logic admit;
    logic claim;    // An H2CData header is whole, with its digest.
    logic verdict;  // Of that claim.
    logic fail;
  } phase_t;

  localparam phase_t Read = '{read: 1'b1, default: '0}, Check = '{check: 1'b1, default: '0};
  localparam phase_t Admit = '{admit: 1'b1, default: '0}, Claim = '{claim: 1'b1, default: '0};
  localparam phase_t Verdict = '{verdict: 1'b1, default: '0}, Fail = '{fail: 1'b1, default: '0};

  // A header is laid out so that what follows the common header starts a row.
  localparam transfer_bytes_t HeaderRow = transfer_bytes_t'(BeatBytes);
  localparam transfer_bytes_t WordSize = transfer_bytes_t'(CommonBytes);  // Also of IDS and EXTENT.
  localparam transfer_bytes_t SqeSize = transfer_bytes_t'(SqeBytes);
  localparam transfer_bytes_t DigestSize = transfer_bytes_t'(DigestBytes);
  localparam transfer_bytes_t SqeEnd = HeaderRow + SqeSize;
  localparam transfer_bytes_t IdsEnd = HeaderRow + WordSize, ExtentEnd = IdsEnd + WordSize;

  typedef struct packed {
    logic            live;
    options_t        options;
    phase_t          phase;
    field_e          field;
    logic            fresh;    // None of the field came in an earlier delivery.
    transfer_bytes_t left;
    transfer_bytes_t field_end;
    logic            quoted;   // The common header is fatal, and is judged again to say why.
    logic            has_data;
    transfer_bytes_t data_bytes;
    logic            has_slot;
    logic            ends_fetch;
    tag_t            tag;
    short_header_t   header;
  } ctx_t;

  logic            valid, done, busy, go, parsing, reads, fills, engine_idle;
  logic            opens, refuses, no_slot, needs_slot, held, held_q, holds_cleared;
  logic            is_command, begins, admits, cleared, barred;
  conn_t           conn;
  chore_e          chore;
  /* verilator lint_off UNUSEDSIGNAL */
  command_t        command;
  /* verilator lint_on UNUSEDSIGNAL */
  ctx_t            ctx, ctx_d;
  chunk_t          piece;
  logic [63:0]     head;
  logic            head_whole;
  transfer_bytes_t unfilled, position;
  logic [1:0]      age_q;  // Of the chore, in cycles, up to 2. From then on held_q is its own.

  parser_engine #(.ctx_t(ctx_t), .command_t(command_t), .want_t(transfer_bytes_t)) u_engine (
    .clk_i, .rst_i,
    .delivery_valid_i, .delivery_ready_o, .delivery_i, .chunk_valid_i, .chunk_ready_o, .chunk_i,
    .command_valid_i, .command_ready_o, .command_conn_i(command_i.conn), .command_i,
    .command_done_o, .room_i, .receipt_valid_o, .receipt_o,
    .valid_o(valid), .conn_o(conn), .chore_o(chore), .command_o(command),
    .ctx_o(ctx), .ctx_i(ctx_d), .busy_i(busy), .done_o(done),
    .live_i(ctx.live), .parsing_o(parsing), .reading_i(ctx.phase.read), .go_i(go),
    .want_i(ctx.left), .reads_o(reads), .piece_o(piece), .fills_o(fills), .unfilled_o(unfilled),
    .fed_o(), .head_o(head), .head_whole_o(head_whole),
    .opens_i(opens), .refuses_i(refuses), .waits_i(ctx.phase.check),
    .stuck_i(needs_slot && no_slot),
    .entry_ask_o, .entry_reply_i, .begins_i(begins), .spends_i(admits && is_command),
    .midway_i(ctx.has_slot), .cleared_o(cleared), .barred_o(barred),
    .idle_o(engine_idle)
  );

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_holds (
    .clk_i, .rst_i, .ready_o(holds_cleared),
    .write_i(slot_hold_valid_i), .write_addr_i(slot_hold_i.conn), .write_data_i(slot_hold_i.hold),
    .read_i(valid), .read_addr_i(conn), .read_data_o(held)
  );

  assign go       = room_i && out_ready_i;
  assign position = ctx.field_end - ctx.left;

  // Header bytes are copied to the context a cycle after they pass, but a whole common header at once.
  logic        at_start, at_once, merging;
  logic [63:0] kept, snooped;
  field_e      snooped_field_q;

  assign at_start = ctx.phase.read && ctx.field == FIELD_COMMON && ctx.left[3];
  assign at_once  = at_start && head_whole;

  parser_snoop u_snoop (
    .clk_i, .wanted_i(ctx.field inside {FIELD_COMMON, FIELD_IDS, FIELD_EXTENT} && !at_once),
    .reads_i(reads), .head_i(head), .at_i(-ctx.left[2:0]),
    .valid_o(merging), .kept_o(kept), .bytes_o(snooped)
  );

  function automatic logic [63:0] merge(logic [63:0] word);
    return word & kept | snooped;
  endfunction

  verdict_t        checked, verdict_q;
  lane_count_t     quote_bytes;
  transfer_bytes_t data_bytes;
  logic            has_data, datal_wrong_q;
  slot_kind_e      slot_kind;
  slot_offer_t     offer;
  /* verilator lint_off UNUSEDSIGNAL */
  data_header_t    psh;
  /* verilator lint_on UNUSEDSIGNAL */

  nvme_tcp_header_check u_check (
    .clk_i, .valid_i(valid && ctx.phase.check), .header_i(ctx.header.ch),
    .options_i(ctx.options),
    .verdict_o(checked), .quote_bytes_o(quote_bytes),
    .data_bytes_o(data_bytes), .has_data_o(has_data),
    .needs_slot_o(needs_slot), .slot_kind_o(slot_kind)
  );

  logic admitting, quotes, marks;

  assign is_command = ctx.header.ch.pdu_type == PduCapsuleCmd;
  assign begins     = admitting && !checked.fatal && is_command;

  assign psh       = ctx.header.psh;
  assign offer     = slot_offer_i[slot_kind];
  assign no_slot   = (!offer.valid && offer.exhausted) || (slot_kind == SLOT_IO && held_q);
  assign admitting = valid && ctx.phase.admit && age_q[1];
  assign refuses   = admitting && !checked.fatal &&
      (barred || (cleared && needs_slot && no_slot));
  assign admits    = admitting && !checked.fatal && (cleared || !is_command) &&
      (!needs_slot || (offer.valid && !no_slot));
  assign quotes    = quote_bytes != '0 && !ctx.quoted;
  assign opens     = is_chore(chore, DO_COMMAND) && command.kind == COMMAND_OPEN;
  assign marks     = valid && (is_chore(chore, DO_CLOSE) || (parsing && ctx.phase.fail) || opens);
  assign busy = is_chore(chore, DO_DELIVERY) ? merging :
                is_chore(chore, DO_RETRY) ? !age_q[1] : !out_ready_i;

  // Each field's end is worked out on its own, so that no adder comes after the choice of a field.
  transfer_bytes_t solicited_end, ddgst_end;

  assign solicited_end = transfer_bytes_t'(psh.datao) + ctx.data_bytes;
  assign ddgst_end     = ctx.field_end + DigestSize;

  function automatic ctx_t enter(ctx_t from, field_e field, transfer_bytes_t bytes,
                                 transfer_bytes_t field_end);
    ctx_t to = from;
    to.phase     = Read;
    to.field     = field;
    to.fresh     = 1'b1;
    to.left      = bytes;
    to.field_end = field_end;
    return to;
  endfunction

  function automatic ctx_t enter_pdu(ctx_t from);
    ctx_t to = enter(from, FIELD_COMMON, WordSize, HeaderRow);
    to.has_slot = 1'b0;
    return to;
  endfunction

  function automatic ctx_t after_digest(ctx_t from);
    transfer_bytes_t data_end = from.has_slot ? from.data_bytes : solicited_end;
    return from.has_data ? enter(from, FIELD_DATA, from.data_bytes, data_end) : enter_pdu(from);
  endfunction

  // An H2CData header is claimed after its digest, so that damage is reported as such.
  function automatic ctx_t after_field(ctx_t from);
    ctx_t to = from;
    unique case (from.field)
      FIELD_COMMON: to.phase = Check;
      FIELD_QUOTE:  to.phase = Check;
      FIELD_IDS:    to = enter(from, FIELD_EXTENT, WordSize, ExtentEnd);
      FIELD_EXTENT: begin
        if (from.options.hdgst) to = enter(from, FIELD_HDGST, DigestSize, ExtentEnd + DigestSize);
        else to.phase = Claim;
      end
      FIELD_SQE: begin
        if (from.options.hdgst) to = enter(from, FIELD_HDGST, DigestSize, SqeEnd + DigestSize);
        else to = after_digest(from);
      end
      FIELD_HDGST: begin
        if (is_command) to = after_digest(from);
        else to.phase = Claim;
      end
      FIELD_DATA: begin
        to = from.options.ddgst ? enter(from, FIELD_DDGST, DigestSize, ddgst_end) : enter_pdu(from);
      end
      default:      to = enter_pdu(from);
    endcase
    return to;
  endfunction

  always_comb begin
    ctx_d = ctx;

    if (ctx.phase.check && parsing && !merging) ctx_d.phase = Admit;
    if (ctx.phase.admit) begin
      // `admits` is late, so the next field is laid out whether or not it is entered.
      ctx_d = is_command ? enter(ctx, FIELD_SQE, SqeSize, SqeEnd)
                         : enter(ctx, FIELD_IDS, WordSize, IdsEnd);
      ctx_d.phase = admits ? Read : refuses ? Check : Admit;
      if (checked.fatal) begin
        ctx_d = enter(ctx, FIELD_QUOTE, transfer_bytes_t'(quote_bytes),
                      HeaderRow + transfer_bytes_t'(quote_bytes));
        if (!quotes) ctx_d.phase = Fail;
      end
      ctx_d.quoted     = checked.fatal;
      ctx_d.has_data   = has_data;
      ctx_d.data_bytes = data_bytes;
      ctx_d.tag        = offer.tag;
      ctx_d.has_slot   = admits && needs_slot;
    end
    if (claim_valid_o && claim_ready_i) ctx_d.phase = Verdict;
    if (ctx.phase.verdict) begin
      if (verdict_valid_i) ctx_d = after_digest(ctx);
      if (verdict_valid_i && (verdict_i.fatal || datal_wrong_q)) ctx_d.phase = Fail;
      ctx_d.tag        = tag_t'(psh.ttag);
      ctx_d.ends_fetch = ends_fetch_i;
    end
    if (ctx.phase.fail && go) ctx_d.live = 1'b0;

    if (merging) begin
      unique case (snooped_field_q)
        FIELD_COMMON: ctx_d.header.ch = merge(ctx.header.ch);
        FIELD_IDS:    ctx_d.header.psh[63:0] = merge(ctx.header.psh[63:0]);
        default:      ctx_d.header.psh[95:64] = 32'(merge(ctx.header.psh[127:64]));
      endcase
    end

    // Whether these are the header's bytes is known late. If not, they are overwritten.
    if (at_start) ctx_d.header.ch = head;

    if (valid && done && is_chore(chore, DO_CLOSE)) {ctx_d.live, ctx_d.has_slot} = '0;

    // Doing these twice does no harm, so they need not wait for `done`, which is late.
    if (valid) begin
      if (is_chore(chore, DO_COMMAND)) begin
        ctx_d.options = options_after(command.kind, command.options, ctx.options);
      end
      if (opens) begin
        ctx_d        = enter_pdu(ctx_d);
        ctx_d.live   = 1'b1;
        ctx_d.quoted = 1'b0;
      end
    end

    // `reads` is the latest of all, so it makes the last choice.
    if (reads) begin
      /* verilator lint_off UNUSEDSIGNAL */
      automatic ctx_t read = ctx;
      /* verilator lint_on UNUSEDSIGNAL */

      {read.left, read.fresh} = {unfilled, ctx.fresh && !piece.last};
      if (fills) read = after_field(ctx);
      {ctx_d.phase, ctx_d.field, ctx_d.fresh}       = {read.phase, read.field, read.fresh};
      {ctx_d.left, ctx_d.field_end, ctx_d.has_slot} = {read.left, read.field_end, read.has_slot};
    end
  end

  assign claim_valid_o = valid && ctx.phase.claim && !merging;
  assign claim_o = '{
    kind: TRANSFER_CLAIM, conn: conn, ttag: psh.ttag, cid: psh.cccid, offset: psh.datao,
    length: ctx.data_bytes, last_pdu: ctx.header.ch.flags.last_pdu, default: '0
  };

  always_comb begin
    out_valid_o      = reads || (marks && go);
    out_start_o      = lane_t'(position);
    out_chunk_o      = piece;
    out_chunk_o.last = piece.last || fills || marks;
    if (marks) out_chunk_o.count = 1;
    out_label_o = '{
      conn:         conn,
      field:        !marks ? ctx.field : is_chore(chore, DO_CLOSE) ? FIELD_CLOSE :
                    is_chore(chore, DO_COMMAND) ? FIELD_OPEN : FIELD_FAULT,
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

  always_ff @(posedge clk_i) begin
    slot_take_o <= admits && needs_slot ? 2'b1 << slot_kind : '0;
    if (valid) begin
      snooped_field_q <= ctx.field;
      held_q          <= held;
      options_o       <= ctx.options;
      datal_wrong_q   <= psh.datal != 32'(ctx.data_bytes);
      age_q           <= done ? '0 : {age_q != '0, 1'b1};
      if (ctx.phase.admit) verdict_q <= checked;
      if (ctx.phase.verdict) begin
        verdict_q <= datal_wrong_q && verdict_i.fes != FES_INVALID_FIELD
            ? '{1'b1, FES_INVALID_FIELD, FEI_DATAL} : verdict_i;
      end
    end
    if (rst_i) {age_q, slot_take_o} <= '0;
  end

  assign idle_o = engine_idle && holds_cleared;

`ifndef SYNTHESIS
  // So these phases need not ask whether the bytes count.
  chore_ends_at_rest: assert property (@(posedge clk_i) disable iff (rst_i)
    valid && (ctx.phase.admit || ctx.phase.claim || ctx.phase.verdict) |-> parsing);
`endif
endmodule
