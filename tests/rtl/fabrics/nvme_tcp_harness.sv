// nvme_tcp, with the framer, the window and the build's TLS as bridge_core wires them.
module nvme_tcp_harness
  import bridge_pkg::*;
  import buffer_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import fabric_pkg::*;
  import framing_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  reg_req_t      reg_req_i,
  output reg_rsp_t      reg_rsp_o,
  output logic          irq_o,
  output logic          idle_o,
  input  reg_req_t      tls_req_i,
  output reg_rsp_t      tls_rsp_o,
  input  time_us_t      now_us_i,

  input  logic          delivery_valid_i,
  output logic          delivery_ready_o,
  input  delivery_t     delivery_i,
  input  logic          rx_chunk_valid_i,
  output logic          rx_chunk_ready_o,
  input  chunk_t        rx_chunk_i,
  output logic          receipt_valid_o,
  input  logic          receipt_ready_i,
  output receipt_t      receipt_o,
  output logic          window_cap_valid_o,
  output window_cap_t   window_cap_o,

  output logic          push_valid_o,
  input  logic          push_ready_i,
  output push_t         push_o,
  input  logic          pull_valid_i,
  output logic          pull_ready_o,
  input  pull_t         pull_i,
  output logic          tx_chunk_valid_o,
  input  logic          tx_chunk_ready_i,
  output chunk_t        tx_chunk_o,
  output forecast_t     forecast_o,

  output logic          cmd_valid_o,
  input  logic          cmd_ready_i,
  output fabric_cmd_t   cmd_o,
  output entry_ask_t    entry_ask_o,
  input  entry_reply_t  entry_reply_i,
  input  slot_offer_t   slot_offer_i[2],
  output logic [1:0]    slot_take_o,
  input  logic          slot_hold_valid_i,
  input  slot_hold_t    slot_hold_i,
  input  logic          slot_credit_valid_i,
  input  slot_credit_t  slot_credit_i,
  input  logic          op_valid_i,
  output logic          op_ready_o,
  input  fabric_op_t    op_i,
  output logic          fetched_valid_o,
  input  logic          fetched_ready_i,
  output fetched_t      fetched_o,
  output logic          released_valid_o,
  input  logic          released_ready_i,
  output tag_t          released_o,

  output logic          write_valid_o,
  output buffer_write_t write_o,
  input  logic          read_yield_i,  // Leave the read port alone for a cycle, soon.
  output logic          read_valid_o,
  output buffer_addr_t  read_o,
  input  logic          data_valid_i,
  input  beat_t         data_i,
  input  payload_sum_t  data_sum_i
);
  logic [Protocols-1:0] message_ready;
  logic                 message_valid;
  conn_t                message_conn;
  message_t             message;
  logic [4:0]           idle;
  tls_pkg::rekey_t      rekey;
  tls_pkg::sealing_t    sealing;
  logic                 delivery_valid, delivery_ready, chunk_valid, chunk_ready;
  logic                 receipt_valid, receipt_ready;
  delivery_t            delivery;
  chunk_t               chunk;
  receipt_t             receipt;
  logic [1:0]           opened_valid;
  conn_t                opened[2];

  assign idle_o = idle == '1;

  framer u_framer (
    .clk_i, .rst_i, .idle_o(idle[0]),
    .message_valid_i(Protocols'(message_valid) << ProtocolNvme), .message_ready_o(message_ready),
    .message_conn_i('{default: message_conn}), .message_i('{default: message}),
    .chunk_valid_o(tx_chunk_valid_o), .chunk_ready_i(tx_chunk_ready_i), .chunk_o(tx_chunk_o),
    .share_valid_o(), .share_ready_i(1'b1), .share_o(), .read_quiet_o(), .read_steady_o(),
    .rekey_i(rekey), .sealing_o(sealing), .*
  );

  nvme_tcp u_nvme_tcp (
    .idle_o(idle[1]),
    .delivery_valid_i(delivery_valid), .delivery_ready_o(delivery_ready), .delivery_i(delivery),
    .chunk_valid_i(chunk_valid), .chunk_ready_o(chunk_ready), .chunk_i(chunk),
    .receipt_valid_o(receipt_valid), .receipt_ready_i(receipt_ready), .receipt_o(receipt),
    .opened_valid_o(opened_valid[0]), .opened_o(opened[0]),
    .message_valid_o(message_valid), .message_ready_i(message_ready[ProtocolNvme]),
    .message_conn_o(message_conn), .message_o(message), .*
  );

  if (build_pkg::HasTls) begin : g_tls
    logic [1:0] deliveries_valid, deliveries_ready, chunks_valid, chunks_ready;
    logic [1:0] receipts_valid, receipts_ready;
    chunk_t     chunks;
    receipt_t   receipts[2];

    parser_mux #(.Parsers(2)) u_parser_mux (
      .idle_o(idle[3]), .opened_valid_i(opened_valid), .opened_i(opened),
      .chunk_valid_i(rx_chunk_valid_i), .chunk_ready_o(rx_chunk_ready_o), .chunk_i(rx_chunk_i),
      .deliveries_valid_o(deliveries_valid), .deliveries_ready_i(deliveries_ready),
      .chunks_valid_o(chunks_valid), .chunks_ready_i(chunks_ready), .chunks_o(chunks),
      .receipts_valid_i(receipts_valid), .receipts_ready_o(receipts_ready), .receipts_i(receipts), .*
    );

    tls u_tls (
      .clk_i, .rst_i, .now_us_i, .reg_req_i(tls_req_i), .reg_rsp_o(tls_rsp_o), .irq_o(),
      .idle_o(idle[4]), .rekey_o(rekey), .sealing_i(sealing),
      .cap_valid_i(window_cap_valid_o), .cap_i(window_cap_o),
      .plain_delivery_valid_i(deliveries_valid[0]), .plain_delivery_ready_o(deliveries_ready[0]),
      .sealed_delivery_valid_i(deliveries_valid[1]), .sealed_delivery_ready_o(deliveries_ready[1]),
      .plain_chunk_valid_i(chunks_valid[0]), .plain_chunk_ready_o(chunks_ready[0]),
      .sealed_chunk_valid_i(chunks_valid[1]), .sealed_chunk_ready_o(chunks_ready[1]),
      .plain_receipt_valid_o(receipts_valid[0]), .plain_receipt_ready_i(receipts_ready[0]),
      .sealed_receipt_valid_o(receipts_valid[1]), .sealed_receipt_ready_i(receipts_ready[1]),
      .plain_receipt_o(receipts[0]), .sealed_receipt_o(receipts[1]),
      .tcp_delivery_i(delivery_i), .tcp_chunk_i(chunks),
      .opened_valid_o(opened_valid[1]), .opened_o(opened[1]),
      .delivery_valid_o(delivery_valid), .delivery_ready_i(delivery_ready), .delivery_o(delivery),
      .chunk_valid_o(chunk_valid), .chunk_ready_i(chunk_ready), .chunk_o(chunk),
      .receipt_valid_i(receipt_valid), .receipt_ready_o(receipt_ready), .receipt_i(receipt)
    );
  end else begin : g_no_tls
    assign {idle[4:3], rekey} = {2'b11, $bits(rekey)'(0)};
    assign {delivery_valid, delivery_ready_o, delivery} = {delivery_valid_i, delivery_ready, delivery_i};
    assign {chunk_valid, rx_chunk_ready_o, chunk} = {rx_chunk_valid_i, chunk_ready, rx_chunk_i};
    assign {receipt_valid_o, receipt_ready, receipt_o} = {receipt_valid, receipt_ready_i, receipt};
  end

  fabric_window u_window (
    .clk_i, .rst_i, .idle_o(idle[2]), .cmd_valid_i(cmd_valid_o), .cmd_i(cmd_o),
    .credit_valid_i(slot_credit_valid_i), .credit_i(slot_credit_i),
    .cap_valid_o(window_cap_valid_o), .cap_o(window_cap_o)
  );
endmodule
