// Two cores on an Alveo U55C in a bifurcated slot. Core 0 has lanes 0 to 7 and the cage QSFP0, and
// core 1 has lanes 8 to 15 and QSFP1. The pins are those of u55_top, and one more clock.
module u55_dual_top
  import bridge_pkg::*;
#(
  parameter logic [31:0] BuildId = '0
) (
  input  logic                  osc_p_i,
  input  logic                  osc_n_i,
  output logic [5:0]            led_o,
  output logic                  hbm_cattrip_o,

  // Two copies of the slot's clock. The first enters beside lanes 0 to 7.
  input  logic                  first_refclk_p_i,
  input  logic                  first_refclk_n_i,
  input  logic                  host_refclk_p_i,
  input  logic                  host_refclk_n_i,
  input  logic                  host_perst_n_i,
  input  logic [15:0]           host_rx_p_i,
  input  logic [15:0]           host_rx_n_i,
  output logic [15:0]           host_tx_p_o,
  output logic [15:0]           host_tx_n_o,

  input  logic [EthPorts-1:0]   qsfp_refclk_p_i,
  input  logic [EthPorts-1:0]   qsfp_refclk_n_i,
  input  logic [EthPorts*4-1:0] qsfp_rx_p_i,
  input  logic [EthPorts*4-1:0] qsfp_rx_n_i,
  output logic [EthPorts*4-1:0] qsfp_tx_p_o,
  output logic [EthPorts*4-1:0] qsfp_tx_n_o
);
  logic [EthPorts-1:0] aligned, host_up;

  board_shell #(.OscillatorKhz(100_000), .BuildId(BuildId)) u_shell (
    .osc_p_i, .osc_n_i, .host_perst_n_i,
    .host_refclk_p_i({host_refclk_p_i, first_refclk_p_i}),
    .host_refclk_n_i({host_refclk_n_i, first_refclk_n_i}),
    .host_rx_p_i, .host_rx_n_i, .host_tx_p_o, .host_tx_n_o,
    .qsfp_refclk_p_i, .qsfp_refclk_n_i, .qsfp_rx_p_i, .qsfp_rx_n_i, .qsfp_tx_p_o, .qsfp_tx_n_o,
    .root_perst_o(), .root_clk_i('{default: 1'b0}), .root_i('{default: '0}), .root_o(),
    .running_o(), .host_up_o(host_up), .aligned_o(aligned)
  );

  // Each cage has an activity LED, a green one and a yellow one.
  assign {led_o[3], led_o[0]} = host_up;
  assign {led_o[4], led_o[1]} = aligned;
  assign {led_o[5], led_o[2]} = ~aligned;

  // High, or left to its pull-up, this tells the card's controller that the HBM has overheated.
  assign hbm_cattrip_o = 1'b0;
endmodule
