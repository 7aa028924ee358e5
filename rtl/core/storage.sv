// Everything from a command's arrival to the SSDs' PCIe links. It knows no transport.
module storage
  import bridge_pkg::*;
  import buffer_pkg::*;
  import entry_pkg::*;
  import mgmt_pkg::*;
  import profile_pkg::*;
  import seam_pkg::*;
#(
  parameter peer_pkg::attach_e Attach = peer_pkg::ATTACH_ROOT
) (
  input  logic          clk_i,
  input  logic          rst_i,
  input  time_us_t      now_us_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  reg_req_t      reg_req_i[1:Blocks-1],
  /* verilator lint_on UNUSEDSIGNAL */
  output report_t       report_o,

  /* verilator lint_off UNUSEDSIGNAL */
  input  from_fabric_t  fabric_i,
  output to_fabric_t    fabric_o,
  input  connections_t  connections_i,
  output entry_reply_t  entry_reply_o[Askers],
  input  to_buffer_t    buffer_i,
  output from_buffer_t  buffer_o,
  /* verilator lint_on UNUSEDSIGNAL */

  input  tlp_pkg::from_port_t       pcie_i         [RootPorts],
  output tlp_pkg::to_port_t         pcie_o         [RootPorts],
  input  logic                      pcie_rx_valid_i[RootPorts],
  output logic                      pcie_rx_ready_o[RootPorts],
  input  tlp_pkg::request_beat_t    pcie_rx_i      [RootPorts],
  output logic                      pcie_tx_valid_o[RootPorts],
  input  logic                      pcie_tx_ready_i[RootPorts],
  output tlp_pkg::completion_beat_t pcie_tx_o      [RootPorts],

  input  logic                      card_rst_i,
  input  logic                      is_peer_i,
  input  peer_pkg::from_endpoint_t  peer_i,
  output peer_pkg::to_endpoint_t    peer_o,

  output pcie_use_t     pcie_use_o[PcieLinks],
  output level_t        free_o[Pools]
);
  reg_rsp_t target_rsp, meter_rsp, ssd_rsp, pcie_rsp;
  logic     target_irq, ssd_irq;
  logic     target_idle, meter_idle, buffer_idle, ssd_idle, pcie_idle;

  logic target_rst, meter_rst, buffer_rst, ssd_rst, pcie_rst;

  reset_copies #(.Copies(5)) u_resets (
    .clk_i, .rst_i, .rst_o({target_rst, meter_rst, buffer_rst, ssd_rst, pcie_rst})
  );

  logic                     submit_valid, submit_ready, complete_valid, complete_ready;
  backend_pkg::submission_t submit;
  backend_pkg::completion_t complete;
  page_pkg::buffer_req_t    pages_req;
  page_pkg::buffer_rsp_t    pages_rsp;
  meter_pkg::ending_t       ending;
  /* verilator lint_off UNUSEDSIGNAL */
  target_pkg::levels_t      levels;
  /* verilator lint_on UNUSEDSIGNAL */

  target u_target (
    .clk_i, .rst_i(target_rst), .now_us_i, .reg_req_i(reg_req_i[BLOCK_TARGET]), .reg_rsp_o(target_rsp),
    .irq_o(target_irq), .idle_o(target_idle),
    .cmd_valid_i(fabric_i.cmd_valid), .cmd_ready_o(fabric_o.cmd_ready), .cmd_i(fabric_i.cmd),
    .entry_ask_i(connections_i.ask), .entry_reply_o,
    .backlog_i(target_entry_pkg::entry_count_t'(connections_i.backlog)),
    .stream_valid_i(connections_i.stream_valid), .stream_conn_i(connections_i.stream_conn),
    .broken_valid_i(connections_i.broken_valid), .broken_i(connections_i.broken),
    .port_stalled_i(connections_i.port_stalled),
    .slot_offer_o(fabric_o.slot_offer), .slot_take_i(fabric_i.slot_take),
    .slot_hold_valid_o(fabric_o.slot_hold_valid), .slot_hold_o(fabric_o.slot_hold),
    .slot_credit_valid_o(fabric_o.slot_credit_valid), .slot_credit_o(fabric_o.slot_credit),
    .op_valid_o(fabric_o.op_valid), .op_ready_i(fabric_i.op_ready), .op_o(fabric_o.op),
    .fetched_valid_i(fabric_i.fetched_valid), .fetched_ready_o(fabric_o.fetched_ready),
    .fetched_i(fabric_i.fetched),
    .released_valid_i(fabric_i.released_valid), .released_ready_o(fabric_o.released_ready),
    .released_i(fabric_i.released),
    .submit_valid_o(submit_valid), .submit_ready_i(submit_ready), .submit_o(submit),
    .complete_valid_i(complete_valid), .complete_ready_o(complete_ready), .complete_i(complete),
    .buffer_req_o(pages_req), .buffer_rsp_i(pages_rsp), .ending_o(ending), .levels_o(levels)
  );

  meter u_meter (
    .clk_i, .rst_i(meter_rst), .now_us_i, .reg_req_i(reg_req_i[BLOCK_METER]), .reg_rsp_o(meter_rsp),
    .idle_o(meter_idle), .ending_i(ending)
  );

  logic          to_net_write_valid, to_net_new_page, to_net_filled;
  logic          to_ssd_read_valid, to_ssd_data_valid;
  buffer_write_t to_net_write;
  buffer_addr_t  to_ssd_read;
  beat_t         to_ssd_data;

  // The buffer never makes a port wait.
  assign {buffer_o.write_ready, buffer_o.read_ready, buffer_o.others_quiet} = '1;
  assign buffer_o.read_yield = 1'b0;

  buffer u_buffer (
    .clk_i, .rst_i(buffer_rst), .idle_o(buffer_idle), .target_req_i(pages_req), .target_rsp_o(pages_rsp),
    .to_net_write_valid_i(to_net_write_valid), .to_net_write_i(to_net_write),
    .to_net_new_page_i(to_net_new_page), .to_net_filled_o(to_net_filled),
    .to_net_read_valid_i(buffer_i.read_valid), .to_net_read_i(buffer_i.read),
    .to_net_data_valid_o(buffer_o.data_valid), .to_net_data_o(buffer_o.data),
    .to_net_sum_o(buffer_o.sum),
    .to_ssd_write_valid_i(buffer_i.write_valid), .to_ssd_write_i(buffer_i.write),
    .to_ssd_read_valid_i(to_ssd_read_valid), .to_ssd_read_i(to_ssd_read),
    .to_ssd_data_valid_o(to_ssd_data_valid), .to_ssd_data_o(to_ssd_data)
  );

  logic [RootPorts-1:0] doorbell_valid, doorbell_ready;
  logic                 dma_write_valid, dma_write_ready, dma_read_valid, dma_data_valid;
  dma_pkg::doorbell_t   doorbell[RootPorts];
  dma_pkg::dma_write_t  dma_write;
  dma_pkg::dma_read_t   dma_read;
  dma_pkg::dma_data_t   dma_data;

  ssd u_ssd (
    .clk_i, .rst_i(ssd_rst), .reg_req_i(reg_req_i[BLOCK_SSD]), .reg_rsp_o(ssd_rsp),
    .irq_o(ssd_irq), .idle_o(ssd_idle),
    .submit_valid_i(submit_valid), .submit_ready_o(submit_ready), .submit_i(submit),
    .complete_valid_o(complete_valid), .complete_ready_i(complete_ready), .complete_o(complete),
    .buffer_write_valid_o(to_net_write_valid), .buffer_write_o(to_net_write),
    .buffer_new_page_o(to_net_new_page), .buffer_filled_i(to_net_filled),
    .buffer_read_valid_o(to_ssd_read_valid), .buffer_read_o(to_ssd_read),
    .buffer_data_valid_i(to_ssd_data_valid), .buffer_data_i(to_ssd_data),
    .doorbell_valid_o(doorbell_valid), .doorbell_ready_i(doorbell_ready), .doorbell_o(doorbell),
    .dma_write_valid_i(dma_write_valid), .dma_write_ready_o(dma_write_ready),
    .dma_write_i(dma_write),
    .dma_read_valid_i(dma_read_valid), .dma_read_i(dma_read),
    .dma_data_valid_o(dma_data_valid), .dma_data_o(dma_data)
  );

  probe_t pcie_in[RootPorts], pcie_out[RootPorts];

  attachment #(.Attach(Attach)) u_attachment (
    .clk_i, .rst_i(pcie_rst), .card_rst_i, .is_peer_i, .idle_o(pcie_idle),
    .pcie_req_i(reg_req_i[BLOCK_PCIE]), .peer_req_i(reg_req_i[BLOCK_PEER]), .reg_rsp_o(pcie_rsp),
    .pcie_i, .pcie_rx_valid_i, .pcie_rx_ready_o, .pcie_rx_i,
    .pcie_o, .pcie_tx_valid_o, .pcie_tx_ready_i, .pcie_tx_o, .peer_i, .peer_o,
    .use_o(pcie_use_o), .in_probe_o(pcie_in), .out_probe_o(pcie_out),
    .doorbell_valid_i(doorbell_valid), .doorbell_ready_o(doorbell_ready), .doorbell_i(doorbell),
    .write_valid_o(dma_write_valid), .write_ready_i(dma_write_ready), .write_o(dma_write),
    .read_valid_o(dma_read_valid), .read_o(dma_read),
    .data_valid_i(dma_data_valid), .data_i(dma_data)
  );

  assign free_o = '{levels.read_pages, levels.write_pages, levels.tags};

  always_comb begin
    report_o             = '0;
    report_o.rsp         = target_rsp | meter_rsp | ssd_rsp | pcie_rsp;
    report_o.irqs.target = target_irq;
    report_o.irqs.ssd    = ssd_irq;
    report_o.busy        = !(target_idle && meter_idle && buffer_idle && ssd_idle && pcie_idle);

    report_o.probes[StageTarget] = probe(
        fabric_i.cmd_valid || complete_valid,
        {submit_valid, fabric_o.op_valid}, {submit_ready, fabric_i.op_ready});
    report_o.probes[StageSsdQueues] = probe(
        submit_valid || dma_write_valid || dma_read_valid, 2'(complete_valid), 2'(complete_ready));
    for (int p = 0; p < RootPorts; p++) begin
      report_o.probes[StagePcieIn+p]  = pcie_in[p];
      report_o.probes[StagePcieOut+p] = pcie_out[p];
    end
  end
endmodule
