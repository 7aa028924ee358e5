// Finds the FPDUs in each connection's stream, wherever segments cut them, and says where their
// payload goes. It gets a Send an entry and its body a slot, or refuses the rest of the stream
// until it can. A Send in one FPDU takes four cycles more than its payload has rows.
//
// CRCs are checked further on. Until then a header is trusted only to lead its payload to the next
// bytes of the connection's own slot or oldest Read. With CRCs, a wrong header is reported at the
// end of its FPDU, since damage is the likelier cause.
module iwarp_parser
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import framing_pkg::*;
  import iwarp_pkg::*;
  import rdma_pkg::*;
(
  input  logic      clk_i,
  input  logic      rst_i,

  input  logic      delivery_valid_i,
  output logic      delivery_ready_o,
  input  delivery_t delivery_i,
  input  logic      chunk_valid_i,
  output logic      chunk_ready_o,
  input  chunk_t    chunk_i,

  input  logic      opening_valid_i,
  output logic      opening_ready_o,
  input  opening_t  opening_i,
  output logic      opened_o,

  output entry_ask_t   entry_ask_o,
  input  entry_reply_t entry_reply_i,

  input  logic      receive_room_i,
  output logic      claim_valid_o,
  output conn_t     claim_conn_o,
  input  logic      grant_valid_i,
  input  grant_t    grant_i,
  output spare_use_t spare_use_o,
  input  spare_t    spare_i,
  input  logic      oldest_valid_i,  // The answer to READS_PEEK.
  input  inflow_t   oldest_i,

  // These outputs have no ready: room_i promises space for four more of each.
  input  logic      room_i,
  input  logic      payload_room_i,
  output logic      receipt_valid_o,
  output receipt_t  receipt_o,
  output logic      reads_op_valid_o,
  output reads_op_t reads_op_o,
  output logic      finding_valid_o,
  output finding_t  finding_o,

  // Each field's bytes within a delivery are a run, whose final piece is marked last.
  output chunk_t    piece_o,
  output logic      payload_valid_o,
  output logic      summed_valid_o,
  input  logic      summed_ready_i,  // Shallow.
  output lane_t     summed_start_o,
  output label_t    summed_label_o,

  output logic      idle_o
);
  localparam int WordBytes = 8;

  typedef logic [15:0] bytes_t;

  typedef enum logic [2:0] {
    READ,   // Taking the bytes of a field.
    SORT,   // The first word is whole.
    CHECK,  // The header is whole, and may be waiting for a slot or its Read.
    WEIGH,
    ADMIT,
    FAIL
  } phase_e;

  typedef enum logic [2:0] {
    WORD_0,
    WORD_1,
    WORD_2,
    PAYLOAD,
    PAD,
    CRC
  } field_e;

  typedef struct packed {
    phase_e phase;
    field_e field;
    logic   fresh;      // None of the field came in an earlier delivery.
    bytes_t left;
    lane_t  field_end;  // From the FPDU's start.
  } place_t;

  typedef struct packed {
    logic        live;
    logic        crc;
    place_t      at;
    logic        sorted;  // Between SORT and ADMIT.
    cause_e      cause;
    header_t     header;
    logic [31:0] msn;
    inflow_t     send;
    inflow_t     read;
  } ctx_t;

  logic     valid, done, busy, go, parsing, reads, fills, opens, refuses, lacks_slot, engine_idle;
  logic     begins, cleared, barred, ends_send, ends_read, fed, head_whole;
  conn_t    conn;
  chore_e   chore;
  /* verilator lint_off UNUSEDSIGNAL */
  opening_t opening;
  control_t control;
  /* verilator lint_on UNUSEDSIGNAL */
  ctx_t     ctx, ctx_d;
  chunk_t   piece;
  bytes_t   unfilled;

  logic [UntaggedBytes-1:0][7:0] head;

  parser_engine #(
    .ctx_t(ctx_t), .command_t(opening_t), .want_t(bytes_t), .HeadBytes(UntaggedBytes)
  ) u_engine (
    .clk_i, .rst_i,
    .delivery_valid_i, .delivery_ready_o, .delivery_i, .chunk_valid_i, .chunk_ready_o, .chunk_i,
    .command_valid_i(opening_valid_i), .command_ready_o(opening_ready_o),
    .command_conn_i(opening_i.conn), .command_i(opening_i), .command_done_o(opened_o),
    .room_i, .receipt_valid_o, .receipt_o,
    .valid_o(valid), .conn_o(conn), .chore_o(chore), .command_o(opening),
    .ctx_o(ctx), .ctx_i(ctx_d), .busy_i(busy), .done_o(done),
    .live_i(ctx.live), .parsing_o(parsing), .reading_i(ctx.at.phase == READ), .go_i(go),
    .want_i(ctx.at.left), .reads_o(reads), .piece_o(piece), .fills_o(fills), .unfilled_o(unfilled),
    .fed_o(fed), .head_o(head), .head_whole_o(head_whole),
    .opens_i(opens), .refuses_i(refuses), .waits_i(ctx.at.phase == CHECK), .stuck_i(lacks_slot),
    .entry_ask_o, .entry_reply_i, .begins_i(begins), .spends_i(ends_send),
    .midway_i(ctx.send.has_tag), .cleared_o(cleared), .barred_o(barred),
    .idle_o(engine_idle)
  );

  // A header that is all there is copied as its first word passes. Any other is snooped word by word.
  logic        in_header, at_start, at_once, copied_q, merging;
  logic [63:0] kept, snooped;
  field_e      snooped_field_q;

  assign control        = control_t'(as_tagged(ctx.header) >> $bits(tagged_t) - $bits(control_t));
  assign in_header      = ctx.at.field inside {WORD_0, WORD_1, WORD_2};
  assign at_start       = ctx.at.phase == READ && ctx.at.field == WORD_0 && ctx.at.left[3];
  assign at_once        = at_start && head_whole;
  assign summed_start_o = ctx.at.field_end - lane_t'(ctx.at.left);

  // An arrival that has begun holds up all behind it, so it waits for nothing but its own bytes.
  logic in_run_q;

  assign go = summed_ready_i && (in_run_q ? payload_room_i : room_i);

  parser_snoop u_snoop (
    .clk_i, .wanted_i(in_header && !at_once && !copied_q), .reads_i(reads),
    .head_i(head[WordBytes-1:0]), .at_i(summed_start_o[2:0]),
    .valid_o(merging), .kept_o(kept), .bytes_o(snooped)
  );

  bytes_t          payload_bytes;
  transfer_bytes_t reach;
  logic            has_body, plain;
  cause_e          cause;

  iwarp_header_check u_check (
    .clk_i, .valid_i(valid && in_header), .conn_i(conn), .header_i(ctx.header), .msn_i(ctx.msn),
    .send_i(ctx.send), .read_i(ctx.read),
    .payload_bytes_o(payload_bytes), .reach_o(reach), .has_body_o(has_body), .plain_o(plain),
    .cause_o(cause)
  );

  // The slot or the Read is asked for as soon as the first word shows the need. A chore asks once
  // for each FPDU, and waits for the answer. has_body is its own from its second cycle on.
  logic aged_q, asking_q, denied_q, retries, may_ask, lacks_read, peeks;
  logic is_runt, admits, may_hurry, hurries, fails, closes, ended_q;

  assign opens      = is_chore(chore, DO_COMMAND);
  assign lacks_slot = has_body && !ctx.send.has_tag;
  assign lacks_read = is_read_response(control) && !ctx.read.has_tag;
  assign retries    = valid && is_chore(chore, DO_RETRY) && ctx.live;
  assign may_ask = (parsing || retries) && ctx.sorted && aged_q && !asking_q && !denied_q &&
      !copied_q && room_i;
  assign begins        = parsing && ctx.sorted && is_send(control);
  assign claim_valid_o = may_ask && lacks_slot && cleared;
  assign claim_conn_o  = conn;
  assign peeks         = may_ask && lacks_read;
  assign refuses =
      parsing && ctx.at.phase == CHECK && !merging && (barred || (denied_q && has_body));
  assign may_hurry = copied_q && ctx.at.field == WORD_2 && plain && cleared && receive_room_i &&
      (!has_body || spare_i.valid);
  assign is_runt = int'(control.ulpdu_length) < header_bytes(control) - LengthBytes;
  assign admits  = parsing && ctx.at.phase == ADMIT && receive_room_i;
  assign hurries = may_hurry && go;
  assign fails   = parsing && ctx.at.phase == FAIL && room_i;
  assign closes  = fails || (valid && done && is_chore(chore, DO_CLOSE));

  // A chore that ends inside a header may learn a cycle late that it has nothing more to ask.
  logic unsettled, settled_q;

  assign unsettled = !aged_q ||
      ((parsing || retries) && !denied_q && !barred && (lacks_slot || lacks_read));
  assign busy = merging || ended_q || asking_q || (ctx.sorted && ctx.live && !settled_q);

  // Each field's end follows from the header, so that no adder comes after the choice of a field.
  lane_t header_end, payload_end, next_dword;

  assign header_end  = lane_t'(header_bytes(control));
  assign payload_end = lane_t'(control.ulpdu_length) + lane_t'(LengthBytes);
  assign next_dword  = {ctx.at.field_end[$bits(lane_t)-1:2] + 1'b1, 2'b00};

  function automatic place_t enter(field_e field, bytes_t bytes, lane_t field_end);
    return '{phase: READ, field: field, fresh: 1'b1, left: bytes, field_end: field_end};
  endfunction

  function automatic place_t enter_fpdu();
    return enter(WORD_0, bytes_t'(WordBytes), lane_t'(WordBytes));
  endfunction

  function automatic place_t after_field();
    place_t     to = ctx.at;
    logic [1:0] pad = -ctx.at.field_end[1:0];
    unique case (ctx.at.field)
      WORD_0: to.phase = SORT;
      WORD_1: begin
        if (control.t) to.phase = CHECK;
        else to = enter(WORD_2, bytes_t'(header_end) & bytes_t'(2 * WordBytes - 1), header_end);
      end
      WORD_2: to.phase = CHECK;
      PAYLOAD, PAD: begin
        if (pad != '0) to = enter(PAD, bytes_t'(pad), next_dword);
        else to = enter(CRC, bytes_t'(DigestBytes), next_dword);
      end
      default: begin
        if (ctx.cause != CAUSE_NONE) to.phase = FAIL;
        else to = enter_fpdu();
      end
    endcase
    return to;
  endfunction

  // An FPDU's end is acted on a cycle later, which keeps `fills` out of most of the context.
  assign ends_send = ended_q && control.l && is_send(control);
  assign ends_read = ended_q && control.l && is_read_response(control);

  // After a Send with Invalidate, a response to that Read finds no STag.
  /* verilator lint_off UNUSEDSIGNAL */
  untagged_t send_header;
  /* verilator lint_on UNUSEDSIGNAL */
  logic      revokes;
  tag_t      revoked;

  assign send_header = as_untagged(ctx.header);
  assign revokes     = ends_send && invalidates(control);
  assign revoked     = tag_in(send_header.invalidate_stag);

  always_comb begin
    ctx_d = ctx;

    if (parsing) begin
      unique case (ctx.at.phase)
        SORT: begin
          if (!merging && is_runt) begin
            ctx_d.at.phase = FAIL;
            ctx_d.cause    = CAUSE_RUNT;
          end else if (!merging) begin
            ctx_d.at = copied_q && is_send(control)
                ? enter(WORD_2, bytes_t'(UntaggedBytes - WordBytes), lane_t'(UntaggedBytes))
                : enter(WORD_1, bytes_t'(WordBytes), lane_t'(2 * WordBytes));
            ctx_d.sorted = 1'b1;
          end
        end
        CHECK: begin
          if (!merging && !asking_q && !unsettled && !lacks_slot && (cleared || !is_send(control)))
            ctx_d.at.phase = WEIGH;
        end
        WEIGH: ctx_d.at.phase = ADMIT;
        ADMIT: begin
          if (admits) begin
            ctx_d.sorted = 1'b0;
            ctx_d.cause  = cause;
            if (is_send(control)) ctx_d.send.offset = reach;
            if (is_read_response(control)) ctx_d.read.offset = reach;
            if (cause != CAUSE_NONE && !ctx.crc) ctx_d.at.phase = FAIL;
            else if (payload_bytes != '0) ctx_d.at = enter(PAYLOAD, payload_bytes, payload_end);
            else ctx_d.at = enter(CRC, bytes_t'(DigestBytes), next_dword);
          end
        end
        default: ;
      endcase
    end

    for (int i = 0; i < TerminateBytes / WordBytes; i++) begin
      if (merging && int'(snooped_field_q) == i) begin
        ctx_d.header[WordBytes*i+:WordBytes] = ctx.header[WordBytes*i+:WordBytes] & kept | snooped;
      end
    end

    // Whether these are the header's bytes is known late. If not, they are overwritten.
    if (at_start) ctx_d.header[UntaggedBytes-1:0] = head;

    // A plain Send is admitted as the rest of its header passes.
    if (hurries) begin
      ctx_d.sorted       = 1'b0;
      ctx_d.send.offset  = reach;
      ctx_d.send.has_tag = has_body;
      ctx_d.send.tag     = spare_i.tag;
    end

    if (grant_valid_i) begin
      ctx_d.send.has_tag = grant_i.granted;
      ctx_d.send.tag     = grant_i.tag;
      ctx_d.send.limit   = transfer_bytes_t'(grant_i.capacity);
    end
    if (oldest_valid_i) ctx_d.read = oldest_i;
    if (ends_send) ctx_d.msn = ctx.msn + 1'b1;
    if (ends_send || closes) {ctx_d.send.has_tag, ctx_d.send.offset} = '0;
    if (ends_read || closes) {ctx_d.read.has_tag, ctx_d.read.offset} = '0;
    if (revokes && revoked == ctx.read.tag) ctx_d.read.has_tag = 1'b0;
    if (closes) {ctx_d.live, ctx_d.sorted} = '0;

    // Doing this twice does no harm, so it need not wait for `done`, which is late.
    if (valid && opens) begin
      ctx_d.at    = enter_fpdu();
      ctx_d.live  = 1'b1;
      ctx_d.crc   = opening.crc;
      ctx_d.cause = CAUSE_NONE;
      ctx_d.msn   = opening.spoke ? 2 : 1;
    end

    // `reads` and `fills` are the latest of all, so they make the last choice.
    if (reads && fills) begin
      ctx_d.at = may_hurry ? enter(PAYLOAD, payload_bytes, payload_end) : after_field();
    end else if (reads) begin
      {ctx_d.at.left, ctx_d.at.fresh} = {unfilled, ctx.at.fresh && !piece.last};
    end
  end

  assign piece_o =
      '{last: piece.last || fills, lane: piece.lane, count: piece.count, data: piece.data};
  assign payload_valid_o = reads && ctx.at.field == PAYLOAD && ctx.cause == CAUSE_NONE;
  assign summed_valid_o  = reads && ctx.crc;
  assign summed_label_o = '{
    conn: conn, starts_fpdu: ctx.at.fresh && ctx.at.field == WORD_0,
    starts_crc: ctx.at.fresh && ctx.at.field == CRC, ends_fpdu: fills && ctx.at.field == CRC
  };
  assign idle_o = engine_idle && !finding_valid_o && !reads_op_valid_o;

  always_ff @(posedge clk_i) begin
    finding_valid_o <=
        (payload_valid_o && !in_run_q) || ended_q || closes || (valid && done && opens);
    reads_op_valid_o <= peeks || ends_read || revokes || closes || (valid && done && opens);
    ended_q          <= reads && fills && ctx.at.field == CRC && ctx.cause == CAUSE_NONE;
    copied_q         <= !done && (reads ? at_once : copied_q);
    spare_use_o      <= '{expects: fed && !done, conn: conn, takes: hurries && has_body};
    if (payload_valid_o) in_run_q <= !piece_o.last;

    if (valid) begin
      automatic logic cuts = is_chore(chore, DO_CLOSE) || ctx.at.phase == FAIL;
      automatic logic is_read = control.t && !cuts;
      /* verilator lint_off UNUSEDSIGNAL */
      automatic inflow_t inflow = is_read ? ctx.read : ctx.send;
      /* verilator lint_on UNUSEDSIGNAL */

      snooped_field_q <= ctx.at.field;
      aged_q          <= !done;
      settled_q       <= !done && ctx.sorted && !unsettled;
      asking_q <= claim_valid_o || peeks || (asking_q && !grant_valid_i && !oldest_valid_i);
      denied_q <= !done && (denied_q || (grant_valid_i && !grant_i.granted) ||
                            (oldest_valid_i && !oldest_i.has_tag));
      reads_op_o <= '{
        conn: conn, tag: revoked, ord: opening.ord,
        kind: opens ? READS_OPEN : cuts ? READS_CLOSE : !ended_q ? READS_PEEK :
            control.t ? READS_RETIRE : READS_REVOKE
      };
      finding_o <= '{
        opens:   opens,
        checked: ctx.crc && (ended_q || (fails && ctx.at.field == CRC)),
        cause:   fails ? ctx.cause : CAUSE_NONE,
        header:  ctx.header,
        arrives: !opens && (cuts ? ctx.send.has_tag : !ended_q || ends_send || ends_read),
        arrival: '{
          conn: conn, is_read: is_read, has_tag: inflow.has_tag, tag: inflow.tag,
          offset: inflow.offset - transfer_bytes_t'(ctx.at.left),
          empty: cuts || ended_q, ends: cuts || ended_q, broken: cuts,
          length: message_bytes_t'(ctx.send.offset)
        }
      };
    end

    if (rst_i) begin
      {finding_valid_o, reads_op_valid_o, ended_q, in_run_q, aged_q, asking_q, denied_q} <= '0;
      {copied_q, settled_q, spare_use_o.expects, spare_use_o.takes} <= '0;
    end
  end

`ifndef SYNTHESIS
  copied_header_passes_whole: assert property (@(posedge clk_i) disable iff (rst_i)
    hurries |-> reads && fills);
  no_question_outlives_its_chore: assert property (@(posedge clk_i) disable iff (rst_i)
    claim_valid_o || peeks |-> !done);
`endif
endmodule
