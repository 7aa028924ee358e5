// What every parser of TCP's deliveries needs. It shows the parser one chore at a time with its
// connection's context, as context_engine does, cuts the bytes where the parser wants, and writes
// the receipts. It drops the bytes of dead and refused connections, and retries the refused ones.
// It also gets each command its queue entry, and pauses a connection when the target asks for that.
module parser_engine
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import framing_pkg::*;
#(
  parameter type ctx_t     = logic [31:0],
  parameter type command_t = logic [7:0],
  parameter type want_t    = logic [15:0],
  parameter int  HeadBytes = 8
) (
  input  logic      clk_i,
  input  logic      rst_i,

  input  logic      delivery_valid_i,
  output logic      delivery_ready_o,
  input  delivery_t delivery_i,
  input  logic      chunk_valid_i,
  output logic      chunk_ready_o,
  input  chunk_t    chunk_i,

  input  logic      command_valid_i,
  output logic      command_ready_o,
  input  conn_t     command_conn_i,
  input  command_t  command_i,
  output logic      command_done_o,

  input  logic      room_i,  // No chore ends without it.
  output logic      receipt_valid_o,
  output receipt_t  receipt_o,

  output logic      valid_o,
  output conn_t     conn_o,
  output chore_e    chore_o,
  output command_t  command_o,
  output ctx_t      ctx_o,
  input  ctx_t      ctx_i,
  input  logic      busy_i,     // The chore must not end yet.
  output logic      done_o,

  input  logic      live_i,
  output logic      parsing_o,  // The chore is a delivery whose bytes count.
  input  logic      reading_i,  // The parser can do nothing more without bytes.
  input  logic      go_i,       // It can take some now.
  input  want_t     want_i,     // These four are parser_cutter's.
  output chunk_t    piece_o,
  output logic      fills_o,
  output want_t     unfilled_o,
  output logic      reads_o,    // The parser takes the piece.
  output logic      fed_o,      // It is parsing, and there are bytes.

  output logic [HeadBytes-1:0][7:0] head_o,
  output logic                      head_whole_o,  // They are the next bytes of this delivery.

  input  logic      opens_i,    // The chore is a command that starts a new stream.
  input  logic      refuses_i,  // While parsing: take nothing more for now.
  input  logic      waits_i,    // At the end of a retry: it stands where it refused,
  input  logic      stuck_i,    // and would refuse again.

  output entry_ask_t   entry_ask_o,
  input  entry_reply_t entry_reply_i,
  input  logic      begins_i,   // While parsing: it is at a command, which needs an entry.
  input  logic      spends_i,   // That command needs it no more.
  input  logic      midway_i,   // It holds a slot, which a pause would leave unfilled.
  output logic      cleared_o,  // The command has its entry, or the retry may go on.
  output logic      barred_o,   // It does not, and will not in this chore.

  output logic      idle_o
);
  typedef struct packed {
    logic refusing;
    logic paused;
    logic has_entry;
    logic queued;  // For a retry. Outlives the connection.
    ctx_t parser;
  } entry_t;

  typedef struct packed {
    chore_e   chore;
    logic     empty;
    logic     fin;
    logic     resume;
    command_t command;
  } op_t;

  // Choosing the next chore. Refused connections are retried one at a time, now and then.
  logic                         in_ready, engine_idle, refused_valid, retry_due, retried, joins_q;
  conn_t                        refused_conn;
  op_t                          op;
  entry_t                       entry, entry_d;
  logic [6:0]                   retry_timer_q;
  logic [$clog2(Connections):0] refused_level;

  assign retry_due        = refused_valid && retry_timer_q[6];
  assign retried          = retry_due && in_ready && !command_valid_i;
  assign command_ready_o  = in_ready;
  assign delivery_ready_o = in_ready && !command_valid_i && !retry_due;

  context_engine #(.ctx_t(entry_t), .op_t(op_t), .Depth(Connections), .Brisk(1'b0)) u_contexts (
    .clk_i, .rst_i,
    .in_valid_i(command_valid_i || retry_due || delivery_valid_i), .in_ready_o(in_ready),
    .in_id_i(command_valid_i ? command_conn_i : retry_due ? refused_conn : delivery_i.conn),
    .in_op_i('{
      chore: command_valid_i ? DO_COMMAND : retry_due ? DO_RETRY :
             delivery_i.closed ? DO_CLOSE : DO_DELIVERY,
      empty: delivery_i.empty, fin: delivery_i.fin, resume: delivery_i.resume, command: command_i
    }),
    .valid_o, .id_o(conn_o), .op_o(op), .ctx_o(entry), .ctx_i(entry_d), .done_i(done_o),
    .idle_o(engine_idle)
  );

  stream_fifo #(.data_t(conn_t), .Depth(Connections), .NeverFull(1)) u_refused (
    .clk_i, .rst_i,
    .in_valid_i(joins_q), .in_ready_o(), .in_data_i(receipt_o.conn),
    .out_valid_o(refused_valid), .out_ready_i(retried), .out_data_o(refused_conn),
    .level_o(refused_level)
  );

  // The bytes.
  logic piece_valid, take, drained_q, refused_q, delivers, retries, discarding, ends, stays;

  assign delivers   = is_chore(op.chore, DO_DELIVERY);
  assign retries    = is_chore(op.chore, DO_RETRY);
  assign discarding = !live_i || (entry.refusing && (refused_q || !op.resume));
  assign take = valid_o && delivers && !op.empty && !drained_q &&
      (discarding || (reading_i && go_i));

  // Once a delivery is being discarded it stays so, and its chunks go whole.
  logic  flushing_q, head_whole;
  want_t want;

  assign want = want_i | want_t'(flushing_q) << $bits(want_t) - 1;

  parser_cutter #(.WantBits($bits(want_t)), .HeadBytes(HeadBytes)) u_cutter (
    .clk_i, .rst_i,
    .in_valid_i(chunk_valid_i), .in_ready_o(chunk_ready_o), .in_data_i(chunk_i),
    .want_i(want), .valid_o(piece_valid), .take_i(take), .piece_o, .fills_o, .unfilled_o,
    .head_o, .head_whole_o(head_whole)
  );

  // A retry asks once, before the parser looks at its own reasons.
  logic asking_q, reopens_q, wants, unasked, granted, pauses;

  assign wants     = retries ? valid_o && live_i && !reopens_q : begins_i && !entry.has_entry;
  assign unasked   = entry_reply_i.plenty && !asking_q && !barred_o;
  assign granted   = (wants && unasked) || (entry_reply_i.valid && entry_reply_i.granted);
  assign pauses    = entry_reply_i.valid && entry_reply_i.pause && delivers;
  assign cleared_o = retries ? reopens_q : entry.has_entry || unasked;

  assign entry_ask_o = '{valid: asking_q, kind: retries ? ASK_REOPEN : ASK_STREAM, conn: conn_o};

  always_ff @(posedge clk_i) begin
    asking_q  <= asking_q ? !entry_reply_i.valid : wants && !unasked && !barred_o && !done_o;
    reopens_q <= !done_o && (reopens_q || granted);
    barred_o  <= !done_o && (barred_o || (entry_reply_i.valid && !entry_reply_i.granted));
    if (rst_i) {asking_q, reopens_q, barred_o} <= '0;
  end

  assign chore_o   = op.chore;
  assign command_o = op.command;
  assign ctx_o     = entry.parser;
  assign parsing_o = valid_o && delivers && !discarding;
  assign reads_o   = parsing_o && !op.empty && !drained_q && reading_i && go_i && piece_valid;
  assign fed_o     = parsing_o && piece_valid;

  assign head_whole_o = parsing_o && !op.empty && !drained_q && head_whole;
  assign done_o = room_i && !busy_i && !asking_q &&
      (delivers ? (drained_q || op.empty) && (discarding || reading_i)
                : !retries || !live_i || reopens_q || barred_o);
  assign ends   = valid_o && done_o;
  assign stays  = live_i && (barred_o || (waits_i && stuck_i));
  assign idle_o = engine_idle && refused_level == '0 && !joins_q && !receipt_valid_o;

  always_comb begin
    entry_d        = entry;
    entry_d.parser = ctx_i;
    if (refuses_i || pauses) entry_d.queued = 1'b1;
    if (granted && delivers) entry_d.has_entry = 1'b1;
    if (spends_i) entry_d.has_entry = 1'b0;
    if (entry_reply_i.valid && delivers) entry_d.paused = entry_reply_i.pause;
    if (parsing_o) entry_d.refusing = refuses_i;
    if (valid_o && opens_i) {entry_d.refusing, entry_d.paused, entry_d.has_entry} = '0;
    if (ends && retries && !stays) {entry_d.queued, entry_d.paused} = '0;
  end

  // What was taken, and the receipt. A dead connection's bytes count as taken.
  delivery_bytes_t taken_q;
  lane_count_t     just_taken_q;

  always_ff @(posedge clk_i) begin
    joins_q        <= ((refuses_i || pauses) && !entry.queued) || (ends && retries && stays);
    command_done_o <= ends && is_chore(op.chore, DO_COMMAND);
    receipt_valid_o <= ends && (is_chore(op.chore, DO_CLOSE) ||
        (retries ? live_i && !stays && (waits_i || entry.paused)
                 : delivers && (!entry.refusing || refused_q)));
    if (retried) retry_timer_q <= '0;
    else if (!retry_timer_q[6]) retry_timer_q <= retry_timer_q + 1'b1;

    if (valid_o) begin
      just_taken_q <= take && piece_valid && !(discarding && entry.refusing) ? piece_o.count : '0;
      taken_q      <= done_o ? '0 : taken_q + delivery_bytes_t'(just_taken_q);
      drained_q    <= !done_o && (drained_q || (take && piece_valid && piece_o.last));
      flushing_q   <= !done_o && discarding;
      refused_q    <= !done_o && (refused_q || refuses_i);
      receipt_o <= '{
        conn:    conn_o,
        bytes:   taken_q + delivery_bytes_t'(just_taken_q),
        fin:     delivers && op.fin && !refused_q,
        refused: refused_q,
        reopen:  retries,
        pause:   delivers && entry.paused && live_i && !midway_i,
        closed:  is_chore(op.chore, DO_CLOSE)
      };
    end

    if (rst_i) begin
      {drained_q, flushing_q, refused_q, taken_q, just_taken_q, retry_timer_q} <= '0;
      {joins_q, receipt_valid_o} <= '0;
    end
  end
endmodule
