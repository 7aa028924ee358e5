// The core between a NIC and two of its MACs, on the NIC's clock and reset, with the root ports'
// hard blocks at the far end of the NIC's extra I/O. The driver polls, so no interrupt leaves.
module corundum_bridge
  import bridge_pkg::*;
  import corundum_pkg::*;
  import net_pkg::*;
#(
  parameter int RootWidth   = 128,
  parameter int RxUserWidth = 97,
  parameter int TxUserWidth = 17
) (
  input  logic                   clk_i,
  input  logic                   rst_i,

  input  mgmt_pkg::axil_req_t    axil_i,
  output mgmt_pkg::axil_rsp_t    axil_o,

  input  logic                   mac_rx_valid_i[EthPorts],
  input  mac_beat_t              mac_rx_i      [EthPorts],
  input  logic [RxUserWidth-1:0] mac_rx_user_i [EthPorts],
  output logic                   nic_rx_valid_o[EthPorts],
  input  logic                   nic_rx_ready_i[EthPorts],
  output mac_beat_t              nic_rx_o      [EthPorts],
  output logic [RxUserWidth-1:0] nic_rx_user_o [EthPorts],

  input  logic                   nic_tx_valid_i[EthPorts],
  output logic                   nic_tx_ready_o[EthPorts],
  input  mac_beat_t              nic_tx_i      [EthPorts],
  input  logic [TxUserWidth-1:0] nic_tx_user_i [EthPorts],
  output logic                   mac_tx_valid_o[EthPorts],
  input  logic                   mac_tx_ready_i[EthPorts],
  output mac_beat_t              mac_tx_o      [EthPorts],
  output logic [TxUserWidth-1:0] mac_tx_user_o [EthPorts],

  input  gpio_in_t               gpio_i,
  output gpio_out_t              gpio_o
);
  time_us_t now_us;
  station_t stations[EthPorts];

  microsecond_counter u_time (.clk_i, .rst_i, .now_us_o(now_us));

  corundum_stations u_stations (
    .clk_i, .rst_i, .request_i(axil_i), .response_i(axil_o), .stations_o(stations)
  );

  logic       link_up[EthPorts], fec_lock[EthPorts];
  eth_signal_t signal[EthPorts];
  logic       rx_valid[EthPorts], rx_last[EthPorts], rx_error[EthPorts];
  logic       tx_valid[EthPorts], tx_ready[EthPorts], tx_last[EthPorts];
  beat_t      rx_data[EthPorts], tx_data[EthPorts];
  lane_mask_t rx_keep[EthPorts], tx_keep[EthPorts];

  for (genvar p = 0; p < EthPorts; p++) begin : g_eth
    sync_bit u_link (.clk_i, .level_i(gpio_i.link_up[p]), .level_o(link_up[p]));
    sync_bit u_fec (.clk_i, .level_i(gpio_i.fec_lock[p]), .level_o(fec_lock[p]));

    assign signal[p] = '{fec_lock: fec_lock[p], aligned: link_up[p], default: '0};

    corundum_rx_split #(.UserWidth(RxUserWidth)) u_rx (
      .clk_i, .rst_i, .station_i(stations[p]),
      .mac_valid_i(mac_rx_valid_i[p]), .mac_i(mac_rx_i[p]), .mac_user_i(mac_rx_user_i[p]),
      .bridge_valid_o(rx_valid[p]), .bridge_o({rx_last[p], rx_keep[p], rx_data[p]}),
      .bridge_error_o(rx_error[p]),
      .nic_valid_o(nic_rx_valid_o[p]), .nic_ready_i(nic_rx_ready_i[p]), .nic_o(nic_rx_o[p]),
      .nic_user_o(nic_rx_user_o[p])
    );

    corundum_tx_merge #(.UserWidth(TxUserWidth)) u_tx (
      .clk_i, .rst_i,
      .nic_valid_i(nic_tx_valid_i[p]), .nic_ready_o(nic_tx_ready_o[p]), .nic_i(nic_tx_i[p]),
      .nic_user_i(nic_tx_user_i[p]),
      .bridge_valid_i(tx_valid[p]), .bridge_ready_o(tx_ready[p]),
      .bridge_i({tx_last[p], tx_keep[p], tx_data[p]}),
      .mac_valid_o(mac_tx_valid_o[p]), .mac_ready_i(mac_tx_ready_i[p]), .mac_o(mac_tx_o[p]),
      .mac_user_o(mac_tx_user_o[p])
    );
  end

  tlp_pkg::from_port_t       from_port[RootPorts];
  tlp_pkg::to_port_t         to_port[RootPorts];
  tlp_pkg::request_beat_t    request[RootPorts];
  tlp_pkg::completion_beat_t completion[RootPorts];
  logic                      request_valid[RootPorts], request_ready[RootPorts];
  logic                      completion_valid[RootPorts], completion_ready[RootPorts];

  for (genvar p = 0; p < RootPorts; p++) begin : g_root
    usp_root_port #(.Width(RootWidth)) u_port (
      .clk_i, .rst_i, .core_i(to_port[p]), .core_o(from_port[p]), .perst_o(gpio_o.root[p].perst),
      .rx_valid_o(request_valid[p]), .rx_ready_i(request_ready[p]), .rx_o(request[p]),
      .tx_valid_i(completion_valid[p]), .tx_ready_o(completion_ready[p]), .tx_i(completion[p]),
      .user_clk_i(gpio_i.root[p].user_clk), .block_i(gpio_i.root[p].block),
      .block_o(gpio_o.root[p].block)
    );
  end

  bridge_core u_core (
    .clk_i, .rst_i, .now_us_i(now_us), .idle_o(),
    .identity_i('{wired_ports: 2'(EthPorts), default: '0}),
    .eth_link_up_i(link_up), .eth_fec_o(), .eth_signal_i(signal),
    .eth_gbps_i('{default: 8'd100}),
    .eth_rx_lost_i('{default: 1'b0}),
    .eth_rx_valid_i(rx_valid), .eth_rx_data_i(rx_data), .eth_rx_keep_i(rx_keep),
    .eth_rx_last_i(rx_last), .eth_rx_error_i(rx_error),
    .eth_tx_valid_o(tx_valid), .eth_tx_ready_i(tx_ready), .eth_tx_data_o(tx_data),
    .eth_tx_keep_o(tx_keep), .eth_tx_last_o(tx_last),
    .pcie_i(from_port), .pcie_o(to_port), .peer_i('0), .peer_o(),
    .pcie_rx_valid_i(request_valid), .pcie_rx_ready_o(request_ready), .pcie_rx_i(request),
    .pcie_tx_valid_o(completion_valid), .pcie_tx_ready_i(completion_ready), .pcie_tx_o(completion),
    .axil_i, .axil_o, .irq_o()
  );
endmodule
