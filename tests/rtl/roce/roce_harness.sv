// net, roce and nvme_rdma as bridge_core wires them. TCP is absent, but for taking the buffer's
// ports in random cycles.
module roce_harness
  import bridge_pkg::*;
  import buffer_pkg::*;
  import entry_pkg::*;
  import fabric_pkg::*;
  import net_pkg::*;
  import rdma_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  time_us_t      now_us_i,
  output logic          irq_o,
  output logic          settled_o,  // Idle for 16 cycles, with no new input.

  input  reg_req_t      net_req_i, roce_req_i, nvme_rdma_req_i,
  output reg_rsp_t      net_rsp_o, roce_rsp_o, nvme_rdma_rsp_o,

  // A beat of a frame is {last, keep, data}.
  input  logic          eth0_rx_valid_i, eth1_rx_valid_i,
  input  logic [576:0]  eth0_rx_i, eth1_rx_i,
  output logic          eth0_tx_valid_o, eth1_tx_valid_o,
  input  logic          eth0_tx_ready_i, eth1_tx_ready_i,
  output logic [576:0]  eth0_tx_o, eth1_tx_o,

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

  input  logic          writes_wait_i,
  output logic          write_valid_o,
  output buffer_write_t write_o,
  output logic          read_valid_o,
  output buffer_addr_t  read_o,
  input  logic          data_valid_i,
  input  beat_t         data_i
);
  logic [2:0] idle;
  logic [4:0] quiet_q;
  time_us_t   now_us_q;
  logic       stirred;

  assign stirred   = eth0_rx_valid_i || eth1_rx_valid_i || op_valid_i || now_us_i != now_us_q;
  assign settled_o = quiet_q == 16;

  always_ff @(posedge clk_i) begin
    now_us_q <= now_us_i;
    quiet_q  <= rst_i || stirred || idle != '1 ? '0 : quiet_q + 5'(!settled_o);
  end

  logic write_valid, write_ready_q, read_valid, read_ready_q, read_steady, read_quiet_q;

  assign write_valid_o = write_valid && write_ready_q;
  assign read_valid_o  = read_valid && (read_ready_q || read_steady);

  always_ff @(posedge clk_i) begin
    write_ready_q <= !writes_wait_i && $urandom_range(7) != 0;
    read_ready_q  <= $urandom_range(7) != 0;
    read_quiet_q  <= $urandom_range(1) != 0;
  end

  logic        tx_valid[EthPorts], tx_ready[EthPorts], tx_last[EthPorts];
  beat_t       tx_data[EthPorts];
  lane_mask_t  tx_keep[EthPorts];
  logic        rx_packet_valid, rx_packet_ready, rx_beat_valid, rx_beat_ready;
  rx_packet_t  rx_packet;
  frame_beat_t rx_beat;
  logic        tx_packet_valid, tx_packet_ready, tx_chunk_valid, tx_chunk_ready, tx_steady;
  tx_packet_t  tx_packet;
  chunk_t      tx_chunk;
  port_level_t tx_level[EthPorts];

  assign tx_ready = '{eth0_tx_ready_i, eth1_tx_ready_i};
  assign {eth0_tx_valid_o, eth0_tx_o} = {tx_valid[0], tx_last[0], tx_keep[0], tx_data[0]};
  assign {eth1_tx_valid_o, eth1_tx_o} = {tx_valid[1], tx_last[1], tx_keep[1], tx_data[1]};

  net u_net (
    .stalled_o(),
    .clk_i, .rst_i, .reg_req_i(net_req_i), .reg_rsp_o(net_rsp_o), .irq_o(), .idle_o(idle[0]),
    .link_up_i('{1'b1, 1'b1}), .rx_error_i('{1'b0, 1'b0}), .tcp_backed_up_i(1'b0),
    .rx_valid_i('{eth0_rx_valid_i, eth1_rx_valid_i}),
    .rx_last_i('{eth0_rx_i[576], eth1_rx_i[576]}),
    .rx_keep_i('{eth0_rx_i[575:512], eth1_rx_i[575:512]}),
    .rx_data_i('{eth0_rx_i[511:0], eth1_rx_i[511:0]}),
    .tx_valid_o(tx_valid), .tx_ready_i(tx_ready), .tx_data_o(tx_data), .tx_keep_o(tx_keep),
    .tx_last_o(tx_last),
    .rx_segment_valid_o(), .rx_segment_ready_i(1'b1), .rx_segment_o(),
    .rx_beat_valid_o(), .rx_beat_ready_i(1'b1), .rx_beat_o(rx_beat),
    .tx_segment_valid_i(1'b0), .tx_segment_ready_o(), .tx_segment_i('0),
    .tx_payload_valid_i(1'b0), .tx_payload_ready_o(), .tx_payload_i('0), .tx_forecast_i('0),
    .tx_queued_valid_o(), .tx_queued_o(), .tx_level_o(),
    .rx_packet_valid_o(rx_packet_valid), .rx_packet_ready_i(rx_packet_ready),
    .rx_packet_o(rx_packet),
    .rx_packet_beat_valid_o(rx_beat_valid), .rx_packet_beat_ready_i(rx_beat_ready),
    .tx_packet_valid_i(tx_packet_valid), .tx_packet_ready_o(tx_packet_ready),
    .tx_packet_i(tx_packet),
    .tx_packet_chunk_valid_i(tx_chunk_valid), .tx_packet_chunk_ready_o(tx_chunk_ready),
    .tx_packet_chunk_i(tx_chunk), .tx_packet_steady_i(tx_steady), .tx_packet_level_o(tx_level)
  );

  logic     receive_room, claim_valid, grant_valid, arrival_valid, arrival_ready;
  logic     arrived_valid, arrived_ready, work_valid, work_ready;
  conn_t    claim_conn;
  grant_t   grant;
  arrival_t arrival;
  chunk_t   arrived;
  work_t    work;

  roce u_roce (
    .clk_i, .rst_i, .now_us_i, .reg_req_i(roce_req_i), .reg_rsp_o(roce_rsp_o), .irq_o,
    .idle_o(idle[1]), .broken_valid_o(), .broken_o(), .entry_ask_o, .entry_reply_i,
    .rx_packet_valid_i(rx_packet_valid), .rx_packet_ready_o(rx_packet_ready),
    .rx_packet_i(rx_packet),
    .rx_beat_valid_i(rx_beat_valid), .rx_beat_ready_o(rx_beat_ready), .rx_beat_i(rx_beat),
    .tx_packet_valid_o(tx_packet_valid), .tx_packet_ready_i(tx_packet_ready),
    .tx_packet_o(tx_packet),
    .tx_chunk_valid_o(tx_chunk_valid), .tx_chunk_ready_i(tx_chunk_ready), .tx_chunk_o(tx_chunk),
    .tx_steady_o(tx_steady), .tx_level_i(tx_level),
    .receive_room_i(receive_room), .claim_valid_o(claim_valid), .claim_conn_o(claim_conn),
    .grant_valid_i(grant_valid), .grant_i(grant),
    .arrival_valid_o(arrival_valid), .arrival_ready_i(arrival_ready), .arrival_o(arrival),
    .chunk_valid_o(arrived_valid), .chunk_ready_i(arrived_ready), .chunk_o(arrived),
    .work_valid_i(work_valid), .work_ready_o(work_ready), .work_i(work),
    .sent_valid_o(released_valid_o), .sent_ready_i(released_ready_i), .sent_o(released_o),
    .read_quiet_i(read_quiet_q), .read_steady_o(read_steady),
    .read_valid_o(read_valid), .read_ready_i(read_ready_q || read_steady), .read_o,
    .data_valid_i, .data_i
  );

  nvme_rdma u_nvme_rdma (
    .clk_i, .rst_i, .reg_req_i(nvme_rdma_req_i), .reg_rsp_o(nvme_rdma_rsp_o), .idle_o(idle[2]),
    .receive_room_o(receive_room), .claim_valid_i(claim_valid), .claim_conn_i(claim_conn),
    .grant_valid_o(grant_valid), .grant_o(grant), .spare_use_i('0), .spare_o(),
    .arrival_valid_i(arrival_valid), .arrival_ready_o(arrival_ready), .arrival_i(arrival),
    .chunk_valid_i(arrived_valid), .chunk_ready_o(arrived_ready), .chunk_i(arrived),
    .work_valid_o(work_valid), .work_ready_i(work_ready), .work_o(work),
    .cmd_valid_o, .cmd_ready_i, .cmd_o, .backlog_o(),
    .slot_want_o(), .slot_offer_i, .slot_take_o, .slot_hold_valid_i, .slot_hold_i,
    .op_valid_i, .op_ready_o, .op_i, .fetched_valid_o, .fetched_ready_i, .fetched_o,
    .write_valid_o(write_valid), .write_ready_i(write_ready_q), .write_o
  );

  for (genvar p = 0; p < EthPorts; p++) begin : g_port
    no_gap_in_a_frame: assert property (@(posedge clk_i) disable iff (rst_i)
      tx_valid[p] && !(tx_ready[p] && tx_last[p]) |=> tx_valid[p]);
  end
endmodule
