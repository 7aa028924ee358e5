// A root port whose hard block has a clock of its own. The adapter runs on the core's clock, so the
// crossing changes none of its accounting; it only delays the block's signals.
module usp_root_port
  import card_pkg::*;
  import crossing_pkg::*;
  import tlp_pkg::*;
  import usp_pkg::*;
#(
  parameter int Width = 256  // 256 for Gen3 x8, 128 for x4.
) (
  input  logic             clk_i,
  input  logic             rst_i,
  input  to_port_t         core_i,
  output from_port_t       core_o,
  output logic             rx_valid_o,
  input  logic             rx_ready_i,
  output request_beat_t    rx_o,
  input  logic             tx_valid_i,
  output logic             tx_ready_o,
  input  completion_beat_t tx_i,
  // For the slot, and for the block's sys_reset too, so that no stale link outlasts it.
  output logic             perst_o,

  input  logic             user_clk_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  from_root_block_t block_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output to_root_block_t   block_o
);
  typedef struct packed {
    logic [Width-1:0]    data;
    logic [Width/32-1:0] keep;
    logic                last;
    logic [87:0]         user;
  } item_t;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic item_t item_of(usp_stream_t stream);
    return '{Width'(stream.tdata), (Width / 32)'(stream.tkeep), stream.tlast, stream.tuser};
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic usp_stream_t stream_of(logic valid, item_t item);
    return '{valid, 256'(item.data), 8'(item.keep), item.last, item.user};
  endfunction

  side_t near, far;

  crossing_reset u_reset (
    .near_clk_i(clk_i), .near_rst_i(perst_o), .near_o(near),
    .far_clk_i(user_clk_i), .far_rst_i(block_i.user_reset || !block_i.user_lnk_up), .far_o(far)
  );

  // This crossing must work without a link, when the block may hold user_reset. So only PERST
  // resets it.
  side_t     watch_near, watch_far;
  training_t far_training, training, training_q;

  crossing_reset u_watch_reset (
    .near_clk_i(clk_i), .near_rst_i(perst_o), .near_o(watch_near),
    .far_clk_i(user_clk_i), .far_rst_i(1'b0), .far_o(watch_far)
  );

  usp_link_monitor u_monitor (
    .clk_i(user_clk_i), .rst_i(watch_far.hold),
    .cfg_ltssm_state_i(block_i.cfg_ltssm_state), .cfg_current_speed_i(block_i.cfg_current_speed),
    .cfg_negotiated_width_i(block_i.cfg_negotiated_width),
    .cfg_local_error_valid_i(block_i.cfg_local_error_valid),
    .cfg_local_error_out_i(block_i.cfg_local_error_out), .training_o(far_training)
  );

  sync_word #(.data_t(training_t)) u_training (
    .in_clk_i(user_clk_i), .in_clear_i(watch_far.clear), .in_data_i(far_training),
    .out_clk_i(clk_i), .out_clear_i(watch_near.clear), .out_data_o(training), .changes_o()
  );

  always_ff @(posedge clk_i) training_q <= watch_near.hold ? '0 : training;

  /* verilator lint_off UNUSEDSIGNAL */
  item_t       rq, rc, cq, cc, far_rq, far_cc;
  logic [1:0]  np_req;
  /* verilator lint_on UNUSEDSIGNAL */
  logic        rq_valid, rq_ready, rc_valid, rc_ready, cq_valid, cq_ready, cc_valid, cc_ready;
  logic        far_rq_valid, far_cc_valid;
  logic [3:0]  nph_av, npd_av, mgmt_be;
  logic [1:0]  max_payload;
  logic        mgmt_read, mgmt_write, mgmt_done;
  logic [9:0]  mgmt_addr;
  logic [31:0] mgmt_write_data, mgmt_read_data;

  assign rq.user[87:$bits(rq_user_t)] = '0;
  assign cc.user[87:33]               = '0;

  usp_root_port_adapter #(.Width(Width)) u_adapter (
    .clk_i, .rst_i, .core_i, .core_o, .rx_valid_o, .rx_ready_i, .rx_o, .tx_valid_i, .tx_ready_o,
    .tx_i, .perst_o, .link_up_i(!near.hold), .training_i(training_q),
    .rq_valid_o(rq_valid), .rq_ready_i(rq_ready), .rq_data_o(rq.data), .rq_keep_o(rq.keep),
    .rq_last_o(rq.last), .rq_user_o(rq.user[$bits(rq_user_t)-1:0]),
    .rc_valid_i(rc_valid), .rc_ready_o(rc_ready), .rc_data_i(rc.data), .rc_keep_i(rc.keep),
    .rc_last_i(rc.last), .rc_user_i(rc.user[$bits(rc_user_t)-1:0]),
    .cq_valid_i(cq_valid), .cq_ready_o(cq_ready), .cq_data_i(cq.data), .cq_keep_i(cq.keep),
    .cq_last_i(cq.last), .cq_user_i(cq.user), .cq_np_req_o(np_req),
    .cc_valid_o(cc_valid), .cc_ready_i(cc_ready), .cc_data_o(cc.data), .cc_keep_o(cc.keep),
    .cc_last_o(cc.last), .cc_user_o(cc.user[32:0]),
    .tfc_nph_av_i(nph_av), .tfc_npd_av_i(npd_av), .cfg_max_payload_i(max_payload),
    .cfg_mgmt_addr_o(mgmt_addr), .cfg_mgmt_read_o(mgmt_read), .cfg_mgmt_write_o(mgmt_write),
    .cfg_mgmt_write_data_o(mgmt_write_data), .cfg_mgmt_byte_enable_o(mgmt_be),
    .cfg_mgmt_read_data_i(mgmt_read_data), .cfg_mgmt_done_i(mgmt_done)
  );

  stream_outbound #(.data_t(item_t)) u_rq (
    .clk_i, .side_i(near), .valid_i(rq_valid), .ready_o(rq_ready), .data_i(rq),
    .far_clk_i(user_clk_i), .far_side_i(far), .far_valid_o(far_rq_valid),
    .far_ready_i(block_i.rq_tready), .far_data_o(far_rq)
  );

  stream_outbound #(.data_t(item_t)) u_cc (
    .clk_i, .side_i(near), .valid_i(cc_valid), .ready_o(cc_ready), .data_i(cc),
    .far_clk_i(user_clk_i), .far_side_i(far), .far_valid_o(far_cc_valid),
    .far_ready_i(block_i.cc_tready), .far_data_o(far_cc)
  );

  assign block_o.rq = stream_of(far_rq_valid, far_rq);
  assign block_o.cc = stream_of(far_cc_valid, far_cc);

  stream_inbound #(.data_t(item_t)) u_rc (
    .far_clk_i(user_clk_i), .far_side_i(far), .far_valid_i(block_i.rc.tvalid),
    .far_ready_o(block_o.rc_tready), .far_data_i(item_of(block_i.rc)),
    .clk_i, .side_i(near), .valid_o(rc_valid), .ready_i(rc_ready), .data_o(rc)
  );

  stream_inbound #(.data_t(item_t)) u_cq (
    .far_clk_i(user_clk_i), .far_side_i(far), .far_valid_i(block_i.cq.tvalid),
    .far_ready_o(block_o.cq_tready), .far_data_i(item_of(block_i.cq)),
    .clk_i, .side_i(near), .valid_o(cq_valid), .ready_i(cq_ready), .data_o(cq)
  );

  sync_pulses u_credit (
    .in_clk_i(clk_i), .in_side_i(near), .pulse_i(np_req[0]),
    .out_clk_i(user_clk_i), .out_side_i(far), .pulse_o(block_o.pcie_cq_np_req[0])
  );

  assign block_o.pcie_cq_np_req[1] = 1'b0;

  sync_word #(.data_t(logic [9:0])) u_status (
    .in_clk_i(user_clk_i), .in_clear_i(far.clear),
    .in_data_i({block_i.pcie_tfc_nph_av, block_i.pcie_tfc_npd_av, block_i.cfg_max_payload}),
    .out_clk_i(clk_i), .out_clear_i(near.clear), .out_data_o({nph_av, npd_av, max_payload}),
    .changes_o()
  );

  usp_mgmt_crossing u_mgmt (
    .clk_i, .side_i(near), .read_i(mgmt_read), .write_i(mgmt_write), .addr_i(mgmt_addr),
    .byte_enable_i(mgmt_be), .write_data_i(mgmt_write_data), .read_data_o(mgmt_read_data),
    .done_o(mgmt_done),
    .far_clk_i(user_clk_i), .far_side_i(far), .far_read_o(block_o.cfg_mgmt_read),
    .far_write_o(block_o.cfg_mgmt_write), .far_addr_o(block_o.cfg_mgmt_addr),
    .far_byte_enable_o(block_o.cfg_mgmt_byte_enable),
    .far_write_data_o(block_o.cfg_mgmt_write_data), .far_read_data_i(block_i.cfg_mgmt_read_data),
    .far_done_i(block_i.cfg_mgmt_read_write_done)
  );
endmodule
