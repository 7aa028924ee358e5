// One PCIe block with its transceivers, as ip/pcie.tcl makes it: a root port, or the host's
// endpoint. The endpoint has a root port's signals, and those for MSI and FLR besides.
module vcu118_pcie
  import card_pkg::*;
#(
  parameter bit Endpoint = 1'b0,
  parameter int Port     = 0,  // Which root port.
  parameter int Lanes    = 4
) (
  input  logic             refclk_p_i,
  input  logic             refclk_n_i,
  input  logic [Lanes-1:0] rx_p_i,
  input  logic [Lanes-1:0] rx_n_i,
  output logic [Lanes-1:0] tx_p_o,
  output logic [Lanes-1:0] tx_n_o,
  input  logic             reset_n_i,  // Asynchronous.

  output logic             clk_o,
  output from_root_block_t block_o,
  output logic             msi_enable_o,
  output logic             msi_sent_o,
  output logic             msi_fail_o,
  output logic             flr_in_process_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  to_root_block_t   block_i,
  input  logic             msi_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic             flr_done_i
);
  // At Gen3 and 250 MHz, a beat has one dword for each lane.
  localparam int Width = 32 * Lanes;

  logic refclk, fabric_refclk;

  IBUFDS_GTE4 #(.REFCLK_HROW_CK_SEL(2'b00)) u_refclk (
    .I(refclk_p_i), .IB(refclk_n_i), .CEB(1'b0), .O(refclk), .ODIV2(fabric_refclk)
  );

  logic [Width-1:0] rc_data, cq_data;
  logic [Lanes-1:0] rc_keep, cq_keep;
  logic [74:0]      rc_user;
  // The bits of a ready are copies of each other. The others have a bit for each function.
  /* verilator lint_off UNUSEDSIGNAL */
  logic [3:0]       rq_ready, cc_ready, flr_in_process, msi_enable;
  /* verilator lint_on UNUSEDSIGNAL */

  assign block_o.rc.tdata  = 256'(rc_data);
  assign block_o.rc.tkeep  = 8'(rc_keep);
  assign block_o.rc.tuser  = 88'(rc_user);
  assign block_o.cq.tdata  = 256'(cq_data);
  assign block_o.cq.tkeep  = 8'(cq_keep);
  assign block_o.rq_tready = rq_ready[0];
  assign block_o.cc_tready = cc_ready[0];
  assign flr_in_process_o  = flr_in_process[0];
  assign msi_enable_o      = msi_enable[0];

  // A block's site is part of its configuration, so each has a module of its own.
  `define PCIE_CONNECTIONS \
    .sys_clk(fabric_refclk), .sys_clk_gt(refclk), .sys_reset(reset_n_i), \
    .pci_exp_rxp(rx_p_i), .pci_exp_rxn(rx_n_i), .pci_exp_txp(tx_p_o), .pci_exp_txn(tx_n_o), \
    .user_clk(clk_o), .user_reset(block_o.user_reset), .user_lnk_up(block_o.user_lnk_up), \
    \
    .s_axis_rq_tvalid(block_i.rq.tvalid), .s_axis_rq_tready(rq_ready), \
    .s_axis_rq_tdata(block_i.rq.tdata[Width-1:0]), .s_axis_rq_tkeep(block_i.rq.tkeep[Lanes-1:0]), \
    .s_axis_rq_tlast(block_i.rq.tlast), .s_axis_rq_tuser(block_i.rq.tuser[61:0]), \
    .s_axis_cc_tvalid(block_i.cc.tvalid), .s_axis_cc_tready(cc_ready), \
    .s_axis_cc_tdata(block_i.cc.tdata[Width-1:0]), .s_axis_cc_tkeep(block_i.cc.tkeep[Lanes-1:0]), \
    .s_axis_cc_tlast(block_i.cc.tlast), .s_axis_cc_tuser(block_i.cc.tuser[32:0]), \
    .m_axis_rc_tvalid(block_o.rc.tvalid), .m_axis_rc_tready(block_i.rc_tready), \
    .m_axis_rc_tdata(rc_data), .m_axis_rc_tkeep(rc_keep), \
    .m_axis_rc_tlast(block_o.rc.tlast), .m_axis_rc_tuser(rc_user), \
    .m_axis_cq_tvalid(block_o.cq.tvalid), .m_axis_cq_tready(block_i.cq_tready), \
    .m_axis_cq_tdata(cq_data), .m_axis_cq_tkeep(cq_keep), \
    .m_axis_cq_tlast(block_o.cq.tlast), .m_axis_cq_tuser(block_o.cq.tuser), \
    \
    .pcie_cq_np_req(block_i.pcie_cq_np_req), .cfg_max_payload(block_o.cfg_max_payload), \
    .pcie_tfc_nph_av(block_o.pcie_tfc_nph_av), .pcie_tfc_npd_av(block_o.pcie_tfc_npd_av), \
    .cfg_mgmt_addr(block_i.cfg_mgmt_addr), .cfg_mgmt_byte_enable(block_i.cfg_mgmt_byte_enable), \
    .cfg_mgmt_write(block_i.cfg_mgmt_write), .cfg_mgmt_write_data(block_i.cfg_mgmt_write_data), \
    .cfg_mgmt_read(block_i.cfg_mgmt_read), .cfg_mgmt_read_data(block_o.cfg_mgmt_read_data), \
    .cfg_mgmt_read_write_done(block_o.cfg_mgmt_read_write_done), \
    .cfg_flr_in_process(flr_in_process), .cfg_flr_done({3'b0, flr_done_i}), \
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

  if (Endpoint) begin : g_host
    pcie_host u_ip (
      `PCIE_CONNECTIONS,
      .cfg_interrupt_msi_enable(msi_enable), .cfg_interrupt_msi_int({31'b0, msi_i}),
      .cfg_interrupt_msi_sent(msi_sent_o), .cfg_interrupt_msi_fail(msi_fail_o),
      .cfg_interrupt_msi_function_number('0), .cfg_interrupt_msi_select('0),
      .cfg_interrupt_msi_attr('0), .cfg_interrupt_msi_pending_status('0),
      .cfg_interrupt_msi_pending_status_data_enable(1'b0),
      .cfg_interrupt_msi_pending_status_function_num('0), .cfg_interrupt_msi_tph_present(1'b0),
      .cfg_interrupt_msi_tph_type('0), .cfg_interrupt_msi_tph_st_tag('0)
    );
  end else begin : g_root
    assign {msi_enable, msi_sent_o, msi_fail_o} = '0;

    if (Port == 0) begin : g_first
      pcie_root_0 u_ip (`PCIE_CONNECTIONS);
    end else begin : g_second
      pcie_root_1 u_ip (`PCIE_CONNECTIONS);
    end
  end

  `undef PCIE_CONNECTIONS
endmodule
