// nvme_tcp, with the framer and the window as bridge_core wires them.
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
  logic [2:0]           idle;

  assign idle_o = idle == '1;

  framer u_framer (
    .clk_i, .rst_i, .idle_o(idle[0]),
    .message_valid_i(Protocols'(message_valid) << ProtocolNvme), .message_ready_o(message_ready),
    .message_conn_i('{default: message_conn}), .message_i('{default: message}),
    .chunk_valid_o(tx_chunk_valid_o), .chunk_ready_i(tx_chunk_ready_i), .chunk_o(tx_chunk_o),
    .share_valid_o(), .share_ready_i(1'b1), .share_o(), .read_quiet_o(), .read_steady_o(), .*
  );

  nvme_tcp u_nvme_tcp (
    .idle_o(idle[1]),
    .chunk_valid_i(rx_chunk_valid_i), .chunk_ready_o(rx_chunk_ready_o), .chunk_i(rx_chunk_i),
    .opened_valid_o(), .opened_o(),
    .message_valid_o(message_valid), .message_ready_i(message_ready[ProtocolNvme]),
    .message_conn_o(message_conn), .message_o(message), .*
  );

  fabric_window u_window (
    .clk_i, .rst_i, .idle_o(idle[2]), .cmd_valid_i(cmd_valid_o), .cmd_i(cmd_o),
    .credit_valid_i(slot_credit_valid_i), .credit_i(slot_credit_i),
    .cap_valid_o(window_cap_valid_o), .cap_o(window_cap_o)
  );
endmodule
