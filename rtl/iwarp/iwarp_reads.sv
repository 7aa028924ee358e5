// Keeps each connection's RDMA Reads in a list, oldest first. It has them requested as the ORD
// allows, and cancels those of a connection that is closed. A Read takes some 20 cycles in all.
module iwarp_reads
  import bridge_pkg::*;
  import iwarp_pkg::*;
  import rdma_pkg::*;
(
  input  logic      clk_i,
  input  logic      rst_i,

  input  logic      work_valid_i,
  output logic      work_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  work_t     work_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic      op_valid_i,
  output logic      op_ready_o,
  input  reads_op_t op_i,

  output logic      oldest_valid_o,
  output inflow_t   oldest_o,
  output logic      request_valid_o,
  input  logic      request_ready_i,
  output logic      cancelled_valid_o,
  input  logic      cancelled_ready_i,
  output work_t     read_o,  // That is requested or cancelled.

  output logic      idle_o
);
  typedef logic [$clog2(Tags):0] count_t;

  typedef struct packed {
    logic       live;
    logic [7:0] ord;
    logic [7:0] requested;
    count_t     listed;
    tag_t       head;
    tag_t       cursor;  // The first that is not requested.
    tag_t       tail;
  } ctx_t;

  typedef struct packed {
    conn_t           conn;
    transfer_bytes_t length;
    logic [63:0]     address;
    logic [31:0]     key;
  } source_t;

  typedef enum logic [2:0] {
    START,
    DECIDE,
    LOOK,
    HOLD,
    ACT,
    UPDATE,
    FINISH
  } step_e;

  typedef enum logic [2:0] {
    ANSWER,
    RETIRE,
    REVOKE,
    REQUEST,
    CANCEL
  } job_e;

  logic      valid, engine_idle;
  conn_t     conn;
  /* verilator lint_off UNUSEDSIGNAL */
  reads_op_t op;
  /* verilator lint_on UNUSEDSIGNAL */
  ctx_t      ctx, ctx_d;
  step_e     step_q;
  job_e      job_q;

  assign work_ready_o = op_ready_o && !op_valid_i;

  context_engine #(.ctx_t(ctx_t), .op_t(reads_op_t), .Depth(Connections)) u_lists (
    .clk_i, .rst_i,
    .in_valid_i(op_valid_i || work_valid_i), .in_ready_o(op_ready_o),
    .in_id_i(op_valid_i ? op_i.conn : work_i.conn),
    .in_op_i(op_valid_i ? op_i : '{conn: work_i.conn, kind: READS_ADD, tag: work_i.tag, ord: '0}),
    .valid_o(valid), .id_o(conn), .op_o(op), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(step_q == FINISH),
    .idle_o(engine_idle)
  );

  logic    starts, adds, acts, all_requested, revoked, revoked_q, marks_q;
  tag_t    subject, link, link_q, marked_q;
  source_t source, source_q;

  assign starts        = valid && step_q == START;
  assign adds          = starts && op.kind == READS_ADD;
  assign all_requested = ctx.listed == count_t'(ctx.requested);
  assign subject       = job_q == REQUEST ? ctx.cursor : job_q == REVOKE ? op.tag : ctx.head;
  assign acts = step_q == ACT &&
      (job_q == REQUEST ? request_ready_i : job_q != CANCEL || cancelled_ready_i);

  ram #(.data_t(source_t), .Depth(Tags), .Style("ultra")) u_sources (
    .clk_i,
    .write_i(work_valid_i), .write_addr_i(work_i.tag),
    .write_data_i('{work_i.conn, work_i.length, work_i.address, work_i.key}),
    .read_i(step_q == LOOK), .read_addr_i(subject), .read_data_o(source)
  );

  ram #(.data_t(tag_t), .Depth(Tags)) u_links (
    .clk_i,
    .write_i(adds && ctx.listed != '0), .write_addr_i(ctx.tail), .write_data_i(op.tag),
    .read_i(step_q == LOOK), .read_addr_i(subject), .read_data_o(link)
  );

  // A tag's STag is good from its request on. Only the connection that has the tag can revoke it.
  ram #(.data_t(logic), .Depth(Tags), .Style("distributed")) u_revoked (
    .clk_i,
    .write_i(marks_q), .write_addr_i(marked_q), .write_data_i(job_q == REVOKE),
    .read_i(step_q == LOOK), .read_addr_i(subject), .read_data_o(revoked)
  );

  always_comb begin
    ctx_d = ctx;
    if (starts && op.kind == READS_OPEN) {ctx_d.live, ctx_d.ord} = {1'b1, op.ord};
    if (starts && op.kind == READS_CLOSE) {ctx_d.live, ctx_d.requested} = '0;
    if (adds) begin
      if (ctx.listed == '0) ctx_d.head = op.tag;
      if (all_requested) ctx_d.cursor = op.tag;
      ctx_d.tail   = op.tag;
      ctx_d.listed = ctx.listed + 1'b1;
    end
    if (step_q == UPDATE) begin
      if (job_q == REQUEST) {ctx_d.cursor, ctx_d.requested} = {link_q, ctx.requested + 1'b1};
      else {ctx_d.head, ctx_d.listed} = {link_q, ctx.listed - 1'b1};
      if (job_q == RETIRE) ctx_d.requested = ctx.requested - 1'b1;
    end
  end

  always_ff @(posedge clk_i) begin
    marks_q  <= acts && (job_q == REQUEST || (job_q == REVOKE && source_q.conn == conn));
    marked_q <= subject;
    unique case (step_q)
      START: begin
        if (valid) step_q <= op.kind inside {READS_PEEK, READS_RETIRE, READS_REVOKE} ? LOOK : DECIDE;
        job_q <= op.kind == READS_PEEK ? ANSWER : op.kind == READS_REVOKE ? REVOKE : RETIRE;
      end
      DECIDE: begin
        step_q <= all_requested || (ctx.live && ctx.requested == ctx.ord) ? FINISH : LOOK;
        job_q  <= ctx.live ? REQUEST : CANCEL;
      end
      LOOK: step_q <= HOLD;
      HOLD: begin
        step_q    <= ACT;
        source_q  <= source;
        link_q    <= link;
        revoked_q <= revoked;
      end
      ACT:     if (acts) step_q <= job_q inside {ANSWER, REVOKE} ? FINISH : UPDATE;
      UPDATE:  step_q <= DECIDE;
      default: step_q <= START;
    endcase
    if (rst_i) step_q <= START;
  end

  assign oldest_valid_o    = step_q == ACT && job_q == ANSWER;
  assign request_valid_o   = step_q == ACT && job_q == REQUEST;
  assign cancelled_valid_o = step_q == ACT && job_q == CANCEL;
  assign idle_o            = engine_idle;
  assign oldest_o =
      '{has_tag: ctx.requested != '0 && !revoked_q, tag: ctx.head, limit: source_q.length, offset: '0};
  assign read_o = '{
    conn: conn, tag: subject, is_read: 1'b1,
    length: source_q.length, address: source_q.address, key: source_q.key, default: '0
  };
endmodule
