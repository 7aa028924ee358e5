// One PCIe block with its transceivers, as ip/pcie.tcl makes it: a root port, root mode's endpoint
// (x4), or peer mode's (x16, or x8 at Gen4).
// from_t and to_t are that kind's two structs in card_pkg.
module board_pcie #(
  parameter bit  Endpoint = 1'b0,
  parameter int  Port     = 0,  // Which root port, or which half of a bifurcated slot.
  parameter int  Lanes    = 4,
  parameter type from_t   = card_pkg::from_root_block_t,
  parameter type to_t     = card_pkg::to_root_block_t
) (
  input  logic             refclk_p_i,
  input  logic             refclk_n_i,
  input  logic [Lanes-1:0] rx_p_i,
  input  logic [Lanes-1:0] rx_n_i,
  output logic [Lanes-1:0] tx_p_o,
  output logic [Lanes-1:0] tx_n_o,
  input  logic             reset_n_i,  // Asynchronous.

  output logic             clk_o,
  output logic             link_up_o,
  output from_t            block_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  to_t              block_i  // A stream's struct is wider than most blocks' ports.
  /* verilator lint_on UNUSEDSIGNAL */
);
  // At 250 MHz, a beat has one dword for each lane at Gen3, and two at Gen4.
  localparam int Dwords = Endpoint && Lanes == 8 ? 16 : Lanes;
  localparam int Width = 32 * Dwords;

  logic refclk, fabric_refclk;

  IBUFDS_GTE4 #(.REFCLK_HROW_CK_SEL(2'b00)) u_refclk (
    .I(refclk_p_i), .IB(refclk_n_i), .CEB(1'b0), .O(refclk), .ODIV2(fabric_refclk)
  );

  // The bits of a ready are copies of each other. The others have bits for each function.
  /* verilator lint_off UNUSEDSIGNAL */
  logic [3:0]        rq_ready, cc_ready, flr_in_process, msi_enable;
  logic [15:0]       function_status;
  logic [Dwords-1:0] cq_keep;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [Width-1:0]  cq_data;

  assign block_o.cc_tready = cc_ready[0];

  // A block's site is part of its configuration, so each has a module of its own.
  `define PCIE_CONNECTIONS \
    .sys_clk(fabric_refclk), .sys_clk_gt(refclk), .sys_reset(reset_n_i), \
    .pci_exp_rxp(rx_p_i), .pci_exp_rxn(rx_n_i), .pci_exp_txp(tx_p_o), .pci_exp_txn(tx_n_o), \
    .user_clk(clk_o), .user_reset(block_o.user_reset), .user_lnk_up(link_up_o), \
    .s_axis_rq_tready(rq_ready), .s_axis_cc_tready(cc_ready), \
    .m_axis_cq_tready(block_i.cq_tready), .m_axis_cq_tdata(cq_data), .m_axis_cq_tkeep(cq_keep), \
    .cfg_flr_in_process(flr_in_process), .cfg_function_status(function_status), \
    \
    .cfg_config_space_enable(1'b1), .cfg_link_training_enable(1'b1), \
    .cfg_power_state_change_ack(1'b1), .cfg_req_pm_transition_l23_ready(1'b0), \
    .cfg_pm_aspm_l1_entry_reject(1'b0), .cfg_pm_aspm_tx_l0s_entry_disable(1'b0), \
    .cfg_mgmt_function_number('0), .cfg_mgmt_debug_access(1'b0), .cfg_fc_sel('0), .cfg_dsn('0), \
    .cfg_msg_transmit(1'b0), .cfg_msg_transmit_type('0), .cfg_msg_transmit_data('0), \
    .cfg_err_cor_in(1'b0), .cfg_err_uncor_in(1'b0), .cfg_hot_reset_in(1'b0), \
    .cfg_vf_flr_func_num('0), .cfg_vf_flr_done('0), \
    .cfg_interrupt_int('0), .cfg_interrupt_pending('0), \
    .cfg_ds_port_number('0), .cfg_ds_bus_number('0), .cfg_ds_device_number('0)

  `define PCIE_NARROW_COMPLETER \
    .m_axis_cq_tvalid(block_o.cq.tvalid), .m_axis_cq_tlast(block_o.cq.tlast), \
    .m_axis_cq_tuser(block_o.cq.tuser), .s_axis_cc_tvalid(block_i.cc.tvalid), \
    .s_axis_cc_tdata(block_i.cc.tdata[Width-1:0]), .s_axis_cc_tkeep(block_i.cc.tkeep[Lanes-1:0]), \
    .s_axis_cc_tlast(block_i.cc.tlast), .s_axis_cc_tuser(block_i.cc.tuser[32:0])

  `define PCIE_ROOT \
    .s_axis_rq_tvalid(block_i.rq.tvalid), \
    .s_axis_rq_tdata(block_i.rq.tdata[Width-1:0]), .s_axis_rq_tkeep(block_i.rq.tkeep[Lanes-1:0]), \
    .s_axis_rq_tlast(block_i.rq.tlast), .s_axis_rq_tuser(block_i.rq.tuser[61:0]), \
    .m_axis_rc_tvalid(block_o.rc.tvalid), .m_axis_rc_tready(block_i.rc_tready), \
    .m_axis_rc_tdata(rc_data), .m_axis_rc_tkeep(rc_keep), \
    .m_axis_rc_tlast(block_o.rc.tlast), .m_axis_rc_tuser(rc_user), \
    \
    .pcie_cq_np_req(block_i.pcie_cq_np_req), .cfg_max_payload(block_o.cfg_max_payload), \
    .pcie_tfc_nph_av(block_o.pcie_tfc_nph_av), .pcie_tfc_npd_av(block_o.pcie_tfc_npd_av), \
    .cfg_mgmt_addr(block_i.cfg_mgmt_addr), .cfg_mgmt_byte_enable(block_i.cfg_mgmt_byte_enable), \
    .cfg_mgmt_write(block_i.cfg_mgmt_write), .cfg_mgmt_write_data(block_i.cfg_mgmt_write_data), \
    .cfg_mgmt_read(block_i.cfg_mgmt_read), .cfg_mgmt_read_data(block_o.cfg_mgmt_read_data), \
    .cfg_mgmt_read_write_done(block_o.cfg_mgmt_read_write_done), .cfg_flr_done('0), \
    .cfg_ltssm_state(block_o.cfg_ltssm_state), .cfg_current_speed(block_o.cfg_current_speed), \
    .cfg_negotiated_width(block_o.cfg_negotiated_width), \
    .cfg_local_error_valid(block_o.cfg_local_error_valid), \
    .cfg_local_error_out(block_o.cfg_local_error_out)

  `define PCIE_ENDPOINT \
    .m_axis_rc_tready(1'b1), .cfg_flr_done({3'b0, block_i.cfg_flr_done}), \
    .cfg_mgmt_addr('0), .cfg_mgmt_byte_enable('0), .cfg_mgmt_read(1'b0), \
    .cfg_mgmt_write(1'b0), .cfg_mgmt_write_data('0), \
    .cfg_interrupt_msi_enable(msi_enable), \
    .cfg_interrupt_msi_int({31'b0, block_i.cfg_interrupt_msi_int}), \
    .cfg_interrupt_msi_sent(block_o.cfg_interrupt_msi_sent), \
    .cfg_interrupt_msi_fail(block_o.cfg_interrupt_msi_fail), \
    .cfg_interrupt_msi_function_number('0), .cfg_interrupt_msi_select('0), \
    .cfg_interrupt_msi_attr('0), .cfg_interrupt_msi_pending_status('0), \
    .cfg_interrupt_msi_pending_status_data_enable(1'b0), \
    .cfg_interrupt_msi_pending_status_function_num('0), .cfg_interrupt_msi_tph_present(1'b0), \
    .cfg_interrupt_msi_tph_type('0), .cfg_interrupt_msi_tph_st_tag('0)

  `define PCIE_PEER \
    .pcie_cq_np_req(block_i.pcie_cq_np_req), .cfg_max_payload(block_o.cfg_max_payload), \
    .m_axis_cq_tvalid(block_o.cq_tvalid), .m_axis_cq_tuser(block_o.cq_tuser), \
    .s_axis_cc_tvalid(block_i.cc_tvalid), .s_axis_cc_tdata(block_i.cc_tdata), \
    .s_axis_cc_tkeep('1), .s_axis_cc_tlast(1'b0), .s_axis_cc_tuser(block_i.cc_tuser), \
    .s_axis_rq_tvalid(block_i.rq_tvalid), .s_axis_rq_tdata(block_i.rq_tdata), \
    .s_axis_rq_tkeep(block_i.rq_tkeep), .s_axis_rq_tlast(1'b1), \
    .s_axis_rq_tuser(block_i.rq_tuser), \
    .pcie_rq_seq_num_vld0(block_o.pcie_rq_seq_num_vld[0]), \
    .pcie_rq_seq_num_vld1(block_o.pcie_rq_seq_num_vld[1])

  if (!Endpoint) begin : g_root
    logic [Width-1:0] rc_data;
    logic [Lanes-1:0] rc_keep;
    logic [74:0]      rc_user;

    assign msi_enable          = '0;
    assign block_o.user_lnk_up = link_up_o;
    assign block_o.rc.tdata    = 256'(rc_data);
    assign block_o.rc.tkeep    = 8'(rc_keep);
    assign block_o.rc.tuser    = 88'(rc_user);
    assign block_o.cq.tdata    = 256'(cq_data);
    assign block_o.cq.tkeep    = 8'(cq_keep);
    assign block_o.rq_tready   = rq_ready[0];

    if (Port == 0) begin : g_first
      pcie_root_0 u_ip (`PCIE_CONNECTIONS, `PCIE_NARROW_COMPLETER, `PCIE_ROOT);
    end else begin : g_second
      pcie_root_1 u_ip (`PCIE_CONNECTIONS, `PCIE_NARROW_COMPLETER, `PCIE_ROOT);
    end
  end else if (Lanes == 4) begin : g_host
    assign block_o.cq.tdata                 = 256'(cq_data);
    assign block_o.cq.tkeep                 = 8'(cq_keep);
    assign block_o.cfg_flr_in_process       = flr_in_process[0];
    assign block_o.cfg_interrupt_msi_enable = msi_enable[0];

    pcie_host u_ip (
      `PCIE_CONNECTIONS, `PCIE_NARROW_COMPLETER, `PCIE_ENDPOINT, .pcie_cq_np_req(2'b01),
      .s_axis_rq_tvalid(1'b0), .s_axis_rq_tdata('0), .s_axis_rq_tkeep('0), .s_axis_rq_tlast(1'b0),
      .s_axis_rq_tuser('0)
    );
  end else begin : g_peer
    assign block_o.user_lnk_up              = link_up_o;
    assign block_o.cq_tdata                 = cq_data;
    assign block_o.rq_tready                = rq_ready[0];
    assign block_o.bus_master               = function_status[2];
    assign block_o.cfg_flr_in_process       = flr_in_process[0];
    assign block_o.cfg_interrupt_msi_enable = msi_enable[0];

    if (Lanes == 16) begin : g_whole
      pcie_peer u_ip (`PCIE_CONNECTIONS, `PCIE_ENDPOINT, `PCIE_PEER);
    end else if (Port == 0) begin : g_first
      pcie_peer_0 u_ip (`PCIE_CONNECTIONS, `PCIE_ENDPOINT, `PCIE_PEER);
    end else begin : g_second
      pcie_peer_1 u_ip (`PCIE_CONNECTIONS, `PCIE_ENDPOINT, `PCIE_PEER);
    end
  end

  `undef PCIE_CONNECTIONS
  `undef PCIE_NARROW_COMPLETER
  `undef PCIE_ROOT
  `undef PCIE_ENDPOINT
  `undef PCIE_PEER
endmodule
