// Everything from the Ethernet ports to whole commands: the transports that this build has, and the
// load generator. To the target and the buffer they look like one.
module transports
  import bridge_pkg::*;
  import entry_pkg::*;
  import fabric_pkg::*;
  import mgmt_pkg::*;
  import profile_pkg::*;
  import seam_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  time_us_t      now_us_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  reg_req_t      reg_req_i[1:Blocks-1],
  /* verilator lint_on UNUSEDSIGNAL */
  output report_t       report_o,

  input  logic          link_up_i     [EthPorts],
  input  logic          eth_rx_valid_i[EthPorts],
  input  beat_t         eth_rx_data_i [EthPorts],
  input  lane_mask_t    eth_rx_keep_i [EthPorts],
  input  logic          eth_rx_last_i [EthPorts],
  input  logic          eth_rx_error_i[EthPorts],
  output logic          eth_tx_valid_o[EthPorts],
  input  logic          eth_tx_ready_i[EthPorts],
  output beat_t         eth_tx_data_o [EthPorts],
  output lane_mask_t    eth_tx_keep_o [EthPorts],
  output logic          eth_tx_last_o [EthPorts],
  output wire_use_t     wire_use_o    [Wires],

  output from_fabric_t  target_o,
  input  to_fabric_t    target_i,
  output connections_t  connections_o,
  input  entry_reply_t  entry_reply_i[Askers],
  output to_buffer_t    buffer_o,
  input  from_buffer_t  buffer_i
);
  report_t       tcp_report, rdma_report;
  reg_rsp_t      net_rsp, perf_rsp;
  logic          net_irq, net_idle, perf_idle, mux_idle;
  net_to_tcp_t   to_tcp;
  tcp_to_net_t   from_tcp;
  net_to_roce_t  to_roce;
  roce_to_net_t  from_roce;
  to_carrier_t   to_iwarp;
  from_carrier_t from_iwarp;
  to_fabric_t    to_fabric[Fabrics];
  from_fabric_t  from_fabric[Fabrics];
  to_buffer_t    to_buffer[Fabrics];
  from_buffer_t  from_buffer[Fabrics];

  logic net_rst, perf_rst, mux_rst;

  reset_copies #(.Copies(3)) u_resets (.clk_i, .rst_i, .rst_o({net_rst, perf_rst, mux_rst}));

  assign to_roce.beat = to_tcp.beat;

  net u_net (
    .clk_i, .rst_i(net_rst), .reg_req_i(reg_req_i[BLOCK_NET]), .reg_rsp_o(net_rsp),
    .irq_o(net_irq), .idle_o(net_idle), .link_up_i, .tcp_backed_up_i(from_tcp.backed_up),
    .rx_valid_i(eth_rx_valid_i), .rx_data_i(eth_rx_data_i), .rx_keep_i(eth_rx_keep_i),
    .rx_last_i(eth_rx_last_i), .rx_error_i(eth_rx_error_i),
    .tx_valid_o(eth_tx_valid_o), .tx_ready_i(eth_tx_ready_i), .tx_data_o(eth_tx_data_o),
    .tx_keep_o(eth_tx_keep_o), .tx_last_o(eth_tx_last_o), .stalled_o(connections_o.port_stalled),

    .rx_segment_valid_o(to_tcp.segment_valid), .rx_segment_ready_i(from_tcp.segment_ready),
    .rx_segment_o(to_tcp.segment),
    .rx_beat_valid_o(to_tcp.beat_valid), .rx_beat_ready_i(from_tcp.beat_ready),
    .rx_beat_o(to_tcp.beat),
    .tx_segment_valid_i(from_tcp.segment_valid), .tx_segment_ready_o(to_tcp.segment_ready),
    .tx_segment_i(from_tcp.segment),
    .tx_payload_valid_i(from_tcp.chunk_valid), .tx_payload_ready_o(to_tcp.chunk_ready),
    .tx_payload_i(from_tcp.chunk), .tx_forecast_i(from_tcp.forecast),
    .tx_queued_valid_o(to_tcp.queued_valid), .tx_queued_o(to_tcp.queued), .tx_level_o(to_tcp.level),

    .rx_packet_valid_o(to_roce.packet_valid), .rx_packet_ready_i(from_roce.packet_ready),
    .rx_packet_o(to_roce.packet),
    .rx_packet_beat_valid_o(to_roce.beat_valid), .rx_packet_beat_ready_i(from_roce.beat_ready),
    .tx_packet_valid_i(from_roce.packet_valid), .tx_packet_ready_o(to_roce.packet_ready),
    .tx_packet_i(from_roce.packet),
    .tx_packet_chunk_valid_i(from_roce.chunk_valid), .tx_packet_chunk_ready_o(to_roce.chunk_ready),
    .tx_packet_chunk_i(from_roce.chunk),
    .tx_packet_steady_i(from_roce.steady), .tx_packet_level_o(to_roce.level)
  );

  tcp_transports u_tcp (
    .clk_i, .rst_i, .now_us_i, .reg_req_i, .report_o(tcp_report), .net_i(to_tcp), .net_o(from_tcp),
    .fabric_o(from_fabric[FabricTcp]), .fabric_i(to_fabric[FabricTcp]), .all_fabrics_i(target_o),
    .buffer_o(to_buffer[FabricTcp]), .buffer_i(from_buffer[FabricTcp]),
    .iwarp_o(from_iwarp), .iwarp_i(to_iwarp),
    .tcp_ask_o(connections_o.ask[AskerTcp]), .iwarp_ask_o(connections_o.ask[AskerIwarp]),
    .entry_reply_i,
    .stream_valid_o(connections_o.stream_valid), .stream_conn_o(connections_o.stream_conn),
    .broken_valid_o(connections_o.broken_valid[EngineTcp]),
    .broken_o(connections_o.broken[EngineTcp])
  );

  rdma_transports u_rdma (
    .clk_i, .rst_i, .now_us_i, .reg_req_i, .report_o(rdma_report),
    .net_i(to_roce), .net_o(from_roce), .iwarp_i(from_iwarp), .iwarp_o(to_iwarp),
    .fabric_o(from_fabric[FabricRdma]), .fabric_i(to_fabric[FabricRdma]),
    .buffer_o(to_buffer[FabricRdma]), .buffer_i(from_buffer[FabricRdma]),
    .roce_ask_o(connections_o.ask[AskerRoce]), .entry_reply_i(entry_reply_i[AskerRoce]),
    .backlog_o(connections_o.backlog),
    .broken_valid_o(connections_o.broken_valid[EngineRoce]),
    .broken_o(connections_o.broken[EngineRoce])
  );

  // It takes no slots and reads nothing.
  assign {from_fabric[FabricPerf].slot_want, from_fabric[FabricPerf].slot_take} = '0;
  assign {to_buffer[FabricPerf].read_valid, to_buffer[FabricPerf].read} = '0;
  assign {to_buffer[FabricPerf].read_steady, to_buffer[FabricPerf].read_quiet} = '0;

  perf u_perf (
    .clk_i, .rst_i(perf_rst), .reg_req_i(reg_req_i[BLOCK_PERF]), .reg_rsp_o(perf_rsp), .idle_o(perf_idle),
    .entry_ask_o(connections_o.ask[AskerPerf]), .entry_reply_i(entry_reply_i[AskerPerf]),
    .cmd_valid_o(from_fabric[FabricPerf].cmd_valid), .cmd_ready_i(to_fabric[FabricPerf].cmd_ready),
    .cmd_o(from_fabric[FabricPerf].cmd),
    .op_valid_i(to_fabric[FabricPerf].op_valid), .op_ready_o(from_fabric[FabricPerf].op_ready),
    .op_i(to_fabric[FabricPerf].op),
    .fetched_valid_o(from_fabric[FabricPerf].fetched_valid),
    .fetched_ready_i(to_fabric[FabricPerf].fetched_ready),
    .fetched_o(from_fabric[FabricPerf].fetched),
    .released_valid_o(from_fabric[FabricPerf].released_valid),
    .released_ready_i(to_fabric[FabricPerf].released_ready),
    .released_o(from_fabric[FabricPerf].released),
    .write_valid_o(to_buffer[FabricPerf].write_valid),
    .write_ready_i(from_buffer[FabricPerf].write_ready), .write_o(to_buffer[FabricPerf].write)
  );

  fabric_mux u_fabric_mux (
    .clk_i, .rst_i(mux_rst), .idle_o(mux_idle),
    .fabrics_i(from_fabric), .fabrics_o(to_fabric), .target_o, .target_i
  );

  fabric_buffer_mux u_buffer_mux (
    .clk_i, .rst_i(mux_rst), .fabrics_i(to_buffer), .fabrics_o(from_buffer), .buffer_o, .buffer_i
  );

  for (genvar p = 0; p < EthPorts; p++) begin : g_use
    assign wire_use_o[LinksIn+p] = '{eth_rx_valid_i[p], eth_rx_last_i[p], eth_rx_keep_i[p]};
    assign wire_use_o[LinksOut+p] =
        '{eth_tx_valid_o[p] && eth_tx_ready_i[p], eth_tx_last_o[p], eth_tx_keep_o[p]};
  end

  always_comb begin
    report_o          = tcp_report | rdma_report;
    report_o.rsp      |= net_rsp | perf_rsp;
    report_o.irqs.net = net_irq;
    report_o.busy     |= !(net_idle && perf_idle && mux_idle);

    report_o.probes[StageNetReceive] = probe(
        1'b0, {to_tcp.beat_valid, to_roce.beat_valid}, {from_tcp.beat_ready, from_roce.beat_ready});
    report_o.probes[StageNetSend] = probe(
        from_tcp.segment_valid || from_tcp.chunk_valid || from_roce.packet_valid ||
        from_roce.chunk_valid, '0, '0);
    for (int p = 0; p < EthPorts; p++) begin
      report_o.probes[StagePortOut+p] = probe(eth_tx_valid_o[p], '0, '0);
    end
  end
endmodule
