// Peer mode's endpoint, whose hard block has a clock of its own: the SSDs' DMA, their doorbells,
// and the host's way in. The adapter runs on the core's clock. It counts a non-posted credit from
// its grant until the request arrives, so the crossings add nothing to WideReadRoomSlack.
module usp_peer_endpoint
  import card_pkg::*;
  import crossing_pkg::*;
  import dma_pkg::doorbell_t;
  import mgmt_pkg::*;
  import peer_pkg::*;
  import usp_pkg::*;
  import usp_wide_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_i,
  input  to_endpoint_t     core_i,
  output from_endpoint_t   core_o,
  output axil_req_t        axil_o,
  input  axil_rsp_t        axil_i,
  input  logic             irq_i,

  input  logic             user_clk_i,
  input  from_peer_block_t block_i,
  output to_peer_block_t   block_o
);
  typedef struct packed {
    wide_cq_user_t user;
    wide_payload_t data;
  } cq_item_t;

  typedef struct packed {
    logic          last;  // No completion goes on, so the stream may pause after this beat.
    wide_cc_user_t user;
    wide_payload_t data;
  } cc_item_t;

  typedef struct packed {
    logic      last;
    doorbell_t doorbell;
  } rq_item_t;

  side_t near, far;

  crossing_reset u_reset (
    .near_clk_i(clk_i), .near_rst_i(rst_i), .near_o(near),
    .far_clk_i(user_clk_i), .far_rst_i(block_i.user_reset || !block_i.user_lnk_up), .far_o(far)
  );

  cq_item_t      cq;
  wide_payload_t cc_data;
  wide_cc_user_t cc_user;
  doorbell_t     doorbell;
  host_beat_t    bar_cq, bar_cc;
  /* verilator lint_off UNUSEDSIGNAL */
  cc_item_t      far_cc;
  rq_item_t      far_rq;
  logic [1:0]    np_req;
  /* verilator lint_on UNUSEDSIGNAL */
  logic          cq_valid, cq_ready, cc_valid, cc_ready, rq_valid, rq_ready;
  logic          flush, bar_cq_valid, bar_cq_ready, bar_cc_valid, bar_cc_ready;
  logic          far_rq_valid, far_rq_ready, gone, lost, far_lost, bus_master;
  logic [1:0]    far_gone, max_payload;

  usp_peer_adapter u_adapter (
    .clk_i, .rst_i, .core_i, .core_o, .bar_flush_o(flush),
    .bar_cq_valid_o(bar_cq_valid), .bar_cq_ready_i(bar_cq_ready), .bar_cq_o(bar_cq),
    .bar_cc_valid_i(bar_cc_valid), .bar_cc_ready_o(bar_cc_ready), .bar_cc_i(bar_cc),
    .link_up_i(!near.hold), .cfg_max_payload_i(max_payload), .bus_master_i(bus_master),
    .cq_valid_i(cq_valid), .cq_ready_o(cq_ready), .cq_data_i(cq.data), .cq_user_i(cq.user),
    .cq_np_req_o(np_req),
    .cc_valid_o(cc_valid), .cc_ready_i(cc_ready), .cc_data_o(cc_data), .cc_user_o(cc_user),
    .doorbell_valid_o(rq_valid), .doorbell_ready_i(rq_ready), .doorbell_o(doorbell),
    .doorbells_gone_i({1'b0, gone}), .doorbell_lost_i(lost)
  );

  usp_bar u_bar (
    .clk_i, .rst_i, .flush_i(flush), .axil_o, .axil_i,
    .cq_valid_i(bar_cq_valid), .cq_ready_o(bar_cq_ready), .cq_i(bar_cq),
    .cc_valid_o(bar_cc_valid), .cc_ready_i(bar_cc_ready), .cc_o(bar_cc)
  );

  stream_inbound #(.data_t(cq_item_t)) u_cq (
    .far_clk_i(user_clk_i), .far_side_i(far), .far_valid_i(block_i.cq_tvalid),
    .far_ready_o(block_o.cq_tready), .far_data_i({block_i.cq_tuser, block_i.cq_tdata}),
    .clk_i, .side_i(near), .valid_o(cq_valid), .ready_i(cq_ready), .data_o(cq)
  );

  sync_pulses u_credit (
    .in_clk_i(clk_i), .in_side_i(near), .pulse_i(np_req[0]),
    .out_clk_i(user_clk_i), .out_side_i(far), .pulse_o(block_o.pcie_cq_np_req[0])
  );

  assign block_o.pcie_cq_np_req[1] = 1'b0;

  // Completions that share a beat cross as one packet. usp_wide_cc joins no more than two.
  stream_outbound #(.data_t(cc_item_t)) u_cc (
    .clk_i, .side_i(near), .valid_i(cc_valid), .ready_o(cc_ready),
    .data_i({ends_all(cc_user.framing), cc_user, cc_data}),
    .far_clk_i(user_clk_i), .far_side_i(far), .far_valid_o(block_o.cc_tvalid),
    .far_ready_i(block_i.cc_tready), .far_data_o(far_cc)
  );

  assign {block_o.cc_tuser, block_o.cc_tdata} = {far_cc.user, far_cc.data};

  // A doorbell counts as gone only on the block's word, so a fence covers this FIFO too.
  stream_outbound #(.data_t(rq_item_t)) u_rq (
    .clk_i, .side_i(near), .valid_i(rq_valid), .ready_o(rq_ready), .data_i({1'b1, doorbell}),
    .far_clk_i(user_clk_i), .far_side_i(far), .far_valid_o(far_rq_valid),
    .far_ready_i(far_rq_ready), .far_data_o(far_rq)
  );

  usp_wide_rq u_doorbells (
    .clk_i(user_clk_i), .rst_i(far.hold), .bus_master_i(block_i.bus_master),
    .doorbell_valid_i(far_rq_valid), .doorbell_ready_o(far_rq_ready), .doorbell_i(far_rq.doorbell),
    .gone_o(far_gone), .lost_o(far_lost),
    .rq_valid_o(block_o.rq_tvalid), .rq_ready_i(block_i.rq_tready), .rq_data_o(block_o.rq_tdata),
    .rq_keep_o(block_o.rq_tkeep), .rq_user_o(block_o.rq_tuser),
    .seq_num_vld_i(block_i.pcie_rq_seq_num_vld)
  );

  sync_pulses #(.Bits(2)) u_gone (
    .in_clk_i(user_clk_i), .in_side_i(far), .pulse_i(far_gone),
    .out_clk_i(clk_i), .out_side_i(near), .pulse_o(gone)
  );

  sync_pulses u_lost (
    .in_clk_i(user_clk_i), .in_side_i(far), .pulse_i(far_lost),
    .out_clk_i(clk_i), .out_side_i(near), .pulse_o(lost)
  );

  sync_word #(.data_t(logic [2:0])) u_status (
    .in_clk_i(user_clk_i), .in_clear_i(far.clear),
    .in_data_i({block_i.bus_master, block_i.cfg_max_payload}),
    .out_clk_i(clk_i), .out_clear_i(near.clear), .out_data_o({bus_master, max_payload}),
    .changes_o()
  );

  usp_function u_function (
    .clk_i, .side_i(near), .irq_i, .far_clk_i(user_clk_i), .far_side_i(far),
    .msi_enable_i(block_i.cfg_interrupt_msi_enable), .msi_int_o(block_o.cfg_interrupt_msi_int),
    .msi_sent_i(block_i.cfg_interrupt_msi_sent), .msi_fail_i(block_i.cfg_interrupt_msi_fail),
    .flr_in_process_i(block_i.cfg_flr_in_process), .flr_done_o(block_o.cfg_flr_done)
  );
endmodule
