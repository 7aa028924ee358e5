// TLS 1.3's records on their way in: collected, opened, and only then given to NVMe/TCP's parser.
// It also has the registers for their way out, which is tls_sealer, in the framer.
module tls
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import tls_pkg::*;
(
  input  logic      clk_i,
  input  logic      rst_i,
  input  time_us_t  now_us_i,
  input  reg_req_t  reg_req_i,
  output reg_rsp_t  reg_rsp_o,
  output logic      irq_o,
  output logic      idle_o,

  output rekey_t    rekey_o,
  input  sealing_t  sealing_i,

  input  logic        cap_valid_i,
  input  window_cap_t cap_i,

  // parser_mux's connections with TLS, and its NVMe/TCP connections without.
  input  logic      sealed_delivery_valid_i,
  output logic      sealed_delivery_ready_o,
  input  logic      plain_delivery_valid_i,
  output logic      plain_delivery_ready_o,
  input  delivery_t tcp_delivery_i,
  input  logic      sealed_chunk_valid_i,
  output logic      sealed_chunk_ready_o,
  input  logic      plain_chunk_valid_i,
  output logic      plain_chunk_ready_o,
  input  chunk_t    tcp_chunk_i,
  output logic      sealed_receipt_valid_o,
  input  logic      sealed_receipt_ready_i,
  output receipt_t  sealed_receipt_o,
  output logic      plain_receipt_valid_o,
  input  logic      plain_receipt_ready_i,
  output receipt_t  plain_receipt_o,
  output logic      opened_valid_o,
  output conn_t     opened_o,

  output logic      delivery_valid_o,
  input  logic      delivery_ready_i,
  output delivery_t delivery_o,
  output logic      chunk_valid_o,
  input  logic      chunk_ready_i,
  output chunk_t    chunk_o,
  input  logic      receipt_valid_i,
  output logic      receipt_ready_o,
  input  receipt_t  receipt_i
);
  localparam int Depth = 32, Slack = 16;
  localparam int FromCollector = 0, FromParser = 1, FromOpener = 2, FromWear = 3, Sources = 5;
  localparam int WriteCycles = 4;  // From a record's news until all its rows can be read.

  logic               load_valid, load_ready, open_valid, open_ready, fault_valid, control_idle;
  logic [5:0]         key_limit_log2;
  time_us_t           deadline_us;
  conn_t              queue_conn;
  tenant_t            new_tenant, tenant;
  cause_e             cause;
  free_pages_t        free;
  logic [Sources-1:0] source_valid, source_ready;
  news_t              sources[Sources], news;
  logic               news_valid, news_ready, new_receipt_valid;
  receipt_t           new_receipt;

  tls_control u_control (
    .clk_i, .rst_i, .reg_req_i, .reg_rsp_o, .irq_o, .idle_o(control_idle),
    .rekey_o, .rekeyed_i(sealing_i.rekeyed), .load_valid_o(load_valid), .load_ready_i(load_ready),
    .open_valid_o(open_valid), .open_ready_i(open_ready), .opened_i(opened_valid_o),
    .tenant_o(new_tenant),
    .key_limit_log2_o(key_limit_log2), .deadline_us_o(deadline_us),
    .fault_valid_i(fault_valid), .fault_conn_i(queue_conn), .fault_cause_i(cause),
    .sealed_i(sealing_i.used.valid), .free_i(free),
    .parsed_i(news_valid && news_ready && news.kind == NEWS_PARSED),
    .replayed_i(news_valid && news_ready && news.kind == NEWS_REFUSED),
    .refused_i(new_receipt_valid && new_receipt.refused)
  );

  assign opened_o = rekey_o.conn;

  // Into the store.
  logic                   room_q, due_valid, reserves, takes, links, write_valid, draining;
  logic                   collected_valid, written_valid, hold_valid, hold, frees, read;
  logic                   collector_idle, delay_idle, admission_idle, store_idle, timers_idle;
  logic                   sets_deadline, arms, shut;
  conn_t                  due_conn;
  entry_ask_t             ask;
  entry_reply_t           reply;
  page_count_t            wanted;
  record_page_t           blank, link_from, next_page;
  record_row_t            write_row, read_row;
  lane_mask_t             write_mask;
  beat_t                  write_data, read_data;
  news_t                  collected, written;
  pages_t                 freed;
  logic [$clog2(Depth):0] receipt_level, news_level;

  tls_collector u_collector (
    .clk_i, .rst_i,
    .delivery_valid_i(sealed_delivery_valid_i), .delivery_ready_o(sealed_delivery_ready_o),
    .delivery_i(tcp_delivery_i),
    .chunk_valid_i(sealed_chunk_valid_i), .chunk_ready_o(sealed_chunk_ready_o),
    .chunk_i(tcp_chunk_i),
    .command_valid_i(open_valid || due_valid), .command_ready_o(open_ready),
    .command_conn_i(open_valid ? rekey_o.conn : due_conn), .command_opens_i(open_valid),
    .command_spares_i(shut), .sets_deadline_o(sets_deadline), .arms_o(arms),
    .ask_o(ask), .wanted_o(wanted), .reply_i(reply), .reserves_o(reserves),
    .blank_i(blank), .takes_o(takes), .links_o(links), .link_from_o(link_from),
    .room_i(room_q), .receipt_valid_o(new_receipt_valid), .receipt_o(new_receipt),
    .news_valid_o(collected_valid), .news_o(collected),
    .write_valid_o(write_valid), .write_row_o(write_row), .write_mask_o(write_mask),
    .write_data_o(write_data), .idle_o(collector_idle)
  );

  // TCP hears of a closing from NVMe/TCP's parser, once the connection's records are gone.
  stream_fifo #(.data_t(receipt_t), .Depth(Depth), .NeverFull(1)) u_receipts (
    .clk_i, .rst_i,
    .in_valid_i(new_receipt_valid && !new_receipt.closed), .in_ready_o(), .in_data_i(new_receipt),
    .out_valid_o(sealed_receipt_valid_o), .out_ready_i(sealed_receipt_ready_i),
    .out_data_o(sealed_receipt_o), .level_o(receipt_level)
  );

  delay_line #(.data_t(news_t), .Cycles(WriteCycles)) u_writes (
    .clk_i, .rst_i, .in_valid_i(collected_valid), .in_data_i(collected),
    .out_valid_o(written_valid), .out_data_o(written), .idle_o(delay_idle)
  );

  stream_fifo #(.data_t(news_t), .Depth(Depth), .NeverFull(1)) u_collected (
    .clk_i, .rst_i,
    .in_valid_i(written_valid), .in_ready_o(), .in_data_i(written),
    .out_valid_o(source_valid[FromCollector]), .out_ready_i(source_ready[FromCollector]),
    .out_data_o(sources[FromCollector]), .level_o(news_level)
  );

  logic draining_q;

  tls_admission u_admission (
    .clk_i, .rst_i, .idle_o(admission_idle), .ask_i(ask), .wanted_i(wanted), .reply_o(reply),
    .reserves_i(reserves), .free_i(free), .draining_i(draining_q),
    .hold_valid_i(hold_valid), .hold_conn_i(queue_conn), .hold_i(hold), .tenant_i(tenant),
    .frees_i(frees), .freed_i(freed.reserved)
  );

  tls_store u_store (
    .clk_i, .rst_i, .idle_o(store_idle), .free_o(free), .reserves_i(reserves), .reserved_i(wanted),
    .blank_o(blank), .takes_i(takes), .links_i(links), .link_from_i(link_from),
    .frees_i(frees), .freed_i(freed),
    .write_i(write_valid), .write_row_i(write_row), .write_mask_i(write_mask),
    .write_data_i(write_data),
    .read_i(read), .read_row_i(read_row), .read_data_o(read_data), .next_page_o(next_page)
  );

  tls_deadlines u_deadlines (
    .clk_i, .rst_i, .idle_o(timers_idle), .now_us_i, .deadline_us_i(deadline_us),
    .sets_i(sets_deadline), .set_conn_i(collected.conn), .arms_i(arms), .cap_valid_i, .cap_i,
    .pause_valid_i(new_receipt_valid), .pause_conn_i(new_receipt.conn), .pause_i(new_receipt.pause),
    .overdue_valid_o(due_valid), .overdue_ready_i(open_ready && !open_valid),
    .overdue_conn_o(due_conn), .overdue_shut_o(shut)
  );

  // Out of the store.
  logic                         new_opening_valid, opening_valid, opening_ready, queues_idle;
  logic                         opener_idle, junction_idle;
  logic [1:0]                   wear_idle, deliveries_valid, deliveries_ready, chunks_valid;
  logic [1:0]                   chunks_ready;
  opening_t                     new_opening, opening;
  delivery_t                    deliveries[2];
  chunk_t                       chunks[2];
  key_use_t                     uses[2];
  logic [$clog2(Connections):0] opening_level;

  assign uses = '{
    sealing_i.used,
    '{collected_valid && collected.kind == NEWS_STORED, collected.conn, collected.bytes}
  };

  for (genvar i = 0; i < 2; i++) begin : g_wear
    tls_wear u_wear (
      .clk_i, .rst_i, .idle_o(wear_idle[i]), .limit_log2_i(key_limit_log2), .use_i(uses[i]),
      .renews_i(i == 0 ? sealing_i.rekeyed : load_valid && load_ready), .renewed_i(rekey_o.conn),
      .spent_valid_o(source_valid[FromWear+i]), .spent_ready_i(source_ready[FromWear+i]),
      .spent_o(sources[FromWear+i])
    );
  end

  stream_arbiter #(.data_t(news_t), .Inputs(Sources)) u_news (
    .clk_i, .rst_i, .in_valid_i(source_valid), .in_ready_o(source_ready), .in_data_i(sources),
    .out_valid_o(news_valid), .out_ready_i(news_ready), .out_data_o(news)
  );

  tls_queues u_queues (
    .clk_i, .rst_i, .idle_o(queues_idle), .draining_o(draining),
    .news_valid_i(news_valid), .news_ready_o(news_ready), .news_i(news),
    .first_record_i(rekey_o.first), .tenant_i(new_tenant), .opened_o(opened_valid_o),
    .opening_valid_o(new_opening_valid), .opening_o(new_opening), .frees_o(frees), .freed_o(freed),
    .fault_valid_o(fault_valid), .cause_o(cause), .hold_valid_o(hold_valid), .hold_o(hold),
    .conn_o(queue_conn), .tenant_o(tenant)
  );

  stream_fifo #(.data_t(opening_t), .Depth(Connections), .NeverFull(1)) u_openings (
    .clk_i, .rst_i,
    .in_valid_i(new_opening_valid), .in_ready_o(), .in_data_i(new_opening),
    .out_valid_o(opening_valid), .out_ready_i(opening_ready), .out_data_o(opening),
    .level_o(opening_level)
  );

  tls_opener u_opener (
    .clk_i, .rst_i, .idle_o(opener_idle),
    .load_valid_i(load_valid), .load_ready_o(load_ready), .load_conn_i(rekey_o.conn),
    .load_key_i(rekey_o.key),
    .opening_valid_i(opening_valid), .opening_ready_o(opening_ready), .opening_i(opening),
    .read_o(read), .read_row_o(read_row), .read_data_i(read_data), .next_page_i(next_page),
    .delivery_valid_o(deliveries_valid[1]), .delivery_ready_i(deliveries_ready[1]),
    .delivery_o(deliveries[1]),
    .chunk_valid_o(chunks_valid[1]), .chunk_ready_i(chunks_ready[1]), .chunk_o(chunks[1]),
    .forged_valid_o(source_valid[FromOpener]), .forged_ready_i(source_ready[FromOpener]),
    .forged_o(sources[FromOpener])
  );

  // The collector may wait for records to be parsed. So the parser must not take a delivery whose
  // chunks lie behind the collector's.
  logic [3:0] owed_q;

  assign deliveries_valid[0]    = plain_delivery_valid_i && owed_q == '0;
  assign plain_delivery_ready_o = deliveries_ready[0];
  assign deliveries[0]          = tcp_delivery_i;
  assign chunks_valid[0]        = plain_chunk_valid_i;
  assign plain_chunk_ready_o    = chunks_ready[0];
  assign chunks[0]              = tcp_chunk_i;

  tls_junction u_junction (
    .clk_i, .rst_i, .idle_o(junction_idle),
    .marks_i(load_valid), .marked_i(rekey_o.conn), .has_tls_i(rekey_o.keyed),
    .deliveries_valid_i(deliveries_valid), .deliveries_ready_o(deliveries_ready),
    .deliveries_i(deliveries),
    .chunks_valid_i(chunks_valid), .chunks_ready_o(chunks_ready), .chunks_i(chunks),
    .plain_receipt_valid_o, .plain_receipt_ready_i, .plain_receipt_o,
    .news_valid_o(source_valid[FromParser]), .news_ready_i(source_ready[FromParser]),
    .news_o(sources[FromParser]),
    .delivery_valid_o, .delivery_ready_i, .delivery_o, .chunk_valid_o, .chunk_ready_i, .chunk_o,
    .receipt_valid_i, .receipt_ready_o, .receipt_i
  );

  logic owes_q, paid_q;

  always_ff @(posedge clk_i) begin
    room_q     <= int'(receipt_level) < Depth - Slack && int'(news_level) < Depth - Slack;
    draining_q <= draining || !store_idle || !delay_idle || news_level != '0 || news_valid;
    owes_q     <= sealed_delivery_valid_i && sealed_delivery_ready_o && !tcp_delivery_i.empty;
    paid_q     <= sealed_chunk_valid_i && sealed_chunk_ready_o && tcp_chunk_i.last;
    owed_q     <= owed_q + 4'(owes_q) - 4'(paid_q);
    idle_o     <= control_idle && collector_idle && delay_idle && admission_idle && store_idle &&
        timers_idle && queues_idle && opener_idle && junction_idle && wear_idle == '1 &&
        !news_valid && {receipt_level, news_level, opening_level} == '0 && !rst_i;
    if (rst_i) {owes_q, paid_q, owed_q} <= '0;
  end
endmodule
