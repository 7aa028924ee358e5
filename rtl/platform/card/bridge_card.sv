// All the logic of a card with AMD UltraScale+ hard blocks: the core, and what joins it to two
// CMACs, and either two root ports and the host's endpoint, or the wide endpoint of peer mode.
// Every block's clock is its own, and may stop. Only the loss of the core's clock resets the core;
// the host's resets end at the endpoint.
module bridge_card
  import bridge_pkg::*;
  import card_pkg::*;
#(
  parameter bit          Peer      = 1'b0,  // Tie the inputs of the other mode to zero.
  parameter int          RootWidth = 256,  // 256 for Gen3 x8, 128 for x4.
  parameter logic [31:0] BuildId   = '0
) (
  input  logic             clk_i,  // 250 MHz, from the board's own oscillator.
  input  logic             clk_locked_i,  // Asynchronous.
  input  mgmt_pkg::identity_t identity_i,  // Steady while clk_locked_i is high.

  output logic             cmac_reset_o   [EthPorts],  // In clk_i's domain, for sys_reset.
  output logic             cmac_restart_o [EthPorts],  // The same, for gtwiz_reset_rx_datapath.
  input  logic             cmac_rx_clk_i  [EthPorts],
  input  logic             cmac_rx_reset_i[EthPorts],
  input  from_cmac_rx_t    cmac_rx_i      [EthPorts],
  output to_cmac_rx_t      cmac_rx_o      [EthPorts],
  input  logic             cmac_tx_clk_i  [EthPorts],
  input  logic             cmac_tx_reset_i[EthPorts],
  input  from_cmac_tx_t    cmac_tx_i      [EthPorts],
  output to_cmac_tx_t      cmac_tx_o      [EthPorts],

  /* verilator lint_off UNUSEDSIGNAL */
  output logic             root_perst_o[RootPorts],  // In clk_i's domain, and active high.
  input  logic             root_clk_i  [RootPorts],
  input  from_root_block_t root_i      [RootPorts],
  output to_root_block_t   root_o      [RootPorts],

  input  logic             host_clk_i,
  input  from_host_block_t host_i,
  output to_host_block_t   host_o,
  input  from_peer_block_t peer_i,  // On host_clk_i too.
  output to_peer_block_t   peer_o
  /* verilator lint_on UNUSEDSIGNAL */
);
  logic     locked, rst, irq;
  time_us_t now_us;

  sync_bit u_locked (.clk_i, .level_i(clk_locked_i), .level_o(locked));
  pulse_stretcher u_reset (.clk_i, .cause_i(!locked), .level_o(rst));
  microsecond_counter u_time (.clk_i, .rst_i(rst), .now_us_o(now_us));

  logic        link_up[EthPorts], fec[EthPorts], rx_lost[EthPorts];
  eth_signal_t signal[EthPorts];
  logic        rx_valid[EthPorts], rx_last[EthPorts], rx_error[EthPorts];
  logic        tx_valid[EthPorts], tx_ready[EthPorts], tx_last[EthPorts];
  beat_t       rx_data[EthPorts], tx_data[EthPorts];
  lane_mask_t  rx_keep[EthPorts], tx_keep[EthPorts];

  for (genvar p = 0; p < EthPorts; p++) begin : g_eth
    logic fec_q, underrun;

    // A CMAC takes up a change of FEC only in a reset.
    always_ff @(posedge clk_i) fec_q <= fec[p];

    pulse_stretcher u_reset (
      .clk_i, .cause_i(rst || fec_q != fec[p] || underrun), .level_o(cmac_reset_o[p])
    );
    sync_bit u_fec (
      .clk_i(cmac_rx_clk_i[p]), .level_i(fec_q), .level_o(cmac_rx_o[p].ctl_rx_rsfec_enable)
    );

    cmac_receiver u_rx (
      .mac_clk_i(cmac_rx_clk_i[p]), .mac_rst_i(cmac_rx_reset_i[p]), .mac_i(cmac_rx_i[p]),
      .clk_i, .rst_i(rst), .link_up_o(link_up[p]), .signal_o(signal[p]), .lost_o(rx_lost[p]),
      .valid_o(rx_valid[p]), .data_o(rx_data[p]), .keep_o(rx_keep[p]), .last_o(rx_last[p]),
      .error_o(rx_error[p]), .restart_o(cmac_restart_o[p])
    );

    cmac_transmitter u_tx (
      .clk_i, .rst_i(rst), .link_up_i(link_up[p]), .aligned_i(signal[p].aligned), .fec_i(fec_q),
      .underrun_o(underrun), .valid_i(tx_valid[p]),
      .ready_o(tx_ready[p]), .data_i(tx_data[p]), .keep_i(tx_keep[p]), .last_i(tx_last[p]),
      .mac_clk_i(cmac_tx_clk_i[p]), .mac_rst_i(cmac_tx_reset_i[p]), .mac_i(cmac_tx_i[p]),
      .mac_o(cmac_tx_o[p])
    );
  end

  /* verilator lint_off UNUSEDSIGNAL */
  tlp_pkg::from_port_t       from_port[RootPorts];
  tlp_pkg::to_port_t         to_port[RootPorts];
  tlp_pkg::request_beat_t    request[RootPorts];
  tlp_pkg::completion_beat_t completion[RootPorts];
  logic                      request_valid[RootPorts], request_ready[RootPorts];
  logic                      completion_valid[RootPorts], completion_ready[RootPorts];
  peer_pkg::from_endpoint_t  from_endpoint;
  peer_pkg::to_endpoint_t    to_endpoint;
  /* verilator lint_on UNUSEDSIGNAL */
  mgmt_pkg::axil_req_t       axil_req;
  mgmt_pkg::axil_rsp_t       axil_rsp;

  for (genvar p = 0; p < (Peer ? 0 : RootPorts); p++) begin : g_root
    usp_root_port #(.Width(RootWidth)) u_port (
      .clk_i, .rst_i(rst), .core_i(to_port[p]), .core_o(from_port[p]), .perst_o(root_perst_o[p]),
      .rx_valid_o(request_valid[p]), .rx_ready_i(request_ready[p]), .rx_o(request[p]),
      .tx_valid_i(completion_valid[p]), .tx_ready_o(completion_ready[p]), .tx_i(completion[p]),
      .user_clk_i(root_clk_i[p]), .block_i(root_i[p]), .block_o(root_o[p])
    );
  end

  if (Peer) begin : g_peer
    usp_peer_endpoint u_endpoint (
      .clk_i, .rst_i(rst), .core_i(to_endpoint), .core_o(from_endpoint),
      .axil_o(axil_req), .axil_i(axil_rsp), .irq_i(irq),
      .user_clk_i(host_clk_i), .block_i(peer_i), .block_o(peer_o)
    );

    assign host_o = '0;

    for (genvar p = 0; p < RootPorts; p++) begin : g_no_root
      assign {from_port[p], request[p], request_valid[p], completion_ready[p]} = '0;
      assign root_o[p]       = '0;
      assign root_perst_o[p] = 1'b1;
    end
  end else begin : g_host
    usp_endpoint u_endpoint (
      .clk_i, .rst_i(rst), .axil_o(axil_req), .axil_i(axil_rsp), .irq_i(irq),
      .user_clk_i(host_clk_i), .block_i(host_i), .block_o(host_o)
    );

    assign from_endpoint = '0;
    assign peer_o        = '0;
  end

  bridge_core #(
    .BuildId(BuildId), .Attach(Peer ? peer_pkg::ATTACH_PEER : peer_pkg::ATTACH_ROOT)
  ) u_core (
    .clk_i, .rst_i(rst), .now_us_i(now_us), .identity_i, .idle_o(),
    .eth_gbps_i('{default: 8'd100}),
    .eth_link_up_i(link_up), .eth_fec_o(fec), .eth_signal_i(signal), .eth_rx_lost_i(rx_lost),
    .eth_rx_valid_i(rx_valid), .eth_rx_data_i(rx_data), .eth_rx_keep_i(rx_keep),
    .eth_rx_last_i(rx_last), .eth_rx_error_i(rx_error),
    .eth_tx_valid_o(tx_valid), .eth_tx_ready_i(tx_ready), .eth_tx_data_o(tx_data),
    .eth_tx_keep_o(tx_keep), .eth_tx_last_o(tx_last),
    .pcie_i(from_port), .pcie_o(to_port), .peer_i(from_endpoint), .peer_o(to_endpoint),
    .pcie_rx_valid_i(request_valid), .pcie_rx_ready_o(request_ready), .pcie_rx_i(request),
    .pcie_tx_valid_o(completion_valid), .pcie_tx_ready_i(completion_ready), .pcie_tx_o(completion),
    .axil_i(axil_req), .axil_o(axil_rsp), .irq_o(irq)
  );
endmodule
