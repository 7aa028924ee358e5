// Finds the records in each connection's stream, and writes them into the store. At a header it
// reserves the whole record's pages, or refuses the rest of the stream until it can.
module tls_collector
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import framing_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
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
  input  conn_t        command_conn_i,
  input  logic         command_opens_i,  // Or else half a deadline has passed,
  input  logic         command_spares_i, // but not by the host's fault.

  output logic         sets_deadline_o,  // Of news_o.conn.
  output logic         arms_o,

  output entry_ask_t   ask_o,
  output page_count_t  wanted_o,  // From the second cycle of an ask.
  input  entry_reply_t reply_i,
  output logic         reserves_o,  // The pages wanted.

  input  record_page_t blank_i,  // There is always one for a record that has its reservation.
  output logic         takes_o,
  output logic         links_o,  // With takes_o: the blank page follows this one.
  output record_page_t link_from_o,

  input  logic         room_i,  // For four more receipts, and as much news.
  output logic         receipt_valid_o,
  output receipt_t     receipt_o,
  output logic         news_valid_o,  // Four cycles before the last of its rows, at most.
  output news_t        news_o,

  output logic         write_valid_o,
  output record_row_t  write_row_o,
  output lane_mask_t   write_mask_o,
  output beat_t        write_data_o,

  output logic         idle_o
);
  typedef logic [$clog2(RecordPageBytes)+1:0] want_t;

  localparam want_t Page = want_t'(RecordPageBytes), Tag = want_t'(TagBytes);
  localparam int FirstPageBytes = RecordPageBytes - BeatBytes;

  // One-hot. In the first three it takes bytes.
  typedef struct packed {
    logic header;
    logic text;
    logic tag;
    logic check;
    logic admit;
  } phase_t;

  localparam phase_t Header = '{header: 1'b1, default: '0}, Text = '{text: 1'b1, default: '0};
  localparam phase_t InTag = '{tag: 1'b1, default: '0}, Check = '{check: 1'b1, default: '0};
  localparam phase_t Admit = '{admit: 1'b1, default: '0};

  typedef struct packed {
    logic                        live;
    logic                        late;  // Half of the record's deadline has passed.
    phase_t                      phase;
    logic [HeaderBytes-1:0]      next_byte;  // One-hot.
    logic [HeaderBytes-1:0][7:0] header;
    want_t                       left;       // Of a header's byte, a page's text or the tag.
    want_t                       stop;       // Where those end, in their page.
    want_t                       last_stop;  // Of the text, in its last page.
    page_count_t                 untaken;
    record_page_t                page;
    pages_t                      pages;
  } ctx_t;

  logic           valid, done, parsing, reads, fills, cleared, barred, pack_ready, engine_idle;
  logic           opens, is_open, admitting, refuses, admits, fails, expires, closes, turns, stores;
  logic           faulty_q, spares, overdue, defers;
  conn_t          conn;
  chore_e         chore;
  ctx_t           ctx, ctx_d;
  chunk_t         piece;
  want_t          unfilled;
  /* verilator lint_off UNUSEDSIGNAL */
  logic [1:0][7:0] head;
  /* verilator lint_on UNUSEDSIGNAL */

  parser_engine #(.ctx_t(ctx_t), .command_t(logic [1:0]), .want_t(want_t), .HeadBytes(2)) u_engine (
    .clk_i, .rst_i,
    .delivery_valid_i, .delivery_ready_o, .delivery_i, .chunk_valid_i, .chunk_ready_o, .chunk_i,
    .command_valid_i, .command_ready_o, .command_conn_i,
    .command_i({command_opens_i, command_spares_i}),
    .command_done_o(), .room_i, .receipt_valid_o, .receipt_o,
    .valid_o(valid), .conn_o(conn), .chore_o(chore), .command_o({is_open, spares}),
    .ctx_o(ctx), .ctx_i(ctx_d), .busy_i(1'b0), .done_o(done),
    .live_i(ctx.live), .parsing_o(parsing), .reading_i(!ctx.phase.check && !ctx.phase.admit),
    .go_i(room_i && pack_ready),
    .want_i(ctx.left), .reads_o(reads), .piece_o(piece), .fills_o(fills), .unfilled_o(unfilled),
    .fed_o(), .head_o(head), .head_whole_o(),
    .opens_i(opens), .refuses_i(refuses), .waits_i(ctx.phase.check), .stuck_i(1'b0),
    .entry_ask_o(ask_o), .entry_reply_i(reply_i), .begins_i(admitting && !faulty_q),
    .spends_i(admits), .midway_i(1'b0), .cleared_o(cleared), .barred_o(barred),
    .idle_o(engine_idle)
  );

  record_header_t header;
  logic           too_long_q;
  want_t          last_stop_q;

  assign header = ctx.header;

  always_ff @(posedge clk_i) begin
    if (valid) begin
      automatic logic is_record = header.opaque_type == ApplicationData &&
          header.legacy_record_version == LegacyRecordVersion && int'(header.length) > TagBytes;
      automatic logic too_long = int'(header.length) > MaxTextBytes + TagBytes;
      automatic logic [14:0] last = 15'(header.length) + 15'(BeatBytes - TagBytes - 1);
      faulty_q    <= !is_record || too_long;
      too_long_q  <= is_record && too_long;
      last_stop_q <= want_t'(int'(last) % RecordPageBytes) + 1'b1;
      // A connection that was only paused may go on with the pages that it has.
      if (ctx.phase.check) wanted_o <= page_count_t'(int'(last) / RecordPageBytes) + 1'b1;
      else if (!ctx.phase.admit) wanted_o <= '0;
    end
  end

  assign admitting = valid && ctx.phase.admit;
  assign refuses   = admitting && barred;
  assign admits    = admitting && cleared && !faulty_q;
  assign fails     = admitting && faulty_q && ctx.live;
  assign opens     = is_chore(chore, DO_COMMAND) && is_open;
  assign overdue   = valid && done && is_chore(chore, DO_COMMAND) && !is_open;
  assign defers    = overdue && (ctx.phase.text || ctx.phase.tag) && ctx.live && (spares || !ctx.late);
  assign expires   = overdue && (ctx.phase.text || ctx.phase.tag) && ctx.live && !spares && ctx.late;
  assign closes    = valid && done && is_chore(chore, DO_CLOSE);
  assign turns     = reads && fills && ctx.phase.text && ctx.untaken != '0;
  assign stores    = reads && fills && ctx.phase.tag;

  assign reserves_o = admits;

  function automatic ctx_t enter_record(ctx_t from);
    ctx_t to = from;
    {to.phase, to.next_byte, to.left} = {Header, HeaderBytes'(1) << HeaderBytes - 1, want_t'(1)};
    {to.pages.taken, to.pages.reserved} = '0;
    return to;
  endfunction

  function automatic ctx_t after_field(ctx_t from);
    ctx_t to = from;
    if (from.phase.header) begin
      to.next_byte = from.next_byte >> 1;
      if (from.next_byte[0]) to.phase = Check;
    end else if (from.phase.tag) begin
      to = enter_record(from);
    end else if (from.untaken == '0) begin
      {to.phase, to.left, to.stop, to.page} = {InTag, Tag, Tag, from.pages.first};
    end else begin
      to.stop        = from.untaken == 1 ? from.last_stop : Page;
      to.left        = to.stop;
      to.page        = blank_i;
      to.untaken     = from.untaken - 1'b1;
      to.pages.taken = from.pages.taken + 1'b1;
    end
    return to;
  endfunction

  always_comb begin
    ctx_d = ctx;

    // Whether this is the header's byte is known late. If not, it is overwritten.
    for (int i = 0; i < HeaderBytes; i++) if (ctx.next_byte[i]) ctx_d.header[i] = head[0];

    if (ctx.phase.check && parsing) ctx_d.phase = Admit;
    if (refuses || fails) ctx_d.phase = Check;
    if (overdue) ctx_d.late = !spares;
    if (admits) begin
      ctx_d.late      = 1'b0;
      ctx_d.phase     = Text;
      ctx_d.stop      = wanted_o == 1 ? last_stop_q : Page;
      ctx_d.left      = wanted_o == 1 ? last_stop_q - want_t'(BeatBytes) : want_t'(FirstPageBytes);
      ctx_d.last_stop = last_stop_q;
      ctx_d.untaken   = wanted_o - 1'b1;
      ctx_d.page      = blank_i;
      ctx_d.pages     = '{first: blank_i, taken: 1, reserved: wanted_o};
    end
    if (fails || expires || closes) {ctx_d.live, ctx_d.pages.taken, ctx_d.pages.reserved} = '0;
    if (valid && opens) begin
      ctx_d      = enter_record(ctx_d);
      ctx_d.live = 1'b1;
    end

    // `reads` is the latest of all, so it makes the last choice.
    if (reads) begin
      /* verilator lint_off UNUSEDSIGNAL */
      automatic ctx_t read = ctx;
      /* verilator lint_on UNUSEDSIGNAL */

      read.left = unfilled;
      if (fills) read = after_field(ctx);
      {ctx_d.phase, ctx_d.next_byte, ctx_d.left} = {read.phase, read.next_byte, read.left};
      {ctx_d.stop, ctx_d.untaken}                = {read.stop, read.untaken};
      {ctx_d.page, ctx_d.pages}                  = {read.page, read.pages};
    end
  end

  always_ff @(posedge clk_i) begin
    sets_deadline_o <= admits || stores || overdue || closes;
    arms_o          <= admits || defers;

    takes_o      <= admits || turns;
    links_o      <= turns;
    news_valid_o <= stores || fails || expires || closes || (valid && done && opens);
    if (valid) begin
      link_from_o <= ctx.page;
      news_o <= '{
        kind: opens ? NEWS_OPENED : is_chore(chore, DO_CLOSE) ? NEWS_CLOSED :
              is_chore(chore, DO_DELIVERY) && ctx.phase.tag ? NEWS_STORED : NEWS_FAILED,
        cause: is_chore(chore, DO_COMMAND) ? CAUSE_UNFINISHED :
               too_long_q ? CAUSE_TOO_LONG : CAUSE_BAD_HEADER,
        conn: conn, pause: 1'b0, pages: ctx.pages,
        bytes: text_bytes_t'(header.length) - text_bytes_t'(TagBytes)
      };
    end
    if (rst_i) {sets_deadline_o, takes_o, links_o, news_valid_o} <= '0;
  end

  // A run of pieces stays within a page.
  /* verilator lint_off UNUSEDSIGNAL */
  want_t       position;
  /* verilator lint_on UNUSEDSIGNAL */
  chunk_t      run;
  record_row_t row;
  logic        row_valid, row_first, packer_idle;
  lane_mask_t  row_mask;
  beat_t       row_data;

  assign position = ctx.stop - ctx.left;
  assign run      = '{last: piece.last || fills, lane: piece.lane, count: piece.count, data: piece.data};

  byte_packer #(.meta_t(record_row_t)) u_packer (
    .clk_i, .rst_i,
    .in_valid_i(reads && !ctx.phase.header), .in_ready_o(pack_ready), .in_chunk_i(run),
    .in_start_i(lane_t'(position)),
    .in_meta_i('{page: ctx.page, row: $bits(row.row)'(position >> $bits(lane_t))}),
    .out_valid_o(row_valid), .out_first_o(row_first), .out_last_o(), .out_mask_o(row_mask),
    .out_data_o(row_data), .out_meta_o(row), .idle_o(packer_idle)
  );

  always_ff @(posedge clk_i) begin
    write_valid_o <= row_valid && !rst_i;
    if (row_valid) begin
      write_row_o <= row_first ? row : '{page: write_row_o.page, row: write_row_o.row + 1'b1};
      {write_mask_o, write_data_o} <= {row_mask, row_data};
    end
  end

  assign idle_o = engine_idle && packer_idle && !news_valid_o && !write_valid_o;

`ifndef SYNTHESIS
  chore_ends_at_rest: assert property (@(posedge clk_i) disable iff (rst_i)
    valid && ctx.phase.admit |-> parsing);
`endif
endmodule
