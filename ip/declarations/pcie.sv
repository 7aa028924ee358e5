// What ip/pcie.tcl makes, for tools other than Vivado: every input, and the outputs in use.
// With root ports of other than four lanes, define ROOT_LANES as the top level's RootLanes.
`ifndef ROOT_LANES
`define ROOT_LANES 4
`endif

`define PCIE_PORTS(lanes, dwords, rq_user, cq_user, cc_user) \
  input  logic                sys_clk, sys_clk_gt, sys_reset, \
  input  logic [lanes-1:0]    pci_exp_rxp, pci_exp_rxn, \
  output logic [lanes-1:0]    pci_exp_txp, pci_exp_txn, \
  output logic                user_clk, user_reset, user_lnk_up, \
  \
  input  logic                s_axis_rq_tvalid, s_axis_rq_tlast, \
  input  logic                s_axis_cc_tvalid, s_axis_cc_tlast, \
  output logic [3:0]          s_axis_rq_tready, s_axis_cc_tready, \
  input  logic [32*dwords-1:0] s_axis_rq_tdata, s_axis_cc_tdata, \
  input  logic [dwords-1:0]   s_axis_rq_tkeep, s_axis_cc_tkeep, \
  input  logic [rq_user-1:0]  s_axis_rq_tuser, \
  input  logic [cc_user-1:0]  s_axis_cc_tuser, \
  output logic                m_axis_cq_tvalid, \
  input  logic                m_axis_rc_tready, m_axis_cq_tready, \
  output logic [32*dwords-1:0] m_axis_cq_tdata, \
  output logic [dwords-1:0]   m_axis_cq_tkeep, \
  output logic [cq_user-1:0]  m_axis_cq_tuser, \
  \
  input  logic [1:0]          pcie_cq_np_req, \
  output logic [3:0]          cfg_flr_in_process, \
  output logic [15:0]         cfg_function_status, \
  input  logic                cfg_mgmt_read, cfg_mgmt_write, cfg_mgmt_debug_access, \
  input  logic [9:0]          cfg_mgmt_addr, \
  input  logic [7:0]          cfg_mgmt_function_number, \
  input  logic [3:0]          cfg_mgmt_byte_enable, \
  input  logic [31:0]         cfg_mgmt_write_data, \
  \
  input  logic                cfg_config_space_enable, cfg_link_training_enable, \
  input  logic                cfg_power_state_change_ack, cfg_req_pm_transition_l23_ready, \
  input  logic                cfg_pm_aspm_l1_entry_reject, cfg_pm_aspm_tx_l0s_entry_disable, \
  input  logic                cfg_err_cor_in, cfg_err_uncor_in, cfg_hot_reset_in, \
  input  logic                cfg_msg_transmit, cfg_vf_flr_done, \
  input  logic [2:0]          cfg_msg_transmit_type, cfg_fc_sel, \
  input  logic [31:0]         cfg_msg_transmit_data, \
  input  logic [63:0]         cfg_dsn, \
  input  logic [3:0]          cfg_flr_done, cfg_interrupt_int, cfg_interrupt_pending, \
  input  logic [7:0]          cfg_vf_flr_func_num, cfg_ds_port_number, cfg_ds_bus_number, \
  input  logic [4:0]          cfg_ds_device_number

`define PCIE_ROOT_PORTS(lanes) \
  `PCIE_PORTS(lanes, lanes, 62, 88, 33), \
  output logic                m_axis_cq_tlast, m_axis_rc_tvalid, m_axis_rc_tlast, \
  output logic [32*lanes-1:0] m_axis_rc_tdata, \
  output logic [lanes-1:0]    m_axis_rc_tkeep, \
  output logic [74:0]         m_axis_rc_tuser, \
  output logic [3:0]          pcie_tfc_nph_av, pcie_tfc_npd_av, \
  output logic [1:0]          cfg_max_payload, cfg_current_speed, \
  output logic [2:0]          cfg_negotiated_width, \
  output logic [5:0]          cfg_ltssm_state, \
  output logic [4:0]          cfg_local_error_out, \
  output logic [31:0]         cfg_mgmt_read_data, \
  output logic                cfg_mgmt_read_write_done, cfg_local_error_valid

`define PCIE_MSI_PORTS \
  output logic [3:0]  cfg_interrupt_msi_enable, \
  output logic        cfg_interrupt_msi_sent, cfg_interrupt_msi_fail, \
  input  logic [31:0] cfg_interrupt_msi_int, cfg_interrupt_msi_pending_status, \
  input  logic        cfg_interrupt_msi_pending_status_data_enable, cfg_interrupt_msi_tph_present, \
  input  logic [1:0]  cfg_interrupt_msi_pending_status_function_num, \
  input  logic [1:0]  cfg_interrupt_msi_select, cfg_interrupt_msi_tph_type, \
  input  logic [2:0]  cfg_interrupt_msi_attr, \
  input  logic [7:0]  cfg_interrupt_msi_function_number, cfg_interrupt_msi_tph_st_tag

`define PCIE_PEER_PORTS(lanes) \
  `PCIE_PORTS(lanes, 16, 137, 183, 81), `PCIE_MSI_PORTS, \
  output logic [1:0] cfg_max_payload, \
  output logic       pcie_rq_seq_num_vld0, pcie_rq_seq_num_vld1

module pcie_root_0 (`PCIE_ROOT_PORTS(`ROOT_LANES));
endmodule

module pcie_root_1 (`PCIE_ROOT_PORTS(`ROOT_LANES));
endmodule

module pcie_host (`PCIE_PORTS(4, 4, 62, 88, 33), `PCIE_MSI_PORTS, output logic m_axis_cq_tlast);
endmodule

module pcie_peer (`PCIE_PEER_PORTS(16));
endmodule

module pcie_peer_0 (`PCIE_PEER_PORTS(8));
endmodule

module pcie_peer_1 (`PCIE_PEER_PORTS(8));
endmodule
