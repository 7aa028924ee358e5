// What the virtual card simulates: the core, and its adapters for both root mode and peer mode.
// Every port here faces a hard block (MAC, PCIe root port, endpoint) and so a model in C++.
module card_top (
  input  logic         clk_i,
  input  logic         rst_i,
  // Microseconds; wraps, and may jump forward.
  input  logic [31:0]  now_us_i,
  // High when only a new input or the passing of time can make work. After a change of now_us_i it
  // falls within 4 cycles if a timer needs looking at.
  output logic         idle_o,

  input  logic [95:0]  card_id_i,
  input  logic         core_on_card_i,
  input  logic [1:0]   wired_ports_i,

  // MAC streams, without FCS. Byte 0 of a frame is bits 7:0; only a last beat may be partial.
  input  logic         eth_link_up_i [2],
  input  logic [5:0]   eth_signal_i  [2],  // A bridge_pkg::eth_signal_t.
  input  logic [7:0]   eth_gbps_i    [2],
  input  logic         eth_rx_valid_i[2],
  input  logic [511:0] eth_rx_data_i [2],
  input  logic [63:0]  eth_rx_keep_i [2],
  input  logic         eth_rx_last_i [2],
  input  logic         eth_rx_error_i[2],
  output logic         eth_tx_valid_o[2],
  input  logic         eth_tx_ready_i[2],
  output logic [511:0] eth_tx_data_o [2],
  output logic [63:0]  eth_tx_keep_o [2],
  output logic         eth_tx_last_o [2],

  // The host's AXI-Lite port and its level interrupt.
  input  logic         axil_awvalid_i,
  output logic         axil_awready_o,
  input  logic [23:0]  axil_awaddr_i,
  input  logic         axil_wvalid_i,
  output logic         axil_wready_o,
  input  logic [31:0]  axil_wdata_i,
  input  logic [3:0]   axil_wstrb_i,
  output logic         axil_bvalid_o,
  input  logic         axil_bready_i,
  output logic [1:0]   axil_bresp_o,
  input  logic         axil_arvalid_i,
  output logic         axil_arready_o,
  input  logic [23:0]  axil_araddr_i,
  output logic         axil_rvalid_o,
  input  logic         axil_rready_i,
  output logic [31:0]  axil_rdata_o,
  output logic [1:0]   axil_rresp_o,
  output logic         irq_o,

  // Two UltraScale+ root ports at Gen3 x8: dword-aligned, client tags, no straddling (PG213).
  input  logic         pcie_link_up_i   [2],
  output logic         pcie_perst_o     [2],
  output logic         pcie_rq_valid_o  [2],
  input  logic         pcie_rq_ready_i  [2],
  output logic [255:0] pcie_rq_data_o   [2],
  output logic [7:0]   pcie_rq_keep_o   [2],
  output logic         pcie_rq_last_o   [2],
  output logic [61:0]  pcie_rq_user_o   [2],
  input  logic         pcie_rc_valid_i  [2],
  output logic         pcie_rc_ready_o  [2],
  input  logic [255:0] pcie_rc_data_i   [2],
  input  logic [7:0]   pcie_rc_keep_i   [2],
  input  logic         pcie_rc_last_i   [2],
  input  logic [74:0]  pcie_rc_user_i   [2],
  input  logic         pcie_cq_valid_i  [2],
  output logic         pcie_cq_ready_o  [2],
  input  logic [255:0] pcie_cq_data_i   [2],
  input  logic [7:0]   pcie_cq_keep_i   [2],
  input  logic         pcie_cq_last_i   [2],
  input  logic [87:0]  pcie_cq_user_i   [2],
  output logic         pcie_cc_valid_o  [2],
  input  logic         pcie_cc_ready_i  [2],
  output logic [255:0] pcie_cc_data_o   [2],
  output logic [7:0]   pcie_cc_keep_o   [2],
  output logic         pcie_cc_last_o   [2],
  output logic [32:0]  pcie_cc_user_o   [2],
  output logic [1:0]   pcie_cq_np_req_o [2],
  input  logic [3:0]   pcie_tfc_nph_av_i[2],
  input  logic [3:0]   pcie_tfc_npd_av_i[2],
  input  logic [1:0]   pcie_cfg_max_payload_i      [2],
  output logic [9:0]   pcie_cfg_mgmt_addr_o        [2],
  output logic         pcie_cfg_mgmt_read_o        [2],
  output logic         pcie_cfg_mgmt_write_o       [2],
  output logic [31:0]  pcie_cfg_mgmt_write_data_o  [2],
  output logic [3:0]   pcie_cfg_mgmt_byte_enable_o [2],
  input  logic [31:0]  pcie_cfg_mgmt_read_data_i   [2],
  input  logic         pcie_cfg_mgmt_done_i        [2],
  input  logic [5:0]   pcie_cfg_ltssm_state_i      [2],
  input  logic [1:0]   pcie_cfg_current_speed_i    [2],
  input  logic [2:0]   pcie_cfg_negotiated_width_i [2],
  input  logic         pcie_cfg_local_error_valid_i[2],
  input  logic [4:0]   pcie_cfg_local_error_out_i  [2],

  // Or an endpoint at Gen3 x16, with straddling. Its BAR0 is not used: that is the port above.
  input  logic         is_peer_i,
  input  logic         peer_link_up_i,
  input  logic [1:0]   peer_cfg_max_payload_i,
  input  logic         peer_bus_master_i,
  input  logic         peer_cq_valid_i,
  output logic         peer_cq_ready_o,
  input  logic [511:0] peer_cq_data_i,
  input  logic [182:0] peer_cq_user_i,
  output logic [1:0]   peer_cq_np_req_o,
  output logic         peer_cc_valid_o,
  input  logic         peer_cc_ready_i,
  output logic [511:0] peer_cc_data_o,
  output logic [80:0]  peer_cc_user_o,
  output logic         peer_rq_valid_o,
  input  logic         peer_rq_ready_i,
  output logic [511:0] peer_rq_data_o,
  output logic [15:0]  peer_rq_keep_o,
  output logic [136:0] peer_rq_user_o,
  input  logic [1:0]   peer_rq_seq_num_vld_i
);
  mgmt_pkg::axil_req_t axil_req;
  mgmt_pkg::axil_rsp_t axil_rsp;

  assign axil_req = '{
    awvalid: axil_awvalid_i, awaddr: axil_awaddr_i, wvalid: axil_wvalid_i, wdata: axil_wdata_i,
    wstrb: axil_wstrb_i, bready: axil_bready_i, arvalid: axil_arvalid_i, araddr: axil_araddr_i,
    rready: axil_rready_i
  };
  assign axil_awready_o = axil_rsp.awready;
  assign axil_wready_o  = axil_rsp.wready;
  assign axil_bvalid_o  = axil_rsp.bvalid;
  assign axil_bresp_o   = axil_rsp.bresp;
  assign axil_arready_o = axil_rsp.arready;
  assign axil_rvalid_o  = axil_rsp.rvalid;
  assign axil_rdata_o   = axil_rsp.rdata;
  assign axil_rresp_o   = axil_rsp.rresp;

  tlp_pkg::from_port_t       from_port[2];
  tlp_pkg::to_port_t         to_port  [2];
  tlp_pkg::request_beat_t    rx       [2];
  tlp_pkg::completion_beat_t tx       [2];
  logic                      rx_valid[2], rx_ready[2], tx_valid[2], tx_ready[2];

  // The link partner always agrees on FEC. A port without a MAC hears nothing.
  logic                    fec[2], link_up[2], frame_valid[2];
  bridge_pkg::eth_signal_t signal[2];

  always_comb begin
    for (int p = 0; p < 2; p++) begin
      link_up[p]         = p < wired_ports_i && eth_link_up_i[p];
      frame_valid[p]     = p < wired_ports_i && eth_rx_valid_i[p];
      signal[p]          = p < wired_ports_i ? eth_signal_i[p] : '0;
      signal[p].fec_lock = signal[p].fec_lock && fec[p];
    end
  end

  peer_pkg::from_endpoint_t from_adapter, from_endpoint;
  peer_pkg::to_endpoint_t   to_endpoint;
  dma_pkg::doorbell_t       ring;
  logic                     peer_down, ring_valid, ring_ready, ring_lost;
  logic [1:0]               rings_gone;

  always_comb begin
    from_endpoint         = from_adapter;
    from_endpoint.present = is_peer_i;
  end

  usp_peer_adapter u_peer_adapter (
    .clk_i, .rst_i, .core_i(to_endpoint), .core_o(from_adapter),
    .bar_flush_o(peer_down), .bar_cq_valid_o(), .bar_cq_ready_i(1'b1), .bar_cq_o(),
    .bar_cc_valid_i(1'b0), .bar_cc_ready_o(), .bar_cc_i('0),
    .link_up_i(peer_link_up_i), .cfg_max_payload_i(peer_cfg_max_payload_i),
    .bus_master_i(peer_bus_master_i),
    .cq_valid_i(peer_cq_valid_i), .cq_ready_o(peer_cq_ready_o), .cq_data_i(peer_cq_data_i),
    .cq_user_i(peer_cq_user_i), .cq_np_req_o(peer_cq_np_req_o),
    .cc_valid_o(peer_cc_valid_o), .cc_ready_i(peer_cc_ready_i), .cc_data_o(peer_cc_data_o),
    .cc_user_o(peer_cc_user_o),
    .doorbell_valid_o(ring_valid), .doorbell_ready_i(ring_ready), .doorbell_o(ring),
    .doorbells_gone_i(rings_gone), .doorbell_lost_i(ring_lost)
  );

  usp_wide_rq u_peer_rq (
    .clk_i, .rst_i(peer_down), .bus_master_i(peer_bus_master_i),
    .doorbell_valid_i(ring_valid), .doorbell_ready_o(ring_ready), .doorbell_i(ring),
    .gone_o(rings_gone), .lost_o(ring_lost),
    .rq_valid_o(peer_rq_valid_o), .rq_ready_i(peer_rq_ready_i), .rq_data_o(peer_rq_data_o),
    .rq_keep_o(peer_rq_keep_o), .rq_user_o(peer_rq_user_o),
    .seq_num_vld_i(peer_rq_seq_num_vld_i)
  );

  bridge_core #(.Attach(peer_pkg::ATTACH_EITHER)) u_core (
    .clk_i, .rst_i, .now_us_i, .idle_o,
    .identity_i('{card_id: card_id_i, core_on_card: core_on_card_i, wired_ports: wired_ports_i}),
    .eth_gbps_i, .eth_link_up_i(link_up),
    .eth_fec_o(fec), .eth_signal_i(signal), .eth_rx_lost_i('{default: 1'b0}),
    .eth_rx_valid_i(frame_valid), .eth_rx_data_i, .eth_rx_keep_i, .eth_rx_last_i, .eth_rx_error_i,
    .eth_tx_valid_o, .eth_tx_ready_i, .eth_tx_data_o, .eth_tx_keep_o, .eth_tx_last_o,
    .pcie_i(from_port), .pcie_o(to_port), .peer_i(from_endpoint), .peer_o(to_endpoint),
    .pcie_rx_valid_i(rx_valid), .pcie_rx_ready_o(rx_ready), .pcie_rx_i(rx),
    .pcie_tx_valid_o(tx_valid), .pcie_tx_ready_i(tx_ready), .pcie_tx_o(tx),
    .axil_i(axil_req), .axil_o(axil_rsp), .irq_o
  );

  for (genvar i = 0; i < 2; i++) begin : g_root_port
    tlp_pkg::training_t training;

    usp_link_monitor u_monitor (
      .clk_i, .rst_i(pcie_perst_o[i]), .training_o(training),
      .cfg_ltssm_state_i      (pcie_cfg_ltssm_state_i[i]),
      .cfg_current_speed_i    (pcie_cfg_current_speed_i[i]),
      .cfg_negotiated_width_i (pcie_cfg_negotiated_width_i[i]),
      .cfg_local_error_valid_i(pcie_cfg_local_error_valid_i[i]),
      .cfg_local_error_out_i  (pcie_cfg_local_error_out_i[i])
    );

    usp_root_port_adapter u_adapter (
      .clk_i, .rst_i,
      .core_i(to_port[i]), .core_o(from_port[i]),
      .rx_valid_o(rx_valid[i]), .rx_ready_i(rx_ready[i]), .rx_o(rx[i]),
      .tx_valid_i(tx_valid[i]), .tx_ready_o(tx_ready[i]), .tx_i(tx[i]),
      .link_up_i             (pcie_link_up_i[i]),
      .training_i            (training),
      .perst_o               (pcie_perst_o[i]),
      .rq_valid_o            (pcie_rq_valid_o[i]),
      .rq_ready_i            (pcie_rq_ready_i[i]),
      .rq_data_o             (pcie_rq_data_o[i]),
      .rq_keep_o             (pcie_rq_keep_o[i]),
      .rq_last_o             (pcie_rq_last_o[i]),
      .rq_user_o             (pcie_rq_user_o[i]),
      .rc_valid_i            (pcie_rc_valid_i[i]),
      .rc_ready_o            (pcie_rc_ready_o[i]),
      .rc_data_i             (pcie_rc_data_i[i]),
      .rc_keep_i             (pcie_rc_keep_i[i]),
      .rc_last_i             (pcie_rc_last_i[i]),
      .rc_user_i             (pcie_rc_user_i[i]),
      .cq_valid_i            (pcie_cq_valid_i[i]),
      .cq_ready_o            (pcie_cq_ready_o[i]),
      .cq_data_i             (pcie_cq_data_i[i]),
      .cq_keep_i             (pcie_cq_keep_i[i]),
      .cq_last_i             (pcie_cq_last_i[i]),
      .cq_user_i             (pcie_cq_user_i[i]),
      .cq_np_req_o           (pcie_cq_np_req_o[i]),
      .cc_valid_o            (pcie_cc_valid_o[i]),
      .cc_ready_i            (pcie_cc_ready_i[i]),
      .cc_data_o             (pcie_cc_data_o[i]),
      .cc_keep_o             (pcie_cc_keep_o[i]),
      .cc_last_o             (pcie_cc_last_o[i]),
      .cc_user_o             (pcie_cc_user_o[i]),
      .tfc_nph_av_i          (pcie_tfc_nph_av_i[i]),
      .tfc_npd_av_i          (pcie_tfc_npd_av_i[i]),
      .cfg_max_payload_i     (pcie_cfg_max_payload_i[i]),
      .cfg_mgmt_addr_o       (pcie_cfg_mgmt_addr_o[i]),
      .cfg_mgmt_read_o       (pcie_cfg_mgmt_read_o[i]),
      .cfg_mgmt_write_o      (pcie_cfg_mgmt_write_o[i]),
      .cfg_mgmt_write_data_o (pcie_cfg_mgmt_write_data_o[i]),
      .cfg_mgmt_byte_enable_o(pcie_cfg_mgmt_byte_enable_o[i]),
      .cfg_mgmt_read_data_i  (pcie_cfg_mgmt_read_data_i[i]),
      .cfg_mgmt_done_i       (pcie_cfg_mgmt_done_i[i])
    );
  end
endmodule
