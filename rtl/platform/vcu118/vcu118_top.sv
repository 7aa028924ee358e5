// The bridge on an AMD VCU118, with its SSDs on the FMC+ connector.
module vcu118_top
  import bridge_pkg::*;
  import card_pkg::*;
#(
  parameter int          RootLanes = 4,  // Of each root port: 4 or 8.
  parameter logic [31:0] BuildId   = '0
) (
  input  logic                           clk_125_p_i,
  input  logic                           clk_125_n_i,
  output logic [7:0]                     led_o,

  input  logic                           host_refclk_p_i,
  input  logic                           host_refclk_n_i,
  input  logic                           host_perst_n_i,
  input  logic [3:0]                     host_rx_p_i,
  input  logic [3:0]                     host_rx_n_i,
  output logic [3:0]                     host_tx_p_o,
  output logic [3:0]                     host_tx_n_o,

  // Lanes are port 0's, and then port 1's.
  input  logic [EthPorts-1:0]            qsfp_refclk_p_i,
  input  logic [EthPorts-1:0]            qsfp_refclk_n_i,
  input  logic [EthPorts*4-1:0]          qsfp_rx_p_i,
  input  logic [EthPorts*4-1:0]          qsfp_rx_n_i,
  output logic [EthPorts*4-1:0]          qsfp_tx_p_o,
  output logic [EthPorts*4-1:0]          qsfp_tx_n_o,
  input  logic [EthPorts-1:0]            qsfp_present_n_i,
  output logic [EthPorts-1:0]            qsfp_select_n_o,
  output logic [EthPorts-1:0]            qsfp_reset_n_o,
  output logic [EthPorts-1:0]            qsfp_low_power_o,

  input  logic [RootPorts-1:0]           root_refclk_p_i,
  input  logic [RootPorts-1:0]           root_refclk_n_i,
  input  logic [RootPorts*RootLanes-1:0] root_rx_p_i,
  input  logic [RootPorts*RootLanes-1:0] root_rx_n_i,
  output logic [RootPorts*RootLanes-1:0] root_tx_p_o,
  output logic [RootPorts*RootLanes-1:0] root_tx_n_o,
  output logic [RootPorts-1:0]           root_perst_o,  // Active high, as the carrier wants it.
  output logic                           second_ssd_off_o
);
  logic                clk, init_clk, running;
  logic                cmac_reset_wanted[EthPorts], perst_wanted[RootPorts];
  logic [EthPorts-1:0] cmac_reset;

  vcu118_clocks #(.Resets(RootPorts + EthPorts)) u_clocks (
    .ref_p_i(clk_125_p_i), .ref_n_i(clk_125_n_i),
    .clk_o(clk), .init_clk_o(init_clk), .running_o(running),
    .reset_i({perst_wanted[1], perst_wanted[0], cmac_reset_wanted[1], cmac_reset_wanted[0]}),
    .reset_o({root_perst_o, cmac_reset})
  );

  logic          rx_clk[EthPorts], rx_reset[EthPorts], tx_clk[EthPorts], tx_reset[EthPorts];
  from_cmac_rx_t from_rx[EthPorts];
  to_cmac_rx_t   to_rx[EthPorts];
  from_cmac_tx_t from_tx[EthPorts];
  to_cmac_tx_t   to_tx[EthPorts];

  for (genvar p = 0; p < EthPorts; p++) begin : g_eth
    vcu118_cmac #(.Port(p)) u_cmac (
      .refclk_p_i(qsfp_refclk_p_i[p]), .refclk_n_i(qsfp_refclk_n_i[p]),
      .rx_p_i(qsfp_rx_p_i[4*p+:4]), .rx_n_i(qsfp_rx_n_i[4*p+:4]),
      .tx_p_o(qsfp_tx_p_o[4*p+:4]), .tx_n_o(qsfp_tx_n_o[4*p+:4]),
      .init_clk_i(init_clk), .reset_i(cmac_reset[p]),
      .rx_clk_o(rx_clk[p]), .rx_reset_o(rx_reset[p]), .rx_o(from_rx[p]), .rx_i(to_rx[p]),
      .tx_clk_o(tx_clk[p]), .tx_reset_o(tx_reset[p]), .tx_o(from_tx[p]), .tx_i(to_tx[p])
    );
  end

  // Nothing talks to the modules over I2C, so they run as they power up.
  assign qsfp_select_n_o  = '1;
  assign qsfp_reset_n_o   = '1;
  assign qsfp_low_power_o = '0;

  logic             root_clk[RootPorts];
  from_root_block_t from_root[RootPorts];
  to_root_block_t   to_root[RootPorts];

  for (genvar p = 0; p < RootPorts; p++) begin : g_root
    localparam int First = RootLanes * p;

    vcu118_pcie #(.Port(p), .Lanes(RootLanes)) u_pcie (
      .refclk_p_i(root_refclk_p_i[p]), .refclk_n_i(root_refclk_n_i[p]),
      .rx_p_i(root_rx_p_i[First+:RootLanes]), .rx_n_i(root_rx_n_i[First+:RootLanes]),
      .tx_p_o(root_tx_p_o[First+:RootLanes]), .tx_n_o(root_tx_n_o[First+:RootLanes]),
      .reset_n_i(!root_perst_o[p]), .clk_o(root_clk[p]),
      .block_o(from_root[p]), .block_i(to_root[p]),
      .msi_enable_o(), .msi_sent_o(), .msi_fail_o(), .msi_i(1'b0),
      .flr_in_process_o(), .flr_done_i(1'b0)
    );
  end

  assign second_ssd_off_o = 1'b0;

  logic             host_clk;
  from_host_block_t from_host;
  to_host_block_t   to_host;
  to_root_block_t   to_endpoint;
  /* verilator lint_off UNUSEDSIGNAL */
  from_root_block_t from_endpoint;
  /* verilator lint_on UNUSEDSIGNAL */

  always_comb begin
    to_endpoint                = '0;
    to_endpoint.cc             = to_host.cc;
    to_endpoint.cq_tready      = to_host.cq_tready;
    to_endpoint.rc_tready      = 1'b1;
    to_endpoint.pcie_cq_np_req = 2'b01;
  end

  assign from_host.user_reset = from_endpoint.user_reset;
  assign from_host.cq         = from_endpoint.cq;
  assign from_host.cc_tready  = from_endpoint.cc_tready;

  vcu118_pcie #(.Endpoint(1'b1)) u_host (
    .refclk_p_i(host_refclk_p_i), .refclk_n_i(host_refclk_n_i),
    .rx_p_i(host_rx_p_i), .rx_n_i(host_rx_n_i), .tx_p_o(host_tx_p_o), .tx_n_o(host_tx_n_o),
    .reset_n_i(host_perst_n_i), .clk_o(host_clk), .block_o(from_endpoint), .block_i(to_endpoint),
    .msi_enable_o(from_host.cfg_interrupt_msi_enable), .msi_i(to_host.cfg_interrupt_msi_int),
    .msi_sent_o(from_host.cfg_interrupt_msi_sent), .msi_fail_o(from_host.cfg_interrupt_msi_fail),
    .flr_in_process_o(from_host.cfg_flr_in_process), .flr_done_i(to_host.cfg_flr_done)
  );

  bridge_card #(.RootWidth(32 * RootLanes), .BuildId(BuildId)) u_card (
    .clk_i(clk), .clk_locked_i(running), .cmac_reset_o(cmac_reset_wanted),
    .cmac_rx_clk_i(rx_clk), .cmac_rx_reset_i(rx_reset), .cmac_rx_i(from_rx), .cmac_rx_o(to_rx),
    .cmac_tx_clk_i(tx_clk), .cmac_tx_reset_i(tx_reset), .cmac_tx_i(from_tx), .cmac_tx_o(to_tx),
    .root_perst_o(perst_wanted), .root_clk_i(root_clk), .root_i(from_root), .root_o(to_root),
    .host_clk_i(host_clk), .host_i(from_host), .host_o(to_host)
  );

  assign led_o[0]   = running;
  assign led_o[1]   = from_endpoint.user_lnk_up;
  assign led_o[3:2] = {from_root[1].user_lnk_up, from_root[0].user_lnk_up};
  assign led_o[5:4] = ~qsfp_present_n_i;
  assign led_o[7:6] = {from_rx[1].stat_rx_aligned, from_rx[0].stat_rx_aligned};
endmodule
