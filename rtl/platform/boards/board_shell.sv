// What every board has: the clocks, two CMACs and the host's endpoint, around bridge_card. A top
// level adds its own pins, and in root mode the root ports' blocks.
module board_shell
  import bridge_pkg::*;
  import card_pkg::*;
#(
  parameter  int          OscillatorKhz = 125_000,
  parameter  bit          Peer          = 1'b1,
  parameter  int          RootLanes     = 8,
  parameter  logic [31:0] BuildId       = '0,
  localparam int          HostLanes     = Peer ? 16 : 4
) (
  input  logic                  osc_p_i,
  input  logic                  osc_n_i,

  input  logic                  host_refclk_p_i,
  input  logic                  host_refclk_n_i,
  input  logic                  host_perst_n_i,
  input  logic [HostLanes-1:0]  host_rx_p_i,
  input  logic [HostLanes-1:0]  host_rx_n_i,
  output logic [HostLanes-1:0]  host_tx_p_o,
  output logic [HostLanes-1:0]  host_tx_n_o,

  // Lanes are port 0's, and then port 1's.
  input  logic [EthPorts-1:0]   qsfp_refclk_p_i,
  input  logic [EthPorts-1:0]   qsfp_refclk_n_i,
  input  logic [EthPorts*4-1:0] qsfp_rx_p_i,
  input  logic [EthPorts*4-1:0] qsfp_rx_n_i,
  output logic [EthPorts*4-1:0] qsfp_tx_p_o,
  output logic [EthPorts*4-1:0] qsfp_tx_n_o,

  // In peer mode, tie these inputs to zero.
  output logic [RootPorts-1:0]  root_perst_o,  // Active high.
  input  logic                  root_clk_i[RootPorts],
  input  from_root_block_t      root_i    [RootPorts],
  output to_root_block_t        root_o    [RootPorts],

  // For LEDs: each is in a clock of its own.
  output logic                  running_o,
  output logic                  host_up_o,
  output logic [EthPorts-1:0]   aligned_o
);
  logic                clk, init_clk;
  logic                reset_wanted[EthPorts], restart_wanted[EthPorts], perst_wanted[RootPorts];
  logic [EthPorts-1:0] cmac_reset, cmac_restart;

  board_clocks #(.OscillatorKhz(OscillatorKhz), .Resets(RootPorts + 2 * EthPorts)) u_clocks (
    .osc_p_i, .osc_n_i, .clk_o(clk), .init_clk_o(init_clk), .running_o,
    .reset_i({
      perst_wanted[1], perst_wanted[0], restart_wanted[1], restart_wanted[0],
      reset_wanted[1], reset_wanted[0]
    }),
    .reset_o({root_perst_o, cmac_restart, cmac_reset})
  );

  logic          rx_clk[EthPorts], rx_reset[EthPorts], tx_clk[EthPorts], tx_reset[EthPorts];
  from_cmac_rx_t from_rx[EthPorts];
  to_cmac_rx_t   to_rx[EthPorts];
  from_cmac_tx_t from_tx[EthPorts];
  to_cmac_tx_t   to_tx[EthPorts];

  for (genvar p = 0; p < EthPorts; p++) begin : g_eth
    board_cmac #(.Port(p)) u_cmac (
      .refclk_p_i(qsfp_refclk_p_i[p]), .refclk_n_i(qsfp_refclk_n_i[p]),
      .rx_p_i(qsfp_rx_p_i[4*p+:4]), .rx_n_i(qsfp_rx_n_i[4*p+:4]),
      .tx_p_o(qsfp_tx_p_o[4*p+:4]), .tx_n_o(qsfp_tx_n_o[4*p+:4]),
      .init_clk_i(init_clk), .reset_i(cmac_reset[p]), .restart_i(cmac_restart[p]),
      .rx_clk_o(rx_clk[p]), .rx_reset_o(rx_reset[p]), .rx_o(from_rx[p]), .rx_i(to_rx[p]),
      .tx_clk_o(tx_clk[p]), .tx_reset_o(tx_reset[p]), .tx_o(from_tx[p]), .tx_i(to_tx[p])
    );

    assign aligned_o[p] = from_rx[p].stat_rx_aligned;
  end

  logic             host_clk;
  from_host_block_t from_host;
  from_peer_block_t from_peer;
  /* verilator lint_off UNUSEDSIGNAL */
  to_host_block_t   to_host;
  to_peer_block_t   to_peer;
  /* verilator lint_on UNUSEDSIGNAL */

  if (Peer) begin : g_peer
    assign from_host = '0;

    board_pcie #(
      .Endpoint(1'b1), .Lanes(HostLanes), .from_t(from_peer_block_t), .to_t(to_peer_block_t)
    ) u_pcie (
      .refclk_p_i(host_refclk_p_i), .refclk_n_i(host_refclk_n_i), .reset_n_i(host_perst_n_i),
      .rx_p_i(host_rx_p_i), .rx_n_i(host_rx_n_i), .tx_p_o(host_tx_p_o), .tx_n_o(host_tx_n_o),
      .clk_o(host_clk), .link_up_o(host_up_o), .block_o(from_peer), .block_i(to_peer)
    );
  end else begin : g_host
    assign from_peer = '0;

    board_pcie #(
      .Endpoint(1'b1), .Lanes(HostLanes), .from_t(from_host_block_t), .to_t(to_host_block_t)
    ) u_pcie (
      .refclk_p_i(host_refclk_p_i), .refclk_n_i(host_refclk_n_i), .reset_n_i(host_perst_n_i),
      .rx_p_i(host_rx_p_i), .rx_n_i(host_rx_n_i), .tx_p_o(host_tx_p_o), .tx_n_o(host_tx_n_o),
      .clk_o(host_clk), .link_up_o(host_up_o), .block_o(from_host), .block_i(to_host)
    );
  end

  bridge_card #(.Peer(Peer), .RootWidth(32 * RootLanes), .BuildId(BuildId)) u_card (
    .clk_i(clk), .clk_locked_i(running_o),
    .identity_i('{wired_ports: 2'(EthPorts), default: '0}),
    .cmac_reset_o(reset_wanted), .cmac_restart_o(restart_wanted),
    .cmac_rx_clk_i(rx_clk), .cmac_rx_reset_i(rx_reset), .cmac_rx_i(from_rx), .cmac_rx_o(to_rx),
    .cmac_tx_clk_i(tx_clk), .cmac_tx_reset_i(tx_reset), .cmac_tx_i(from_tx), .cmac_tx_o(to_tx),
    .root_perst_o(perst_wanted), .root_clk_i, .root_i, .root_o,
    .host_clk_i(host_clk), .host_i(from_host), .host_o(to_host),
    .peer_i(from_peer), .peer_o(to_peer)
  );
endmodule
