// The bridge: Ethernet on one side, PCIe on the other, and no vendor's logic between.
// One clock, 250 MHz. Commands pass through the target; payload goes by way of the buffer alone.
module bridge_core
  import bridge_pkg::*;
  import mgmt_pkg::*;
#(
  parameter logic [31:0]       BuildId = '0,
  parameter peer_pkg::attach_e Attach  = peer_pkg::ATTACH_ROOT
) (
  input  logic       clk_i,
  input  logic       rst_i,
  input  time_us_t   now_us_i,  // May jump forward.
  input  identity_t  identity_i,
  // Once high for 16 cycles in a row, nothing happens until an input changes.
  output logic       idle_o,

  // MAC streams, without FCS. Only a last beat may be partial. A sent frame has no gaps.
  input  logic       eth_link_up_i [EthPorts],
  input  gbps_t      eth_gbps_i    [EthPorts],
  output logic       eth_fec_o     [EthPorts],
  input  eth_signal_t eth_signal_i [EthPorts],
  input  logic       eth_rx_lost_i [EthPorts],  // A frame was dropped on its way here.
  input  logic       eth_rx_valid_i[EthPorts],
  input  beat_t      eth_rx_data_i [EthPorts],
  input  lane_mask_t eth_rx_keep_i [EthPorts],
  input  logic       eth_rx_last_i [EthPorts],
  input  logic       eth_rx_error_i[EthPorts],
  output logic       eth_tx_valid_o[EthPorts],
  input  logic       eth_tx_ready_i[EthPorts],
  output beat_t      eth_tx_data_o [EthPorts],
  output lane_mask_t eth_tx_keep_o [EthPorts],
  output logic       eth_tx_last_o [EthPorts],

  // Root mode has root ports, on plain TLPs: the devices' requests come in, and their
  // completions go out.
  input  tlp_pkg::from_port_t       pcie_i         [RootPorts],
  output tlp_pkg::to_port_t         pcie_o         [RootPorts],
  input  logic                      pcie_rx_valid_i[RootPorts],
  output logic                      pcie_rx_ready_o[RootPorts],
  input  tlp_pkg::request_beat_t    pcie_rx_i      [RootPorts],
  output logic                      pcie_tx_valid_o[RootPorts],
  input  logic                      pcie_tx_ready_i[RootPorts],
  output tlp_pkg::completion_beat_t pcie_tx_o      [RootPorts],

  // Peer mode has one endpoint in their place. Tie the inputs of the other mode to zero.
  input  peer_pkg::from_endpoint_t  peer_i,
  output peer_pkg::to_endpoint_t    peer_o,

  input  axil_req_t  axil_i,
  output axil_rsp_t  axil_o,
  output logic       irq_o
);
  import seam_pkg::*;

  logic                    rst, is_peer, link_up[EthPorts];
  reg_req_t                reg_req[1:Blocks-1];
  report_t                 transports_report, storage_report;
  from_fabric_t            to_target;
  to_fabric_t              from_target;
  connections_t            connections;
  entry_pkg::entry_reply_t entry_reply[entry_pkg::Askers];
  to_buffer_t              to_buffer;
  from_buffer_t            from_buffer;
  profile_pkg::wire_use_t  wire_use[profile_pkg::Wires];
  profile_pkg::pcie_use_t  pcie_use[profile_pkg::PcieLinks];
  profile_pkg::level_t     free[profile_pkg::Pools];

  assign is_peer = Attach == peer_pkg::ATTACH_EITHER ? peer_i.present
                                                     : Attach == peer_pkg::ATTACH_PEER;

  transports u_transports (
    .clk_i, .rst_i(rst), .now_us_i, .reg_req_i(reg_req), .report_o(transports_report),
    .link_up_i(link_up), .wire_use_o(wire_use),
    .eth_rx_valid_i, .eth_rx_data_i, .eth_rx_keep_i, .eth_rx_last_i, .eth_rx_error_i,
    .eth_tx_valid_o, .eth_tx_ready_i, .eth_tx_data_o, .eth_tx_keep_o, .eth_tx_last_o,
    .target_o(to_target), .target_i(from_target),
    .connections_o(connections), .entry_reply_i(entry_reply),
    .buffer_o(to_buffer), .buffer_i(from_buffer)
  );

  storage #(.Attach(Attach)) u_storage (
    .clk_i, .rst_i(rst), .now_us_i, .reg_req_i(reg_req), .report_o(storage_report),
    .fabric_i(to_target), .fabric_o(from_target),
    .connections_i(connections), .entry_reply_o(entry_reply),
    .buffer_i(to_buffer), .buffer_o(from_buffer),
    .pcie_i, .pcie_rx_valid_i, .pcie_rx_ready_o, .pcie_rx_i,
    .pcie_o, .pcie_tx_valid_o, .pcie_tx_ready_i, .pcie_tx_o,
    .card_rst_i(rst_i), .is_peer_i(is_peer), .peer_i, .peer_o,
    .pcie_use_o(pcie_use), .free_o(free)
  );

  management #(.BuildId(BuildId)) u_management (
    .clk_i, .rst_i, .now_us_i, .is_peer_i(is_peer), .identity_i, .idle_o,
    .axil_i, .axil_o, .irq_o,
    .core_rst_o(rst), .reg_req_o(reg_req), .report_i(transports_report | storage_report),
    .eth_link_up_i, .eth_gbps_i, .eth_fec_o, .eth_signal_i, .eth_rx_lost_i, .link_up_o(link_up),
    .wire_use_i(wire_use), .pcie_use_i(pcie_use), .free_i(free)
  );
endmodule
