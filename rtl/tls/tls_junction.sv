// Gives NVMe/TCP's parser both what TCP delivers in the clear and what records held, and sends each
// receipt back the way that its bytes came. That of a closing always goes on to TCP.
module tls_junction
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,
  output logic       idle_o,

  input  logic       marks_i,
  input  conn_t      marked_i,
  input  logic       has_tls_i,

  // First TCP's, and then the records'.
  input  logic [1:0] deliveries_valid_i,
  output logic [1:0] deliveries_ready_o,
  input  delivery_t  deliveries_i[2],
  input  logic [1:0] chunks_valid_i,
  output logic [1:0] chunks_ready_o,
  input  chunk_t     chunks_i[2],
  output logic       plain_receipt_valid_o,
  input  logic       plain_receipt_ready_i,
  output receipt_t   plain_receipt_o,
  output logic       news_valid_o,
  input  logic       news_ready_i,
  output news_t      news_o,

  output logic       delivery_valid_o,
  input  logic       delivery_ready_i,
  output delivery_t  delivery_o,
  output logic       chunk_valid_o,
  input  logic       chunk_ready_i,
  output chunk_t     chunk_o,
  input  logic       receipt_valid_i,
  output logic       receipt_ready_o,
  input  receipt_t   receipt_i
);
  logic route_valid, route, stage_ready, moves;

  stream_arbiter #(.data_t(delivery_t), .Inputs(2)) u_deliveries (
    .clk_i, .rst_i,
    .in_valid_i(deliveries_valid_i), .in_ready_o(deliveries_ready_o), .in_data_i(deliveries_i),
    .out_valid_o(delivery_valid_o), .out_ready_i(delivery_ready_i), .out_data_o(delivery_o)
  );

  // Only four deliveries fit into the arbiter and the parser.
  stream_fifo #(.data_t(logic), .Depth(8), .NeverFull(1), .Bypass(1)) u_routes (
    .clk_i, .rst_i,
    .in_valid_i(deliveries_ready_o != '0 && !deliveries_i[deliveries_ready_o[1]].empty),
    .in_ready_o(), .in_data_i(deliveries_ready_o[1]),
    .out_valid_o(route_valid), .out_ready_i(moves && stage_ready && chunks_i[route].last),
    .out_data_o(route), .level_o()
  );

  assign moves          = route_valid && chunks_valid_i[route];
  assign chunks_ready_o = 2'(route_valid && stage_ready) << route;

  stream_stage #(.data_t(chunk_t)) u_chunks (
    .clk_i, .rst_i,
    .in_valid_i(moves), .in_ready_o(stage_ready), .in_data_i(chunks_i[route]),
    .out_valid_o(chunk_valid_o), .out_ready_i(chunk_ready_i), .out_data_o(chunk_o)
  );

  // A receipt every second cycle.
  logic     cleared, held_q, has_tls;
  receipt_t receipt_q;

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed"), .Early(1'b1)) u_marks (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(marks_i), .write_addr_i(marked_i), .write_data_i(has_tls_i),
    .read_i(receipt_valid_i && !held_q), .read_addr_i(receipt_i.conn), .read_data_o(has_tls)
  );

  assign receipt_ready_o       = !held_q;
  assign news_valid_o          = held_q && has_tls && !receipt_q.closed;
  assign plain_receipt_valid_o = held_q && !news_valid_o;
  assign plain_receipt_o       = receipt_q;
  assign news_o = '{
    kind: receipt_q.reopen ? NEWS_REOPENED : receipt_q.refused ? NEWS_REFUSED : NEWS_PARSED,
    conn: receipt_q.conn, cause: CAUSE_BAD_HEADER, pause: receipt_q.pause,
    bytes: text_bytes_t'(receipt_q.bytes), pages: '0
  };
  assign idle_o = cleared && !held_q && !delivery_valid_o && !chunk_valid_o;

  always_ff @(posedge clk_i) begin
    held_q <= held_q ? !(news_valid_o ? news_ready_i : plain_receipt_ready_i) : receipt_valid_i;
    if (receipt_valid_i && !held_q) receipt_q <= receipt_i;
    if (rst_i) held_q <= 1'b0;
  end
endmodule
