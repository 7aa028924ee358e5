// The daemon's way in, and the stall profile.
module management
  import bridge_pkg::*;
  import mgmt_pkg::*;
  import profile_pkg::*;
  import seam_pkg::*;
#(
  parameter logic [31:0] BuildId = '0
) (
  input  logic      clk_i,
  input  logic      rst_i,
  input  time_us_t  now_us_i,
  input  logic      is_peer_i,
  input  identity_t identity_i,
  output logic      idle_o,

  input  axil_req_t axil_i,
  output axil_rsp_t axil_o,
  output logic      irq_o,

  output logic      core_rst_o,
  output reg_req_t  reg_req_o[1:Blocks-1],
  input  report_t   report_i,

  input  logic      eth_link_up_i [EthPorts],
  input  gbps_t     eth_gbps_i    [EthPorts],
  output logic      eth_fec_o     [EthPorts],
  input  eth_signal_t eth_signal_i[EthPorts],
  input  logic      eth_rx_lost_i [EthPorts],
  output logic      link_up_o     [EthPorts],

  input  wire_use_t wire_use_i[Wires],
  input  pcie_use_t pcie_use_i[PcieLinks],
  input  level_t    free_i    [Pools]
);
  logic     hush, mgmt_idle, profile_idle, profile_rst;
  reg_rsp_t profile_rsp;
  probe_t   probes[Stages];

  assign idle_o = mgmt_idle && profile_idle && !report_i.busy;

  // A port finishes the frame that it has begun when its link goes down, so no reset cuts one.
  always_comb for (int p = 0; p < EthPorts; p++) link_up_o[p] = eth_link_up_i[p] && !hush;

  always_comb for (int s = 0; s < Stages; s++) probes[s] = report_i.probes[s];

  mgmt #(.BuildId(BuildId)) u_mgmt (
    .clk_i, .rst_i, .now_us_i, .is_peer_i, .identity_i,
    .axil_i, .axil_o, .irq_o, .idle_o(mgmt_idle),
    .reg_req_o, .reg_rsp_i(report_i.rsp | profile_rsp), .irqs_i(report_i.irqs),
    .hush_o(hush), .core_rst_o,
    .fec_enable_o(eth_fec_o), .signal_i(eth_signal_i), .rx_lost_i(eth_rx_lost_i),
    .gbps_i(eth_gbps_i)
  );

  reset_copies u_reset (.clk_i, .rst_i(core_rst_o), .rst_o(profile_rst));

  profile u_profile (
    .clk_i, .rst_i(profile_rst), .reg_req_i(reg_req_o[BLOCK_PROFILE]), .reg_rsp_o(profile_rsp),
    .idle_o(profile_idle), .probes_i(probes), .wires_i(wire_use_i), .pcie_i(pcie_use_i), .free_i
  );
endmodule
