// The bridge: Ethernet on one side, PCIe root ports on the other, and no vendor's logic between.
// One clock, 250 MHz. Commands pass through `target`; payload goes by way of `buffer` alone.
module bridge_core
  import bridge_pkg::*;
  import mgmt_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,
  input  time_us_t   now_us_i,  // May jump forward.
  // Once high for 16 cycles in a row, nothing happens until an input changes.
  output logic       idle_o,

  // MAC streams, without FCS. Only a last beat may be partial. A sent frame has no gaps.
  input  logic       eth_link_up_i [EthPorts],
  input  logic       eth_rx_valid_i[EthPorts],
  input  beat_t      eth_rx_data_i [EthPorts],
  input  lane_mask_t eth_rx_keep_i [EthPorts],
  input  logic       eth_rx_last_i [EthPorts],
  input  logic       eth_rx_error_i[EthPorts],
  output logic       eth_tx_valid_o[EthPorts],
  input  logic       eth_tx_ready_i[EthPorts],
  output beat_t      eth_tx_data_o [EthPorts],
  output lane_mask_t eth_tx_keep_o [EthPorts],
  output logic       eth_tx_last_o [EthPorts],

  // Root ports, on plain TLPs: the devices' requests come in, and their completions go out.
  input  tlp_pkg::from_port_t       pcie_i         [RootPorts],
  output tlp_pkg::to_port_t         pcie_o         [RootPorts],
  input  logic                      pcie_rx_valid_i[RootPorts],
  output logic                      pcie_rx_ready_o[RootPorts],
  input  tlp_pkg::request_beat_t    pcie_rx_i      [RootPorts],
  output logic                      pcie_tx_valid_o[RootPorts],
  input  logic                      pcie_tx_ready_i[RootPorts],
  output tlp_pkg::completion_beat_t pcie_tx_o      [RootPorts],

  input  axil_req_t  axil_i,
  output axil_rsp_t  axil_o,
  output logic       irq_o
);
  import buffer_pkg::*;
  import byte_stream_pkg::*;
  import fabric_pkg::*;
  import net_pkg::*;

  logic              rst, hush, buffer_idle;
  logic [Blocks-1:0] idle;
  reg_req_t          reg_req[1:Blocks-1];
  reg_rsp_t          reg_rsp[1:Blocks-1];
  irqs_t             irqs;

  assign idle_o = idle == '1 && buffer_idle;

  mgmt u_mgmt (
    .clk_i, .rst_i, .now_us_i, .axil_i, .axil_o, .irq_o,
    .reg_req_o(reg_req), .reg_rsp_i(reg_rsp), .irqs_i(irqs), .hush_o(hush), .core_rst_o(rst),
    .idle_o(idle[BLOCK_MGMT])
  );

  logic        rx_segment_valid, rx_segment_ready, rx_beat_valid, rx_beat_ready;
  rx_segment_t rx_segment;
  frame_beat_t rx_beat;
  logic        tx_segment_valid, tx_segment_ready, tx_chunk_valid, tx_chunk_ready, tx_queued_valid;
  tx_segment_t tx_segment;
  chunk_t      tx_chunk;
  tx_queued_t  tx_queued;
  port_level_t tx_level[EthPorts];

  logic link_up[EthPorts];

  // A port finishes the frame that it has begun when its link goes down, so no reset cuts one.
  always_comb for (int p = 0; p < EthPorts; p++) link_up[p] = eth_link_up_i[p] && !hush;

  net u_net (
    .clk_i, .rst_i(rst), .reg_req_i(reg_req[BLOCK_NET]), .reg_rsp_o(reg_rsp[BLOCK_NET]),
    .irq_o(irqs.net), .idle_o(idle[BLOCK_NET]),
    .link_up_i(link_up),
    .rx_valid_i(eth_rx_valid_i), .rx_data_i(eth_rx_data_i), .rx_keep_i(eth_rx_keep_i),
    .rx_last_i(eth_rx_last_i), .rx_error_i(eth_rx_error_i),
    .tx_valid_o(eth_tx_valid_o), .tx_ready_i(eth_tx_ready_i), .tx_data_o(eth_tx_data_o),
    .tx_keep_o(eth_tx_keep_o), .tx_last_o(eth_tx_last_o),
    .rx_segment_valid_o(rx_segment_valid), .rx_segment_ready_i(rx_segment_ready),
    .rx_segment_o(rx_segment),
    .rx_beat_valid_o(rx_beat_valid), .rx_beat_ready_i(rx_beat_ready), .rx_beat_o(rx_beat),
    .tx_segment_valid_i(tx_segment_valid), .tx_segment_ready_o(tx_segment_ready),
    .tx_segment_i(tx_segment),
    .tx_payload_valid_i(tx_chunk_valid), .tx_payload_ready_o(tx_chunk_ready),
    .tx_payload_i(tx_chunk),
    .tx_queued_valid_o(tx_queued_valid), .tx_queued_o(tx_queued), .tx_level_o(tx_level)
  );

  logic      delivery_valid, delivery_ready, rx_chunk_valid, rx_chunk_ready;
  logic      receipt_valid, receipt_ready, push_valid, push_ready, pull_valid, pull_ready;
  delivery_t delivery;
  chunk_t    rx_chunk;
  receipt_t  receipt;
  push_t     push;
  pull_t     pull;

  tcp u_tcp (
    .clk_i, .rst_i(rst), .now_us_i, .reg_req_i(reg_req[BLOCK_TCP]), .reg_rsp_o(reg_rsp[BLOCK_TCP]),
    .irq_o(irqs.tcp), .idle_o(idle[BLOCK_TCP]),
    .rx_segment_valid_i(rx_segment_valid), .rx_segment_ready_o(rx_segment_ready),
    .rx_segment_i(rx_segment),
    .rx_beat_valid_i(rx_beat_valid), .rx_beat_ready_o(rx_beat_ready), .rx_beat_i(rx_beat),
    .tx_segment_valid_o(tx_segment_valid), .tx_segment_ready_i(tx_segment_ready),
    .tx_segment_o(tx_segment),
    .tx_queued_valid_i(tx_queued_valid), .tx_queued_i(tx_queued), .tx_level_i(tx_level),
    .delivery_valid_o(delivery_valid), .delivery_ready_i(delivery_ready), .delivery_o(delivery),
    .chunk_valid_o(rx_chunk_valid), .chunk_ready_i(rx_chunk_ready), .chunk_o(rx_chunk),
    .receipt_valid_i(receipt_valid), .receipt_ready_o(receipt_ready), .receipt_i(receipt),
    .push_valid_i(push_valid), .push_ready_o(push_ready), .push_i(push),
    .pull_valid_o(pull_valid), .pull_ready_i(pull_ready), .pull_o(pull)
  );

  logic          cmd_valid, cmd_ready, slot_hold_valid, op_valid, op_ready;
  logic          fetched_valid, fetched_ready, released_valid, released_ready;
  fabric_cmd_t   cmd;
  slot_offer_t   slot_offer[2];
  logic [1:0]    slot_take;
  slot_hold_t    slot_hold;
  fabric_op_t    op;
  fetched_t      fetched;
  tag_t          released;
  logic          to_ssd_write_valid, to_ssd_read_valid, to_ssd_data_valid;
  logic          to_net_write_valid, to_net_read_valid, to_net_data_valid;
  buffer_write_t to_ssd_write, to_net_write;
  buffer_addr_t  to_ssd_read, to_net_read;
  beat_t         to_ssd_data, to_net_data;

  nvme_tcp u_nvme_tcp (
    .clk_i, .rst_i(rst), .reg_req_i(reg_req[BLOCK_NVME_TCP]), .reg_rsp_o(reg_rsp[BLOCK_NVME_TCP]),
    .irq_o(irqs.nvme_tcp), .idle_o(idle[BLOCK_NVME_TCP]),
    .delivery_valid_i(delivery_valid), .delivery_ready_o(delivery_ready), .delivery_i(delivery),
    .rx_chunk_valid_i(rx_chunk_valid), .rx_chunk_ready_o(rx_chunk_ready), .rx_chunk_i(rx_chunk),
    .receipt_valid_o(receipt_valid), .receipt_ready_i(receipt_ready), .receipt_o(receipt),
    .push_valid_o(push_valid), .push_ready_i(push_ready), .push_o(push),
    .pull_valid_i(pull_valid), .pull_ready_o(pull_ready), .pull_i(pull),
    .tx_chunk_valid_o(tx_chunk_valid), .tx_chunk_ready_i(tx_chunk_ready), .tx_chunk_o(tx_chunk),
    .cmd_valid_o(cmd_valid), .cmd_ready_i(cmd_ready), .cmd_o(cmd),
    .slot_offer_i(slot_offer), .slot_take_o(slot_take),
    .slot_hold_valid_i(slot_hold_valid), .slot_hold_i(slot_hold),
    .op_valid_i(op_valid), .op_ready_o(op_ready), .op_i(op),
    .fetched_valid_o(fetched_valid), .fetched_ready_i(fetched_ready), .fetched_o(fetched),
    .released_valid_o(released_valid), .released_ready_i(released_ready), .released_o(released),
    .write_valid_o(to_ssd_write_valid), .write_o(to_ssd_write),
    .read_valid_o(to_net_read_valid), .read_o(to_net_read),
    .data_valid_i(to_net_data_valid), .data_i(to_net_data)
  );

  logic                     submit_valid, submit_ready, complete_valid, complete_ready;
  backend_pkg::submission_t submit;
  backend_pkg::completion_t complete;
  page_pkg::buffer_req_t    buffer_req;
  page_pkg::buffer_rsp_t    buffer_rsp;

  target u_target (
    .clk_i, .rst_i(rst), .reg_req_i(reg_req[BLOCK_TARGET]), .reg_rsp_o(reg_rsp[BLOCK_TARGET]),
    .irq_o(irqs.target), .idle_o(idle[BLOCK_TARGET]),
    .cmd_valid_i(cmd_valid), .cmd_ready_o(cmd_ready), .cmd_i(cmd),
    .slot_offer_o(slot_offer), .slot_take_i(slot_take),
    .slot_hold_valid_o(slot_hold_valid), .slot_hold_o(slot_hold),
    .op_valid_o(op_valid), .op_ready_i(op_ready), .op_o(op),
    .fetched_valid_i(fetched_valid), .fetched_ready_o(fetched_ready), .fetched_i(fetched),
    .released_valid_i(released_valid), .released_ready_o(released_ready), .released_i(released),
    .submit_valid_o(submit_valid), .submit_ready_i(submit_ready), .submit_o(submit),
    .complete_valid_i(complete_valid), .complete_ready_o(complete_ready), .complete_i(complete),
    .buffer_req_o(buffer_req), .buffer_rsp_i(buffer_rsp)
  );

  buffer u_buffer (
    .clk_i, .rst_i(rst), .idle_o(buffer_idle),
    .target_req_i(buffer_req), .target_rsp_o(buffer_rsp),
    .to_net_write_valid_i(to_net_write_valid), .to_net_write_i(to_net_write),
    .to_net_read_valid_i(to_net_read_valid), .to_net_read_i(to_net_read),
    .to_net_data_valid_o(to_net_data_valid), .to_net_data_o(to_net_data),
    .to_ssd_write_valid_i(to_ssd_write_valid), .to_ssd_write_i(to_ssd_write),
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
    .clk_i, .rst_i(rst), .reg_req_i(reg_req[BLOCK_SSD]), .reg_rsp_o(reg_rsp[BLOCK_SSD]),
    .irq_o(irqs.ssd), .idle_o(idle[BLOCK_SSD]),
    .submit_valid_i(submit_valid), .submit_ready_o(submit_ready), .submit_i(submit),
    .complete_valid_o(complete_valid), .complete_ready_i(complete_ready), .complete_o(complete),
    .buffer_write_valid_o(to_net_write_valid), .buffer_write_o(to_net_write),
    .buffer_read_valid_o(to_ssd_read_valid), .buffer_read_o(to_ssd_read),
    .buffer_data_valid_i(to_ssd_data_valid), .buffer_data_i(to_ssd_data),
    .doorbell_valid_o(doorbell_valid), .doorbell_ready_i(doorbell_ready), .doorbell_o(doorbell),
    .dma_write_valid_i(dma_write_valid), .dma_write_ready_o(dma_write_ready),
    .dma_write_i(dma_write),
    .dma_read_valid_i(dma_read_valid), .dma_read_i(dma_read),
    .dma_data_valid_o(dma_data_valid), .dma_data_o(dma_data)
  );

  pcie u_pcie (
    .clk_i, .rst_i(rst), .reg_req_i(reg_req[BLOCK_PCIE]), .reg_rsp_o(reg_rsp[BLOCK_PCIE]),
    .idle_o(idle[BLOCK_PCIE]),
    .port_i(pcie_i), .port_o(pcie_o),
    .rx_valid_i(pcie_rx_valid_i), .rx_ready_o(pcie_rx_ready_o), .rx_i(pcie_rx_i),
    .tx_valid_o(pcie_tx_valid_o), .tx_ready_i(pcie_tx_ready_i), .tx_o(pcie_tx_o),
    .doorbell_valid_i(doorbell_valid), .doorbell_ready_o(doorbell_ready), .doorbell_i(doorbell),
    .write_valid_o(dma_write_valid), .write_ready_i(dma_write_ready), .write_o(dma_write),
    .read_valid_o(dma_read_valid), .read_o(dma_read),
    .data_valid_i(dma_data_valid), .data_i(dma_data)
  );
endmodule
