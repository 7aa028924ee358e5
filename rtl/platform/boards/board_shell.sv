// What every board has: the clocks, the DNA and two CMACs, and for each core its endpoint and its
// bridge_card. A build with one wired port gets two cores, which halve the slot's lanes. A top level
// adds its own pins, and in root mode the root ports' blocks.
module board_shell
  import bridge_pkg::*;
  import card_pkg::*;
#(
  parameter  int          OscillatorKhz = 125_000,
  parameter  bit          Peer          = 1'b1,
  parameter  int          RootLanes     = 8,
  parameter  logic [31:0] BuildId       = '0,
  localparam int          Cores         = EthPorts / WiredPorts,
  localparam int          HostLanes     = Peer ? 16 : 4
) (
  input  logic                  osc_p_i,
  input  logic                  osc_n_i,

  // Lanes are core 0's, and then core 1's.
  input  logic [Cores-1:0]      host_refclk_p_i,
  input  logic [Cores-1:0]      host_refclk_n_i,
  input  logic                  host_perst_n_i,
  input  logic [HostLanes-1:0]  host_rx_p_i,
  input  logic [HostLanes-1:0]  host_rx_n_i,
  output logic [HostLanes-1:0]  host_tx_p_o,
  output logic [HostLanes-1:0]  host_tx_n_o,

  // Lanes are the first cage's, and then the second's.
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
  output logic [Cores-1:0]      host_up_o,
  output logic [EthPorts-1:0]   aligned_o
);
  localparam int LinkLanes = HostLanes / Cores;

  if (Cores > 1 && !Peer) begin : g_check
    $fatal(1, "board_shell: two cores need peer mode");
  end

  logic                 clk, init_clk, dna_valid;
  logic [95:0]          dna;
  logic [RootPorts-1:0] perst_wanted;
  logic [EthPorts-1:0]  reset_wanted, restart_wanted, cmac_reset, cmac_restart;

  board_clocks #(.OscillatorKhz(OscillatorKhz), .Resets(RootPorts + 2 * EthPorts)) u_clocks (
    .osc_p_i, .osc_n_i, .clk_o(clk), .init_clk_o(init_clk), .running_o,
    .reset_i({perst_wanted, restart_wanted, reset_wanted}),
    .reset_o({root_perst_o, cmac_restart, cmac_reset})
  );

  // The cores stay in reset until this is valid, so no host can read a part of it.
  board_dna u_dna (
    .clk_i(clk), .slow_clk_i(init_clk), .running_i(running_o), .valid_o(dna_valid), .dna_o(dna)
  );

  for (genvar c = 0; c < Cores; c++) begin : g_core
    logic          reset[WiredPorts], restart[WiredPorts];
    logic          rx_clk[WiredPorts], rx_reset[WiredPorts];
    logic          tx_clk[WiredPorts], tx_reset[WiredPorts];
    from_cmac_rx_t from_rx[WiredPorts];
    to_cmac_rx_t   to_rx[WiredPorts];
    from_cmac_tx_t from_tx[WiredPorts];
    to_cmac_tx_t   to_tx[WiredPorts];

    for (genvar p = 0; p < WiredPorts; p++) begin : g_eth
      localparam int Cage = c * WiredPorts + p;

      board_cmac #(.Port(Cage)) u_cmac (
        .refclk_p_i(qsfp_refclk_p_i[Cage]), .refclk_n_i(qsfp_refclk_n_i[Cage]),
        .rx_p_i(qsfp_rx_p_i[4*Cage+:4]), .rx_n_i(qsfp_rx_n_i[4*Cage+:4]),
        .tx_p_o(qsfp_tx_p_o[4*Cage+:4]), .tx_n_o(qsfp_tx_n_o[4*Cage+:4]),
        .init_clk_i(init_clk), .reset_i(cmac_reset[Cage]), .restart_i(cmac_restart[Cage]),
        .rx_clk_o(rx_clk[p]), .rx_reset_o(rx_reset[p]), .rx_o(from_rx[p]), .rx_i(to_rx[p]),
        .tx_clk_o(tx_clk[p]), .tx_reset_o(tx_reset[p]), .tx_o(from_tx[p]), .tx_i(to_tx[p])
      );

      assign {reset_wanted[Cage], restart_wanted[Cage]} = {reset[p], restart[p]};
      assign aligned_o[Cage] = from_rx[p].stat_rx_aligned;
    end

    logic             host_clk;
    from_host_block_t from_host;
    from_peer_block_t from_peer;
    /* verilator lint_off UNUSEDSIGNAL */
    to_host_block_t   to_host;
    to_peer_block_t   to_peer;
    logic             perst[RootPorts];
    to_root_block_t   to_root[RootPorts];
    /* verilator lint_on UNUSEDSIGNAL */

    if (Peer) begin : g_peer
      localparam int First = c * LinkLanes;

      assign from_host = '0;

      board_pcie #(
        .Endpoint(1'b1), .Port(c), .Lanes(LinkLanes),
        .from_t(from_peer_block_t), .to_t(to_peer_block_t)
      ) u_pcie (
        .refclk_p_i(host_refclk_p_i[c]), .refclk_n_i(host_refclk_n_i[c]),
        .rx_p_i(host_rx_p_i[First+:LinkLanes]), .rx_n_i(host_rx_n_i[First+:LinkLanes]),
        .tx_p_o(host_tx_p_o[First+:LinkLanes]), .tx_n_o(host_tx_n_o[First+:LinkLanes]),
        .reset_n_i(host_perst_n_i), .clk_o(host_clk), .link_up_o(host_up_o[c]),
        .block_o(from_peer), .block_i(to_peer)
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
      .clk_i(clk), .clk_locked_i(dna_valid),
      .identity_i('{card_id: dna, core_on_card: 1'(c), wired_ports: 2'(WiredPorts)}),
      .cmac_reset_o(reset), .cmac_restart_o(restart),
      .cmac_rx_clk_i(rx_clk), .cmac_rx_reset_i(rx_reset), .cmac_rx_i(from_rx), .cmac_rx_o(to_rx),
      .cmac_tx_clk_i(tx_clk), .cmac_tx_reset_i(tx_reset), .cmac_tx_i(from_tx), .cmac_tx_o(to_tx),
      .root_perst_o(perst), .root_clk_i, .root_i, .root_o(to_root),
      .host_clk_i(host_clk), .host_i(from_host), .host_o(to_host),
      .peer_i(from_peer), .peer_o(to_peer)
    );

    if (c == 0) begin : g_roots
      assign perst_wanted = {perst[1], perst[0]};
      assign root_o       = to_root;
    end
  end
endmodule
