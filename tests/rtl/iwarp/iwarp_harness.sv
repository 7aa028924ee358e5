// iwarp, with the framer and nvme_rdma. The buffer's write port is busy in random cycles.
module iwarp_harness
  import bridge_pkg::*;
  import buffer_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import fabric_pkg::*;
  import framing_pkg::*;
  import rdma_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  reg_req_t      iwarp_req_i, nvme_rdma_req_i,
  output reg_rsp_t      iwarp_rsp_o, nvme_rdma_rsp_o,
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

  output logic          push_valid_o,
  input  logic          push_ready_i,
  output push_t         push_o,
  input  logic          pull_valid_i,
  output logic          pull_ready_o,
  input  pull_t         pull_i,
  output logic          share_valid_o,
  input  logic          share_ready_i,
  output share_t        share_o,
  output logic          tx_chunk_valid_o,
  input  logic          tx_chunk_ready_i,
  output chunk_t        tx_chunk_o,

  output logic          cmd_valid_o,
  input  logic          cmd_ready_i,
  output fabric_cmd_t   cmd_o,
  output entry_ask_t    entry_ask_o,
  input  entry_reply_t  entry_reply_i,
  input  slot_offer_t   slot_offer_i[2],
  output logic [1:0]    slot_take_o,
  input  logic          slot_hold_valid_i,
  input  slot_hold_t    slot_hold_i,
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
  output logic          read_valid_o,
  output buffer_addr_t  read_o,
  input  logic          data_valid_i,
  input  beat_t         data_i
);
  logic [Protocols-1:0] message_ready;
  logic                 message_valid;
  conn_t                message_conn;
  message_t             message;
  logic [2:0]           idle;

  assign idle_o = idle == '1;

  framer u_framer (
    .clk_i, .rst_i, .idle_o(idle[0]),
    .message_valid_i(Protocols'(message_valid) << ProtocolIwarp), .message_ready_o(message_ready),
    .message_conn_i('{default: message_conn}), .message_i('{default: message}),
    .chunk_valid_o(tx_chunk_valid_o), .chunk_ready_i(tx_chunk_ready_i), .chunk_o(tx_chunk_o),
    .forecast_o(), .rekey_i('0), .sealing_o(),
    .read_yield_i(1'b0), .read_quiet_o(), .read_steady_o(), .data_sum_i('0), .*
  );

  logic     receive_room, claim_valid, grant_valid, arrival_valid, arrival_ready;
  logic     arrived_valid, arrived_ready, work_valid, work_ready, write_valid, write_ready_q;
  conn_t    claim_conn;
  grant_t   grant;
  arrival_t arrival;
  chunk_t   arrived;
  work_t    work;
  spare_use_t spare_use;
  spare_t   spare;

  assign write_valid_o = write_valid && write_ready_q;

  always_ff @(posedge clk_i) write_ready_q <= $urandom_range(7) != 0;

  iwarp u_iwarp (
    .reg_req_i(iwarp_req_i), .reg_rsp_o(iwarp_rsp_o), .idle_o(idle[1]),
    .chunk_valid_i(rx_chunk_valid_i), .chunk_ready_o(rx_chunk_ready_o), .chunk_i(rx_chunk_i),
    .opened_valid_o(), .opened_o(),
    .message_valid_o(message_valid), .message_ready_i(message_ready[ProtocolIwarp]),
    .message_conn_o(message_conn), .message_o(message),
    .receive_room_i(receive_room), .claim_valid_o(claim_valid), .claim_conn_o(claim_conn),
    .grant_valid_i(grant_valid), .grant_i(grant), .spare_use_o(spare_use), .spare_i(spare),
    .arrival_valid_o(arrival_valid), .arrival_ready_i(arrival_ready), .arrival_o(arrival),
    .chunk_valid_o(arrived_valid), .chunk_ready_i(arrived_ready), .chunk_o(arrived),
    .work_valid_i(work_valid), .work_ready_o(work_ready), .work_i(work), .*
  );

  nvme_rdma u_nvme_rdma (
    .reg_req_i(nvme_rdma_req_i), .reg_rsp_o(nvme_rdma_rsp_o), .idle_o(idle[2]),
    .receive_room_o(receive_room), .claim_valid_i(claim_valid), .claim_conn_i(claim_conn),
    .grant_valid_o(grant_valid), .grant_o(grant), .spare_use_i(spare_use), .spare_o(spare),
    .arrival_valid_i(arrival_valid), .arrival_ready_o(arrival_ready), .arrival_i(arrival),
    .chunk_valid_i(arrived_valid), .chunk_ready_o(arrived_ready), .chunk_i(arrived),
    .work_valid_o(work_valid), .work_ready_i(work_ready), .work_o(work),
    .backlog_o(), .slot_want_o(),
    .write_valid_o(write_valid), .write_ready_i(write_ready_q), .*
  );
endmodule
