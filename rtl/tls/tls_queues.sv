// Keeps each connection's stored records in a list, and has one of them opened at a time. A record
// stays until the parser has taken all of it: its bytes are acknowledged, so no host would resend it.
module tls_queues
  import bridge_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
(
  input  logic           clk_i,
  input  logic           rst_i,
  output logic           idle_o,
  output logic           draining_o,  // Some record is being opened or parsed.

  input  logic           news_valid_i,
  output logic           news_ready_o,
  input  news_t          news_i,
  input  record_number_t first_record_i,  // These two are for NEWS_OPENED, until opened_o.
  input  tenant_t        tenant_i,
  output logic           opened_o,

  // These have no ready. A connection has at most one opening and one fault.
  output logic           opening_valid_o,
  output opening_t       opening_o,
  output logic           frees_o,
  output pages_t         freed_o,
  output logic           fault_valid_o,
  output cause_e         cause_o,
  output logic           hold_valid_o,
  output logic           hold_o,
  output conn_t          conn_o,  // For the fault and the hold.
  output tenant_t        tenant_o  // For the hold and the pages.
);
  typedef struct packed {
    logic           live;
    logic           closing;
    logic           busy;     // The head is being opened or parsed.
    logic           taken;    // The parser has all of it.
    logic           refused;  // It has `skip` bytes, and must ask for the rest.
    logic           resume;
    logic           paused;
    tenant_t        tenant;
    free_pages_t    records;
    record_page_t   head;
    record_page_t   tail;
    text_bytes_t    skip;
    record_number_t number;   // The head's.
  } ctx_t;

  typedef struct packed {
    text_bytes_t bytes;
    page_count_t pages;
  } size_t;

  typedef enum logic [1:0] {
    APPLY,
    CHOOSE,
    DROP,
    ISSUE
  } step_e;

  step_e        step_q;
  logic         valid, done, applies, stores, fails, ends_job, drops, issues, closes, engine_idle;
  conn_t        conn;
  /* verilator lint_off UNUSEDSIGNAL */
  news_t        news;
  /* verilator lint_on UNUSEDSIGNAL */
  ctx_t         ctx, ctx_d;
  size_t        size;
  record_page_t next;

  context_engine #(.ctx_t(ctx_t), .op_t(news_t), .Depth(Connections), .Brisk(1'b0)) u_contexts (
    .clk_i, .rst_i,
    .in_valid_i(news_valid_i), .in_ready_o(news_ready_o), .in_id_i(news_i.conn), .in_op_i(news_i),
    .valid_o(valid), .id_o(conn), .op_o(news), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(done),
    .idle_o(engine_idle)
  );

  // Both are by a record's first page.
  ram #(.data_t(size_t), .Depth(RecordPages)) u_sizes (
    .clk_i,
    .write_i(stores), .write_addr_i(news.pages.first), .write_data_i('{news.bytes, news.pages.taken}),
    .read_i(step_q == CHOOSE), .read_addr_i(ctx.head), .read_data_o(size)
  );

  ram #(.data_t(record_page_t), .Depth(RecordPages)) u_nexts (
    .clk_i,
    .write_i(stores && ctx.records != '0), .write_addr_i(ctx.tail), .write_data_i(news.pages.first),
    .read_i(step_q == CHOOSE), .read_addr_i(ctx.head), .read_data_o(next)
  );

  assign applies  = valid && step_q == APPLY;
  assign stores   = applies && news.kind == NEWS_STORED;
  assign fails    = applies && news.kind inside {NEWS_FAILED, NEWS_FORGED};
  assign ends_job = applies && news.kind inside {NEWS_FORGED, NEWS_PARSED, NEWS_REFUSED};
  assign drops    = !ctx.busy && ctx.records != '0 && (ctx.taken || !ctx.live);
  assign issues   = !ctx.busy && ctx.records != '0 && !ctx.refused;
  assign closes   = step_q == CHOOSE && ctx.closing && ctx.records == '0;

  always_comb begin
    ctx_d = ctx;
    if (applies) begin
      unique case (news.kind)
        NEWS_OPENED: ctx_d = '{live: 1'b1, tenant: tenant_i, number: first_record_i, default: '0};
        NEWS_STORED: begin
          if (ctx.records == '0) ctx_d.head = news.pages.first;
          ctx_d.tail    = news.pages.first;
          ctx_d.records = ctx.records + 1'b1;
        end
        NEWS_FAILED: ctx_d.live = 1'b0;
        NEWS_CLOSED: {ctx_d.live, ctx_d.closing} = 2'b01;
        NEWS_FORGED: {ctx_d.live, ctx_d.busy} = '0;
        NEWS_PARSED: {ctx_d.busy, ctx_d.taken, ctx_d.resume, ctx_d.paused} = {3'b010, news.pause};
        NEWS_REFUSED: begin
          {ctx_d.busy, ctx_d.refused, ctx_d.resume} = 3'b011;
          ctx_d.skip = ctx.skip + news.bytes;
        end
        default: {ctx_d.refused, ctx_d.paused} = '0;
      endcase
    end
    if (closes) ctx_d.closing = 1'b0;
    if (step_q == ISSUE) ctx_d.busy = 1'b1;
    if (step_q == DROP) begin
      {ctx_d.taken, ctx_d.skip} = '0;
      ctx_d.head    = next;
      ctx_d.records = ctx.records - 1'b1;
      ctx_d.number  = ctx.number + 1'b1;
    end
  end

  logic [$clog2(Connections):0] jobs_q;

  assign done       = step_q == ISSUE || (step_q == CHOOSE && !drops && !issues);
  assign idle_o     = engine_idle && !frees_o && !opening_valid_o;
  assign draining_o = jobs_q != '0 || !idle_o;

  always_ff @(posedge clk_i) begin
    if (done) step_q <= APPLY;
    else if (step_q == CHOOSE) step_q <= drops ? DROP : ISSUE;
    else if (valid) step_q <= CHOOSE;

    jobs_q          <= jobs_q + $bits(jobs_q)'(step_q == ISSUE) - $bits(jobs_q)'(ends_job);
    opened_o        <= applies && news.kind == NEWS_OPENED;
    opening_valid_o <= step_q == ISSUE || closes;
    fault_valid_o   <= fails && ctx.live;
    hold_valid_o    <= done;
    frees_o         <= step_q == DROP ||
        (applies && news.kind inside {NEWS_FAILED, NEWS_CLOSED} && news.pages.taken != '0);
    if (valid) begin
      {conn_o, tenant_o, cause_o} <= {conn, ctx.tenant, news.cause};
      hold_o  <= ctx.live && (ctx.refused || ctx.paused);
      freed_o <= step_q == DROP ? '{ctx.head, size.pages, size.pages} : news.pages;
      opening_o <= '{
        closed: step_q != ISSUE, resume: ctx.resume, conn: conn, number: ctx.number,
        first: ctx.head, bytes: size.bytes, skip: ctx.skip
      };
    end
    if (rst_i) begin
      step_q <= APPLY;
      {jobs_q, opened_o, opening_valid_o, fault_valid_o, hold_valid_o, frees_o} <= '0;
    end
  end

`ifndef SYNTHESIS
  receipt_is_for_a_record: assert property (@(posedge clk_i) disable iff (rst_i)
    ends_job |-> ctx.busy);
  nothing_is_left_of_the_last_connection: assert property (@(posedge clk_i) disable iff (rst_i)
    applies && news.kind == NEWS_OPENED |-> ctx.records == '0 && !ctx.closing);
`endif
endmodule
