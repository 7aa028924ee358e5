// Reads records from the store and decrypts them, a row a cycle at best. tls_gate has the verdicts.
module tls_opener
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  input  logic         load_valid_i,
  output logic         load_ready_o,
  input  conn_t        load_conn_i,
  input  key_t         load_key_i,

  input  logic         opening_valid_i,
  output logic         opening_ready_o,
  input  opening_t     opening_i,

  output logic         read_o,
  output record_row_t  read_row_o,
  input  beat_t        read_data_i,
  input  record_page_t next_page_i,

  output logic         delivery_valid_o,
  input  logic         delivery_ready_i,
  output delivery_t    delivery_o,
  output logic         chunk_valid_o,
  input  logic         chunk_ready_i,
  output chunk_t       chunk_o,
  output logic         forged_valid_o,
  input  logic         forged_ready_i,
  output news_t        forged_o
);
  localparam int Records = 16;  // That are being opened at once, at most.
  localparam int Rows = 32;
  localparam int TextRows = 512;  // The longest record, and the start of the next.

  typedef struct packed {
    record_page_t first;
    text_row_t    last;
  } extent_t;

  // A record is announced to each stage at once, so that its keystream is ready before its rows.
  logic                     job_valid_q, job_ready, loading_q, accepts, announces;
  job_t                     job_q;
  extent_t                  new_extent, extent;
  logic                     extent_valid, starts, plan_valid, plan_ready;
  opening_t                 plan;
  logic [$clog2(Records):0] level;

  assign opening_ready_o = !job_valid_q && !load_valid_i && int'(level) < Records - 1;
  assign accepts         = opening_valid_i && opening_ready_o;
  assign announces       = accepts && !opening_i.closed;
  assign new_extent      = '{first: opening_i.first, last: row_of(opening_i.bytes - 1'b1)};

  always_ff @(posedge clk_i) begin
    job_valid_q <= announces || (job_valid_q && !job_ready);
    loading_q   <= load_valid_i && !job_valid_q && !load_ready_o;
    if (announces) begin
      job_q <= '{
        conn: opening_i.conn, number: opening_i.number, bytes: opening_i.bytes, first: '0,
        last: new_extent.last, hashed: 1'b1
      };
    end
    if (rst_i) {job_valid_q, loading_q} <= '0;
  end

  stream_fifo #(.data_t(opening_t), .Depth(Records), .NeverFull(1)) u_plans (
    .clk_i, .rst_i,
    .in_valid_i(accepts), .in_ready_o(), .in_data_i(opening_i),
    .out_valid_o(plan_valid), .out_ready_i(plan_ready), .out_data_o(plan), .level_o(level)
  );

  stream_fifo #(.data_t(extent_t), .Depth(Records), .NeverFull(1)) u_extents (
    .clk_i, .rst_i,
    .in_valid_i(announces), .in_ready_o(), .in_data_i(new_extent),
    .out_valid_o(extent_valid), .out_ready_i(starts), .out_data_o(extent), .level_o()
  );

  // Reading: the tag's row, and then the text's.
  logic                  reading_q, is_tag_q, room_q, arrives, is_tag, row_valid, row_ready;
  text_row_t             left_q;
  beat_t                 row;
  logic [$clog2(Rows):0] row_level;

  assign starts = extent_valid && !reading_q;
  assign read_o = reading_q && room_q;

  always_ff @(posedge clk_i) begin
    room_q <= int'(row_level) < Rows - BankedLatency - 4;
    if (starts) begin
      {reading_q, is_tag_q} <= '1;
      read_row_o <= '{page: extent.first, row: '0};
      left_q     <= extent.last + 1'b1;
    end
    if (read_o) begin
      {reading_q, is_tag_q} <= {left_q != '0, 1'b0};
      left_q         <= left_q - 1'b1;
      read_row_o.row <= read_row_o.row + 1'b1;
      if (read_row_o.row == '1) read_row_o.page <= next_page_i;
    end
    if (rst_i) reading_q <= 1'b0;
  end

  delay_line #(.data_t(logic), .Cycles(BankedLatency)) u_reads (
    .clk_i, .rst_i, .in_valid_i(read_o), .in_data_i(is_tag_q),
    .out_valid_o(arrives), .out_data_o(is_tag), .idle_o()
  );

  stream_fifo #(.data_t(beat_t), .Depth(Rows), .NeverFull(1)) u_rows (
    .clk_i, .rst_i,
    .in_valid_i(arrives && !is_tag), .in_ready_o(), .in_data_i(read_data_i),
    .out_valid_o(row_valid), .out_ready_i(row_ready), .out_data_o(row), .level_o(row_level)
  );

  logic     judges, tag_valid, content_valid, gcm_idle, gcm_load_ready;
  logic     new_text_valid, new_text_ready, text_valid, text_ready;
  block_t   received_tag, tag;
  beat_t    new_text, text;
  content_t content;

  stream_fifo #(.data_t(block_t), .Depth(Records), .NeverFull(1)) u_tags (
    .clk_i, .rst_i,
    .in_valid_i(arrives && is_tag), .in_ready_o(), .in_data_i(read_data_i[TagBytes-1:0]),
    .out_valid_o(), .out_ready_i(judges), .out_data_o(received_tag), .level_o()
  );

  assign load_ready_o = loading_q && gcm_load_ready;

  gcm #(.Decrypts(1'b1)) u_gcm (
    .clk_i, .rst_i, .idle_o(gcm_idle),
    .load_valid_i(loading_q), .load_ready_o(gcm_load_ready), .load_conn_i, .load_key_i,
    .job_valid_i(job_valid_q), .job_ready_o(job_ready), .job_i(job_q),
    .in_valid_i(row_valid), .in_ready_o(row_ready), .in_i(row),
    .out_valid_o(new_text_valid), .out_ready_i(new_text_ready), .out_o(new_text),
    .tag_valid_o(tag_valid), .tag_ready_i(judges), .tag_o(tag)
  );

  tls_unpadder #(.Records(Records)) u_unpadder (
    .clk_i, .rst_i, .announces_i(announces), .last_row_i(new_extent.last),
    .row_valid_i(new_text_valid && new_text_ready), .row_i(new_text),
    .content_valid_o(content_valid), .content_ready_i(judges), .content_o(content)
  );

  stream_fifo #(.data_t(beat_t), .Depth(TextRows)) u_texts (
    .clk_i, .rst_i,
    .in_valid_i(new_text_valid), .in_ready_o(new_text_ready), .in_data_i(new_text),
    .out_valid_o(text_valid), .out_ready_i(text_ready), .out_data_o(text), .level_o()
  );

  // The comparison is a cycle old when it is used.
  logic known_q, authentic_q, gate_ready, gate_idle;

  assign plan_ready = known_q && gate_ready;
  assign judges     = plan_ready && !plan.closed;

  always_ff @(posedge clk_i) begin
    known_q <= plan_valid && (plan.closed || (tag_valid && content_valid)) && !plan_ready && !rst_i;
    if (tag_valid) authentic_q <= tag == received_tag;
  end

  tls_gate u_gate (
    .clk_i, .rst_i, .idle_o(gate_idle),
    .record_valid_i(known_q), .record_ready_o(gate_ready), .record_i(plan),
    .authentic_i(authentic_q), .content_i(content),
    .row_valid_i(text_valid), .row_ready_o(text_ready), .row_i(text),
    .delivery_valid_o, .delivery_ready_i, .delivery_o, .chunk_valid_o, .chunk_ready_i, .chunk_o,
    .forged_valid_o, .forged_ready_i, .forged_o
  );

  assign idle_o = level == '0 && gcm_idle && gate_idle;
endmodule
