// Ethernet, VLAN, pause, ARP, IPv4 and IPv6 for both ports. Above it, a packet has a connection
// number.
module net
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  reg_req_t    reg_req_i,
  output reg_rsp_t    reg_rsp_o,
  output logic        irq_o,
  output logic        idle_o,
  input  logic        tcp_backed_up_i,

  input  logic        link_up_i [EthPorts],
  input  logic        rx_valid_i[EthPorts],
  input  beat_t       rx_data_i [EthPorts],
  input  lane_mask_t  rx_keep_i [EthPorts],
  input  logic        rx_last_i [EthPorts],
  input  logic        rx_error_i[EthPorts],
  output logic        tx_valid_o[EthPorts],
  input  logic        tx_ready_i[EthPorts],
  output beat_t       tx_data_o [EthPorts],
  output lane_mask_t  tx_keep_o [EthPorts],
  output logic        tx_last_o [EthPorts],
  output logic [EthPorts-1:0] stalled_o,

  output logic        rx_segment_valid_o,
  input  logic        rx_segment_ready_i,
  output rx_segment_t rx_segment_o,
  output logic        rx_beat_valid_o,
  input  logic        rx_beat_ready_i,
  output frame_beat_t rx_beat_o,

  input  logic        tx_segment_valid_i,
  output logic        tx_segment_ready_o,
  input  tx_segment_t tx_segment_i,
  input  logic        tx_payload_valid_i,
  output logic        tx_payload_ready_o,
  input  chunk_t      tx_payload_i,
  input  forecast_t   tx_forecast_i,
  output logic        tx_queued_valid_o,
  output tx_queued_t  tx_queued_o,
  output port_level_t tx_level_o[EthPorts],

  // The same for RoCEv2, which shares rx_beat_o.
  output logic        rx_packet_valid_o,
  input  logic        rx_packet_ready_i,
  output rx_packet_t  rx_packet_o,
  output logic        rx_packet_beat_valid_o,
  input  logic        rx_packet_beat_ready_i,

  input  logic        tx_packet_valid_i,
  output logic        tx_packet_ready_o,
  input  tx_packet_t  tx_packet_i,
  input  logic        tx_packet_chunk_valid_i,
  output logic        tx_packet_chunk_ready_o,
  input  chunk_t      tx_packet_chunk_i,
  input  logic        tx_packet_steady_i,
  output port_level_t tx_packet_level_o[EthPorts]
);
  logic [EthPorts-1:0] enable, has_ipv6, sent, pause_sent, room, rx_idle, tx_idle;
  mac_t                mac[EthPorts];
  frame_bytes_t        max_frame[EthPorts];
  address_t            addresses[EthPorts][AddressesPerPort];
  pause_settings_t     pause[EthPorts];
  rx_tally_t           rx_tally[EthPorts];

  logic [EthPorts-1:0] frame_valid, frame_ready, beat_ready, built_valid, seal_valid;
  logic [EthPorts-1:0] verdict_valid, verdict_ready, intact;
  frame_t              frames[EthPorts];
  frame_beat_t         beats[EthPorts];
  logic                built_last;
  lane_mask_t          built_keep;
  beat_t               built_data;
  seal_t               seal;
  logic [EthPorts-1:0] packet_room, packet_beat_valid, packet_ahead, packet_seal_valid;
  mac_beat_t           packet_beat;
  packet_seal_t        packet_seal;

  for (genvar p = 0; p < WiredPorts; p++) begin : g_port
    port_level_t  rx_level;
    logic         mac_control_valid;
    mac_control_t mac_control;

    net_rx_port #(.Port(port_t'(p))) u_rx (
      .clk_i, .rst_i,
      .enable_i(enable[p]), .ipv6_i(has_ipv6[p]), .mac_i(mac[p]), .max_frame_i(max_frame[p]),
      .rx_valid_i(rx_valid_i[p]), .rx_data_i(rx_data_i[p]), .rx_keep_i(rx_keep_i[p]),
      .rx_last_i(rx_last_i[p]), .rx_error_i(rx_error_i[p]),
      .frame_valid_o(frame_valid[p]), .frame_ready_i(frame_ready[p]), .frame_o(frames[p]),
      .beat_ready_i(beat_ready[p]), .beat_o(beats[p]),
      .verdict_valid_o(verdict_valid[p]), .verdict_ready_i(verdict_ready[p]), .intact_o(intact[p]),
      .level_o(rx_level), .control_valid_o(mac_control_valid), .control_o(mac_control),
      .tally_o(rx_tally[p]), .idle_o(rx_idle[p])
    );

    logic [TxQueues-1:0] queue_valid, queue_ready, queue_idle, paused;
    mac_beat_t           queued[TxQueues];
    logic                pause_valid, pause_idle;
    beat_t               pause_frame;

    net_tx_queue u_common (
      .clk_i, .rst_i,
      .room_o(room[p]), .level_o(tx_level_o[p]),
      .beat_valid_i(built_valid[p]), .beat_i('{built_last, built_keep, built_data}),
      .ahead_i(1'b0), .seal_valid_i(seal_valid[p]), .seal_i(seal),
      .link_up_i(link_up_i[p]),
      .out_valid_o(queue_valid[QueueCommon]), .out_ready_i(queue_ready[QueueCommon]),
      .out_data_o(queued[QueueCommon]),
      .idle_o(queue_idle[QueueCommon])
    );

    net_tx_queue #(.Roce(1)) u_roce (
      .clk_i, .rst_i,
      .room_o(packet_room[p]), .level_o(tx_packet_level_o[p]),
      .beat_valid_i(packet_beat_valid[p]), .beat_i(packet_beat),
      .ahead_i(packet_ahead[p]), .seal_valid_i(packet_seal_valid[p]), .seal_i(packet_seal),
      .link_up_i(link_up_i[p]),
      .out_valid_o(queue_valid[QueueRoce]), .out_ready_i(queue_ready[QueueRoce]),
      .out_data_o(queued[QueueRoce]),
      .idle_o(queue_idle[QueueRoce])
    );

    net_pause u_pause (
      .clk_i, .rst_i,
      .settings_i(pause[p]), .mac_i(mac[p]), .link_up_i(link_up_i[p]),
      .control_valid_i(mac_control_valid), .control_i(mac_control), .paused_o(paused),
      .rx_level_i(rx_level), .tcp_backed_up_i,
      .frame_valid_o(pause_valid), .frame_sent_i(pause_sent[p]), .frame_o(pause_frame),
      .idle_o(pause_idle)
    );

    net_tx_port u_tx (
      .clk_i, .rst_i,
      .in_valid_i(queue_valid), .in_ready_o(queue_ready), .in_data_i(queued), .paused_i(paused),
      .pause_valid_i(pause_valid), .pause_sent_o(pause_sent[p]), .pause_i(pause_frame),
      .tx_valid_o(tx_valid_o[p]), .tx_ready_i(tx_ready_i[p]), .tx_data_o(tx_data_o[p]),
      .tx_keep_o(tx_keep_o[p]), .tx_last_o(tx_last_o[p]),
      .sent_o(sent[p]), .stalled_o(stalled_o[p])
    );

    assign tx_idle[p] = queue_idle == '1 && pause_idle && !tx_valid_o[p];
  end

  // Such a port hears nothing, and discards its frames as a port without a link does.
  for (genvar p = WiredPorts; p < EthPorts; p++) begin : g_unwired
    logic unused;

    assign {frame_valid[p], frames[p], beats[p], verdict_valid[p], intact[p], rx_tally[p]} = '0;
    assign {tx_level_o[p], tx_packet_level_o[p], sent[p], pause_sent[p], stalled_o[p]} = '0;
    assign {tx_valid_o[p], tx_data_o[p], tx_keep_o[p], tx_last_o[p]} = '0;
    assign {room[p], packet_room[p], rx_idle[p], tx_idle[p]} = '1;
    assign unused = ^{
      enable[p], frame_ready[p], beat_ready[p], verdict_ready[p], built_valid[p], seal_valid[p],
      packet_beat_valid[p], packet_ahead[p], packet_seal_valid[p], has_ipv6[p]
    };
  end

  logic            key_valid, hit, lookup_ready, lookup_valid, lookup_done, slot_valid;
  flow_key_t       key;
  conn_t           conn, slot_conn;
  lookup_command_t lookup;
  logic            request_valid, request_intact, to_daemon, routed_first, unknown_qp, router_idle;
  request_t        request;
  frame_t          routed_frame;

  net_rx_router u_router (
    .clk_i, .rst_i,
    .frame_valid_i(frame_valid), .frame_ready_o(frame_ready), .frame_i(frames),
    .beat_ready_o(beat_ready), .beat_i(beats),
    .verdict_valid_i(verdict_valid), .verdict_ready_o(verdict_ready), .intact_i(intact),
    .lookup_valid_o(key_valid), .lookup_key_o(key), .lookup_hit_i(hit), .lookup_conn_i(conn),
    .segment_valid_o(rx_segment_valid_o), .segment_ready_i(rx_segment_ready_i),
    .segment_o(rx_segment_o),
    .packet_valid_o(rx_packet_valid_o), .packet_ready_i(rx_packet_ready_i), .packet_o(rx_packet_o),
    .unknown_qp_o(unknown_qp),
    .roce_valid_o(rx_packet_beat_valid_o), .roce_ready_i(rx_packet_beat_ready_i),
    .tcp_valid_o(rx_beat_valid_o), .tcp_ready_i(rx_beat_ready_i),
    .request_valid_o(request_valid), .request_o(request), .intact_o(request_intact),
    .daemon_valid_o(to_daemon),
    .first_o(routed_first), .frame_o(routed_frame), .beat_o(rx_beat_o),
    .idle_o(router_idle)
  );

  net_lookup u_lookup (
    .clk_i, .rst_i, .ready_o(lookup_ready),
    .valid_i(key_valid), .key_i(key), .hit_o(hit), .conn_o(conn),
    .command_valid_i(lookup_valid), .command_i(lookup), .command_done_o(lookup_done),
    .slot_valid_o(slot_valid), .slot_conn_o(slot_conn)
  );

  logic     reply_valid, reply_ready, responder_idle;
  literal_t reply;

  net_responder u_responder (
    .clk_i, .rst_i,
    .mac_i(mac), .addresses_i(addresses),
    .request_valid_i(request_valid), .request_i(request), .intact_i(request_intact),
    .reply_valid_o(reply_valid), .reply_ready_i(reply_ready), .reply_o(reply),
    .idle_o(responder_idle)
  );

  logic         inbox_drop, chatter_drop, inbox_pop, inbox_read, inbox_read_done, inbox_idle;
  frame_t       inbox_frame;
  logic [11:0]  window_word;
  logic [31:0]  inbox_data, outbox_data;
  logic         outbox_write, send, send_done, send_refused, outbox_idle;
  port_t        send_port;
  frame_bytes_t send_length;
  logic         control_valid, control_ready, control_drop;
  literal_t     control;

  net_inbox u_inbox (
    .clk_i, .rst_i,
    .in_valid_i(to_daemon), .in_first_i(routed_first), .in_frame_i(routed_frame),
    .in_beat_i(rx_beat_o), .dropped_o(inbox_drop), .chatter_dropped_o(chatter_drop),
    .head_valid_o(irq_o), .head_o(inbox_frame), .pop_i(inbox_pop),
    .read_i(inbox_read), .read_word_i(window_word), .read_done_o(inbox_read_done),
    .read_data_o(inbox_data),
    .idle_o(inbox_idle)
  );

  net_outbox u_outbox (
    .clk_i, .rst_i,
    .write_i(outbox_write), .write_word_i(window_word), .write_data_i(outbox_data),
    .send_i(send), .send_port_i(send_port), .send_length_i(send_length),
    .send_done_o(send_done), .bad_length_o(send_refused),
    .reply_valid_i(reply_valid), .reply_ready_o(reply_ready), .reply_i(reply),
    .out_valid_o(control_valid), .out_ready_i(control_ready), .out_data_o(control),
    .idle_o(outbox_idle)
  );

  logic     path_valid, path_load, path_done, loaded_valid;
  conn_t    path_conn;
  path_t    path, loaded_path;
  logic     header_valid, header_ready, headers_idle, builder_idle;
  logic     tcp_asks, tcp_granted, roce_asks, roce_granted;
  literal_t header;

  net_paths u_paths (
    .clk_i,
    .command_valid_i(path_valid), .command_load_i(path_load), .command_conn_i(path_conn),
    .path_i(path), .command_done_o(path_done), .loaded_o(loaded_valid),
    .roce_asks_i(roce_asks), .roce_conn_i(tx_packet_i.conn), .roce_granted_o(roce_granted),
    .tcp_asks_i(tcp_asks), .tcp_conn_i(tx_segment_i.conn), .tcp_granted_o(tcp_granted),
    .path_o(loaded_path)
  );

  net_tx_headers u_headers (
    .clk_i, .rst_i,
    .mac_i(mac),
    .path_asks_o(tcp_asks), .path_granted_i(tcp_granted), .path_i(loaded_path),
    .segment_valid_i(tx_segment_valid_i), .segment_ready_o(tx_segment_ready_o),
    .segment_i(tx_segment_i),
    .out_valid_o(header_valid), .out_ready_i(header_ready), .out_data_o(header),
    .idle_o(headers_idle)
  );

  net_tx_builder u_builder (
    .clk_i, .rst_i,
    .header_valid_i(header_valid), .header_ready_o(header_ready), .header_i(header),
    .payload_valid_i(tx_payload_valid_i), .payload_ready_o(tx_payload_ready_o),
    .payload_i(tx_payload_i), .forecast_i(tx_forecast_i),
    .queued_valid_o(tx_queued_valid_o), .queued_o(tx_queued_o),
    .control_valid_i(control_valid), .control_ready_o(control_ready), .control_i(control),
    .control_dropped_o(control_drop),
    .room_i(room),
    .beat_valid_o(built_valid), .beat_last_o(built_last), .beat_keep_o(built_keep),
    .beat_data_o(built_data), .seal_valid_o(seal_valid), .seal_o(seal),
    .idle_o(builder_idle)
  );

  logic packet_header_valid, packet_header_ready, packet_headers_idle, packet_builder_idle;
  literal_t packet_header;

  net_roce_headers u_packet_headers (
    .clk_i, .rst_i,
    .mac_i(mac),
    .path_asks_o(roce_asks), .path_granted_i(roce_granted), .path_i(loaded_path),
    .packet_valid_i(tx_packet_valid_i), .packet_ready_o(tx_packet_ready_o), .packet_i(tx_packet_i),
    .out_valid_o(packet_header_valid), .out_ready_i(packet_header_ready),
    .out_data_o(packet_header),
    .idle_o(packet_headers_idle)
  );

  net_roce_builder u_packet_builder (
    .clk_i, .rst_i,
    .header_valid_i(packet_header_valid), .header_ready_o(packet_header_ready),
    .header_i(packet_header),
    .payload_valid_i(tx_packet_chunk_valid_i), .payload_ready_o(tx_packet_chunk_ready_o),
    .payload_i(tx_packet_chunk_i), .steady_i(tx_packet_steady_i),
    .room_i(packet_room), .beat_valid_o(packet_beat_valid), .beat_o(packet_beat),
    .ahead_o(packet_ahead), .seal_valid_o(packet_seal_valid), .seal_o(packet_seal),
    .idle_o(packet_builder_idle)
  );

  net_control u_control (
    .clk_i, .rst_i, .reg_req_i, .reg_rsp_o,
    .enable_o(enable), .has_ipv6_o(has_ipv6),
    .mac_o(mac), .max_frame_o(max_frame), .addresses_o(addresses),
    .pause_o(pause), .pause_sent_i(pause_sent), .unknown_qp_i(unknown_qp),
    .link_up_i, .rx_tally_i(rx_tally), .sent_i(sent), .daemon_rx_drop_i(inbox_drop),
    .control_tx_drop_i(control_drop || send_refused), .chatter_drop_i(chatter_drop),
    .reply_i(reply_valid && reply_ready && reply.chunk.last),
    .path_valid_o(path_valid), .path_load_o(path_load), .path_conn_o(path_conn), .path_o(path),
    .path_done_i(path_done), .path_valid_i(loaded_valid), .path_i(loaded_path),
    .lookup_valid_o(lookup_valid), .lookup_o(lookup), .lookup_done_i(lookup_done),
    .slot_valid_i(slot_valid), .slot_conn_i(slot_conn),
    .inbox_valid_i(irq_o), .inbox_frame_i(inbox_frame), .inbox_pop_o(inbox_pop),
    .inbox_read_o(inbox_read), .inbox_read_done_i(inbox_read_done), .inbox_data_i(inbox_data),
    .window_word_o(window_word), .outbox_write_o(outbox_write), .outbox_data_o(outbox_data),
    .send_o(send), .send_port_o(send_port), .send_length_o(send_length), .send_done_i(send_done)
  );

  always_ff @(posedge clk_i) begin
    idle_o <= rx_idle == '1 && tx_idle == '1 && lookup_ready && router_idle && responder_idle &&
        inbox_idle && outbox_idle && headers_idle && builder_idle && packet_headers_idle &&
        packet_builder_idle && !rst_i;
  end
endmodule
