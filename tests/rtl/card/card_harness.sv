// bridge_card with the plain signals that cocotbext's models drive. With WithCore 0 it holds only a
// port's and the host's crossings, whose core sides are then the ports called near_*. With Peer,
// the host's streams are those of the wide endpoint.
module card_harness
  import bridge_pkg::*;
  import card_pkg::*;
#(
  parameter  bit WithCore      = 1'b1,
  parameter  bit Peer          = 1'b0,
  parameter  int RootWidth     = 128,
  parameter  int RestartCycles = 1000,  // Without the core.
  localparam int HostWidth     = Peer ? 512 : 128,
  localparam int HostDwords    = HostWidth / 32,
  localparam int CqUserBits    = Peer ? 183 : 88,
  localparam int CcUserBits    = Peer ? 81 : 33
) (
  input  logic             clk_i, rst_i, mac_clk0, mac_clk1, root_clk0, root_clk1, host_clk,

  input  logic             mac_aligned, mac_rx_reset, mac_tx_reset,
  input  logic             mac_remote_fault, mac_hi_ber, mac_fec_lock,
  input  logic             mac_corrected, mac_uncorrected,
  output logic             mac_restart,
  output logic             mac_sys_reset, mac_rx_fec, mac_tx_fec, mac_tx_enable, mac_tx_rfi,
  input  logic             rx0_tvalid, rx0_tlast, rx0_tuser, rx1_tvalid, rx1_tlast, rx1_tuser,
  input  beat_t            rx0_tdata, rx1_tdata,
  input  lane_mask_t       rx0_tkeep, rx1_tkeep,
  input  logic             tx0_tready, tx1_tready,
  output logic             tx0_tvalid, tx0_tlast, tx1_tvalid, tx1_tlast,
  output beat_t            tx0_tdata, tx1_tdata,
  output lane_mask_t       tx0_tkeep, tx1_tkeep,

  output logic             root_perst0, root_perst1,
  input  from_root_block_t root_in0, root_in1,
  output to_root_block_t   root_out0, root_out1,

  input  logic             host_sys_reset, host_user_reset, flr_in_process,
  output logic             flr_done,
  input  logic             cq_tvalid, cq_tlast, cc_tready,
  output logic             cq_tready, cc_tvalid, cc_tlast,
  input  logic [HostWidth-1:0]  cq_tdata,
  input  logic [HostDwords-1:0] cq_tkeep,
  input  logic [CqUserBits-1:0] cq_tuser,
  output logic [HostWidth-1:0]  cc_tdata,
  output logic [HostDwords-1:0] cc_tkeep,
  output logic [CcUserBits-1:0] cc_tuser,
  input  logic [3:0]       msi_enable,
  input  logic             msi_sent, msi_fail,
  output logic [31:0]      msi_int,

  input  logic             user_lnk_up, rq_tready, pcie_rq_seq_num_vld0, pcie_rq_seq_num_vld1,
  input  logic [5:0]       pcie_rq_seq_num0, pcie_rq_seq_num1,
  input  logic [1:0]       cfg_max_payload,
  input  logic [15:0]      cfg_function_status,
  output logic [1:0]       pcie_cq_np_req,
  output logic             rq_tvalid, rq_tlast,
  output logic [511:0]     rq_tdata,
  output logic [15:0]      rq_tkeep,
  output logic [136:0]     rq_tuser,

  input  logic             near_irq, near_tx_valid,
  input  logic [576:0]     near_tx,  // last, keep and data.
  output logic             near_link_up, near_lost, near_tx_ready, near_rx_valid, near_underrun,
  output eth_signal_t      near_signal,
  output logic [577:0]     near_rx,  // error, last, keep and data.
  output logic             near_awvalid, near_wvalid, near_bready, near_arvalid, near_rready,
  output logic [23:0]      near_awaddr, near_araddr,
  output logic [31:0]      near_wdata,
  output logic [3:0]       near_wstrb,
  input  logic             near_awready, near_wready, near_bvalid, near_arready, near_rvalid,
  input  logic [1:0]       near_bresp, near_rresp,
  input  logic [31:0]      near_rdata
);
  from_cmac_rx_t    rx[2];
  to_cmac_rx_t      rx_control[2];
  to_cmac_tx_t      tx[2];
  from_host_block_t from_host;
  to_host_block_t   to_host;
  from_peer_block_t from_peer;
  to_peer_block_t   to_peer;
  logic [5:0]       status;

  assign status = {mac_aligned, mac_remote_fault, mac_hi_ber, mac_fec_lock, mac_corrected,
                   mac_uncorrected};
  assign rx[0] = {rx0_tvalid, rx0_tdata, rx0_tkeep, rx0_tlast, rx0_tuser, status};
  assign rx[1] = {rx1_tvalid, rx1_tdata, rx1_tkeep, rx1_tlast, rx1_tuser, status};
  assign {tx0_tvalid, tx0_tdata, tx0_tkeep, tx0_tlast, mac_tx_enable, mac_tx_rfi, mac_tx_fec} = tx[0];
  assign {tx1_tvalid, tx1_tdata, tx1_tkeep, tx1_tlast} = tx[1][$bits(to_cmac_tx_t)-1:3];
  assign mac_rx_fec = rx_control[0];

  if (Peer) begin : g_wide
    assign from_host = '0;
    assign from_peer = {host_user_reset, user_lnk_up, cq_tvalid, cq_tdata, cq_tuser, cc_tready,
                        rq_tready, pcie_rq_seq_num_vld1, pcie_rq_seq_num_vld0, cfg_max_payload,
                        cfg_function_status[2], msi_enable[0], msi_sent, msi_fail, flr_in_process};
    assign {cq_tready, pcie_cq_np_req, cc_tvalid, cc_tdata, cc_tuser, rq_tvalid, rq_tdata, rq_tkeep,
            rq_tuser, msi_int[0], flr_done} = to_peer;
    assign {msi_int[31:1], cc_tkeep, cc_tlast, rq_tlast} = {31'd0, 16'hFFFF, 1'b0, 1'b1};
  end else begin : g_narrow
    assign from_peer = '0;
    assign from_host = {host_user_reset, cq_tvalid, 256'(cq_tdata), 8'(cq_tkeep), cq_tlast,
                        cq_tuser, cc_tready, msi_enable[0], msi_sent, msi_fail, flr_in_process};
    assign {cq_tready, flr_done} = {to_host.cq_tready, to_host.cfg_flr_done};
    assign {cc_tvalid, cc_tlast} = {to_host.cc.tvalid, to_host.cc.tlast};
    assign {cc_tdata, cc_tkeep}  = {to_host.cc.tdata[127:0], to_host.cc.tkeep[3:0]};
    assign cc_tuser              = to_host.cc.tuser[32:0];
    assign msi_int               = 32'(to_host.cfg_interrupt_msi_int);
  end

  if (WithCore) begin : g_card
    logic           sys_reset[2], restart[2], perst[2];
    to_root_block_t to_root[2];

    bridge_card #(.Peer(Peer), .RootWidth(RootWidth), .BuildId(32'hB01D_1D00)) u_card (
      .clk_i, .clk_locked_i(!rst_i), .cmac_reset_o(sys_reset), .cmac_restart_o(restart),
      .identity_i('{card_id: 96'h4002_0000_0123_4567_89AB_CDEF, core_on_card: 0, wired_ports: 2}),
      .cmac_rx_clk_i('{mac_clk0, mac_clk1}), .cmac_rx_reset_i('{default: mac_rx_reset}),
      .cmac_rx_i(rx), .cmac_rx_o(rx_control),
      .cmac_tx_clk_i('{mac_clk1, mac_clk0}), .cmac_tx_reset_i('{default: mac_tx_reset}),
      .cmac_tx_i('{tx0_tready, tx1_tready}), .cmac_tx_o(tx),
      .root_perst_o(perst), .root_clk_i('{root_clk0, root_clk1}), .root_i('{root_in0, root_in1}),
      .root_o(to_root), .host_clk_i(host_clk), .host_i(from_host), .host_o(to_host),
      .peer_i(from_peer), .peer_o(to_peer)
    );

    assign {mac_sys_reset, root_perst0, root_perst1} = {sys_reset[0], perst[0], perst[1]};
    assign {root_out0, root_out1}                    = {to_root[0], to_root[1]};
    assign mac_restart                               = restart[0];
  end else begin : g_edges
    cmac_receiver #(.RestartCycles(RestartCycles)) u_rx (
      .mac_clk_i(mac_clk0), .mac_rst_i(mac_rx_reset), .mac_i(rx[0]), .clk_i, .rst_i,
      .link_up_o(near_link_up), .signal_o(near_signal), .restart_o(mac_restart),
      .lost_o(near_lost), .valid_o(near_rx_valid),
      .error_o(near_rx[577]), .last_o(near_rx[576]), .keep_o(near_rx[575:512]),
      .data_o(near_rx[511:0])
    );

    cmac_transmitter u_tx (
      .clk_i, .rst_i, .link_up_i(near_link_up), .aligned_i(near_signal.aligned), .fec_i(1'b1),
      .underrun_o(near_underrun), .valid_i(near_tx_valid),
      .ready_o(near_tx_ready), .last_i(near_tx[576]), .keep_i(near_tx[575:512]),
      .data_i(near_tx[511:0]), .mac_clk_i(mac_clk1), .mac_rst_i(mac_tx_reset), .mac_i(tx0_tready),
      .mac_o(tx[0])
    );

    usp_endpoint u_host (
      .clk_i, .rst_i, .irq_i(near_irq), .user_clk_i(host_clk), .block_i(from_host),
      .block_o(to_host),
      .axil_o({near_awvalid, near_awaddr, near_wvalid, near_wdata, near_wstrb, near_bready,
               near_arvalid, near_araddr, near_rready}),
      .axil_i({near_awready, near_wready, near_bvalid, near_bresp, near_arready, near_rvalid,
               near_rdata, near_rresp})
    );
  end

  assertions_after_reset u_assertions (.clk_i, .rst_i);
endmodule
