// TCP, and the two protocols over its byte streams: NVMe/TCP and iWARP. A build may lack either.
// TLS, where a build has it, lies between TCP and NVMe/TCP's parser.
module tcp_transports
  import bridge_pkg::*;
  import build_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import framing_pkg::*;
  import mgmt_pkg::*;
  import profile_pkg::*;
  import seam_pkg::*;
  import tls_pkg::rekey_t, tls_pkg::sealing_t;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  time_us_t      now_us_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  reg_req_t      reg_req_i[1:Blocks-1],
  /* verilator lint_on UNUSEDSIGNAL */
  output report_t       report_o,

  input  net_to_tcp_t   net_i,
  output tcp_to_net_t   net_o,

  // The framer reads the buffer and releases tags through these for iWARP too.
  output from_fabric_t  fabric_o,
  input  to_fabric_t    fabric_i,
  output to_buffer_t    buffer_o,
  input  from_buffer_t  buffer_i,
  input  from_fabric_t  all_fabrics_i,  // Its commands size the windows of both protocols.

  output from_carrier_t iwarp_o,
  input  to_carrier_t   iwarp_i,

  output entry_ask_t    tcp_ask_o,
  output entry_ask_t    iwarp_ask_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  entry_reply_t  entry_reply_i[Askers],
  /* verilator lint_on UNUSEDSIGNAL */
  output logic          stream_valid_o,
  output conn_t         stream_conn_o,
  output logic          broken_valid_o,
  output conn_t         broken_o
);
  localparam int Nvme = ProtocolNvme, Iwarp = ProtocolIwarp, Tls = Protocols;
  localparam int Parsers = HasTls ? Tls + 1 : Protocols;

  report_t              stream_report, nvme_report, iwarp_report;
  logic [Parsers-1:0]   opened_valid, deliveries_valid, deliveries_ready;
  logic [Parsers-1:0]   chunks_valid, chunks_ready, receipts_valid, receipts_ready;
  logic [Protocols-1:0] message_valid, message_ready;
  conn_t                opened[Parsers], message_conn[Protocols];
  delivery_t            delivery;
  chunk_t               chunks;
  receipt_t             receipts[Parsers];
  message_t             messages[Protocols];
  logic                 cap_valid;
  window_cap_t          cap;

  /* verilator lint_off UNUSEDSIGNAL */
  rekey_t   rekey;
  sealing_t sealing;
  logic     tcp_rst, framer_rst, nvme_rst, iwarp_rst;
  /* verilator lint_on UNUSEDSIGNAL */

  reset_copies #(.Copies(4)) u_resets (
    .clk_i, .rst_i, .rst_o({tcp_rst, framer_rst, nvme_rst, iwarp_rst})
  );

  assign report_o           = stream_report | nvme_report | iwarp_report;
  assign stream_valid_o     = opened_valid[Nvme] || opened_valid[Iwarp];
  assign stream_conn_o      = opened_valid[Iwarp] ? opened[Iwarp] : opened[Nvme];
  assign fabric_o.slot_want = '0;

  if (HasTcp || HasIwarp) begin : g_stream
    logic        delivery_valid, delivery_ready, chunk_valid, chunk_ready, receipt_valid;
    logic        receipt_ready, push_valid, push_ready, pull_valid, pull_ready;
    logic        irq, tcp_idle, mux_idle, framer_idle, window_idle;
    reg_rsp_t    rsp;
    chunk_t      chunk;
    receipt_t    receipt;
    push_t       push;
    pull_t       pull;
    logic        share_valid, share_ready;
    share_t      share;

    tcp u_tcp (
      .clk_i, .rst_i(tcp_rst), .now_us_i, .reg_req_i(reg_req_i[BLOCK_TCP]), .reg_rsp_o(rsp),
      .irq_o(irq), .idle_o(tcp_idle), .backed_up_o(net_o.backed_up), .broken_valid_o, .broken_o,
      .rx_segment_valid_i(net_i.segment_valid), .rx_segment_ready_o(net_o.segment_ready),
      .rx_segment_i(net_i.segment),
      .rx_beat_valid_i(net_i.beat_valid), .rx_beat_ready_o(net_o.beat_ready),
      .rx_beat_i(net_i.beat),
      .tx_segment_valid_o(net_o.segment_valid), .tx_segment_ready_i(net_i.segment_ready),
      .tx_segment_o(net_o.segment),
      .tx_queued_valid_i(net_i.queued_valid), .tx_queued_i(net_i.queued), .tx_level_i(net_i.level),
      .delivery_valid_o(delivery_valid), .delivery_ready_i(delivery_ready), .delivery_o(delivery),
      .chunk_valid_o(chunk_valid), .chunk_ready_i(chunk_ready), .chunk_o(chunk),
      .receipt_valid_i(receipt_valid), .receipt_ready_o(receipt_ready), .receipt_i(receipt),
      .window_cap_valid_i(cap_valid), .window_cap_i(cap),
      .push_valid_i(push_valid), .push_ready_o(push_ready), .push_i(push),
      .pull_valid_o(pull_valid), .pull_ready_i(pull_ready), .pull_o(pull),
      .share_valid_i(share_valid), .share_ready_o(share_ready), .share_i(share)
    );

    parser_mux #(.Parsers(Parsers)) u_parser_mux (
      .clk_i, .rst_i(tcp_rst), .idle_o(mux_idle),
      .delivery_valid_i(delivery_valid), .delivery_ready_o(delivery_ready), .delivery_i(delivery),
      .chunk_valid_i(chunk_valid), .chunk_ready_o(chunk_ready), .chunk_i(chunk),
      .receipt_valid_o(receipt_valid), .receipt_ready_i(receipt_ready), .receipt_o(receipt),
      .opened_valid_i(opened_valid), .opened_i(opened),
      .deliveries_valid_o(deliveries_valid), .deliveries_ready_i(deliveries_ready),
      .chunks_valid_o(chunks_valid), .chunks_ready_i(chunks_ready), .chunks_o(chunks),
      .receipts_valid_i(receipts_valid), .receipts_ready_o(receipts_ready), .receipts_i(receipts)
    );

    framer u_framer (
      .clk_i, .rst_i(framer_rst), .idle_o(framer_idle),
      .message_valid_i(message_valid), .message_ready_o(message_ready),
      .message_conn_i(message_conn), .message_i(messages),
      .released_valid_o(fabric_o.released_valid), .released_ready_i(fabric_i.released_ready),
      .released_o(fabric_o.released),
      .push_valid_o(push_valid), .push_ready_i(push_ready), .push_o(push),
      .pull_valid_i(pull_valid), .pull_ready_o(pull_ready), .pull_i(pull),
      .share_valid_o(share_valid), .share_ready_i(share_ready), .share_o(share),
      .chunk_valid_o(net_o.chunk_valid), .chunk_ready_i(net_i.chunk_ready), .chunk_o(net_o.chunk),
      .forecast_o(net_o.forecast), .rekey_i(rekey), .sealing_o(sealing),
      .read_yield_i(buffer_i.read_yield), .read_quiet_o(buffer_o.read_quiet),
      .read_steady_o(buffer_o.read_steady),
      .read_valid_o(buffer_o.read_valid), .read_o(buffer_o.read),
      .data_valid_i(buffer_i.data_valid), .data_i(buffer_i.data), .data_sum_i(buffer_i.sum)
    );

    fabric_window u_window (
      .clk_i, .rst_i(tcp_rst), .idle_o(window_idle),
      .cmd_valid_i(all_fabrics_i.cmd_valid), .cmd_i(all_fabrics_i.cmd),
      .credit_valid_i(fabric_i.slot_credit_valid), .credit_i(fabric_i.slot_credit),
      .cap_valid_o(cap_valid), .cap_o(cap)
    );

    always_comb begin
      stream_report = '{rsp: rsp, busy: !(tcp_idle && mux_idle && framer_idle && window_idle),
                        default: '0};
      stream_report.irqs.tcp = irq;
      stream_report.probes[StageTcpReceive] =
          probe(net_i.segment_valid || net_i.beat_valid, 2'(chunk_valid), 2'(chunk_ready));
      stream_report.probes[StageFramer] =
          probe(pull_valid, 2'(net_o.chunk_valid), 2'(net_i.chunk_ready));
    end
  end else begin : g_no_stream
    // The network block finds no connection for a segment, and so gives it to the daemon.
    assign net_o = '{default: '0};
    assign {stream_report, broken_valid_o, broken_o, sealing} = '0;
    assign {fabric_o.released_valid, fabric_o.released} = '0;
    assign {buffer_o.read_valid, buffer_o.read, buffer_o.read_steady} = '0;
    assign buffer_o.read_quiet = 1'b1;
  end

  if (HasTcp) begin : g_nvme
    reg_rsp_t  rsp, tls_rsp;
    logic      irq, idle, tls_irq, tls_idle;
    logic      delivery_valid, delivery_ready, chunk_valid, chunk_ready, receipt_valid, receipt_ready;
    delivery_t clear_delivery;
    chunk_t    chunk;
    receipt_t  receipt;

    if (HasTls) begin : g_tls
      logic tls_rst;

      reset_copies #(.Copies(1)) u_reset (.clk_i, .rst_i, .rst_o(tls_rst));

      tls u_tls (
        .clk_i, .rst_i(tls_rst), .now_us_i, .reg_req_i(reg_req_i[BLOCK_TLS]), .reg_rsp_o(tls_rsp),
        .irq_o(tls_irq), .idle_o(tls_idle), .rekey_o(rekey), .sealing_i(sealing),
        .cap_valid_i(cap_valid), .cap_i(cap),
        .sealed_delivery_valid_i(deliveries_valid[Tls]),
        .sealed_delivery_ready_o(deliveries_ready[Tls]),
        .plain_delivery_valid_i(deliveries_valid[Nvme]),
        .plain_delivery_ready_o(deliveries_ready[Nvme]), .tcp_delivery_i(delivery),
        .sealed_chunk_valid_i(chunks_valid[Tls]), .sealed_chunk_ready_o(chunks_ready[Tls]),
        .plain_chunk_valid_i(chunks_valid[Nvme]), .plain_chunk_ready_o(chunks_ready[Nvme]),
        .tcp_chunk_i(chunks),
        .sealed_receipt_valid_o(receipts_valid[Tls]), .sealed_receipt_ready_i(receipts_ready[Tls]),
        .sealed_receipt_o(receipts[Tls]),
        .plain_receipt_valid_o(receipts_valid[Nvme]), .plain_receipt_ready_i(receipts_ready[Nvme]),
        .plain_receipt_o(receipts[Nvme]),
        .opened_valid_o(opened_valid[Tls]), .opened_o(opened[Tls]),
        .delivery_valid_o(delivery_valid), .delivery_ready_i(delivery_ready),
        .delivery_o(clear_delivery),
        .chunk_valid_o(chunk_valid), .chunk_ready_i(chunk_ready), .chunk_o(chunk),
        .receipt_valid_i(receipt_valid), .receipt_ready_o(receipt_ready), .receipt_i(receipt)
      );
    end else begin : g_no_tls
      assign {tls_rsp, tls_irq, rekey} = '0;
      assign tls_idle = 1'b1;
      assign {delivery_valid, clear_delivery} = {deliveries_valid[Nvme], delivery};
      assign {chunk_valid, chunk} = {chunks_valid[Nvme], chunks};
      assign {receipts_valid[Nvme], receipts[Nvme]} = {receipt_valid, receipt};
      assign {deliveries_ready[Nvme], chunks_ready[Nvme]} = {delivery_ready, chunk_ready};
      assign receipt_ready = receipts_ready[Nvme];
    end

    nvme_tcp u_nvme_tcp (
      .clk_i, .rst_i(nvme_rst), .reg_req_i(reg_req_i[BLOCK_NVME_TCP]), .reg_rsp_o(rsp),
      .irq_o(irq), .idle_o(idle),
      .delivery_valid_i(delivery_valid), .delivery_ready_o(delivery_ready),
      .delivery_i(clear_delivery),
      .chunk_valid_i(chunk_valid), .chunk_ready_o(chunk_ready), .chunk_i(chunk),
      .receipt_valid_o(receipt_valid), .receipt_ready_i(receipt_ready),
      .receipt_o(receipt), .opened_valid_o(opened_valid[Nvme]), .opened_o(opened[Nvme]),
      .message_valid_o(message_valid[Nvme]), .message_ready_i(message_ready[Nvme]),
      .message_conn_o(message_conn[Nvme]), .message_o(messages[Nvme]),
      .cmd_valid_o(fabric_o.cmd_valid), .cmd_ready_i(fabric_i.cmd_ready), .cmd_o(fabric_o.cmd),
      .entry_ask_o(tcp_ask_o), .entry_reply_i(entry_reply_i[AskerTcp]),
      .slot_offer_i(fabric_i.slot_offer), .slot_take_o(fabric_o.slot_take),
      .slot_hold_valid_i(fabric_i.slot_hold_valid), .slot_hold_i(fabric_i.slot_hold),
      .op_valid_i(fabric_i.op_valid), .op_ready_o(fabric_o.op_ready), .op_i(fabric_i.op),
      .fetched_valid_o(fabric_o.fetched_valid), .fetched_ready_i(fabric_i.fetched_ready),
      .fetched_o(fabric_o.fetched),
      .write_valid_o(buffer_o.write_valid), .write_o(buffer_o.write)
    );

    always_comb begin
      nvme_report = '{rsp: rsp | tls_rsp, busy: !(idle && tls_idle), default: '0};
      nvme_report.irqs.tls = tls_irq;
      nvme_report.irqs.nvme_tcp = irq;
      nvme_report.probes[StageNvmeTcp] =
          probe(delivery_valid || chunk_valid, 2'(fabric_o.cmd_valid), 2'(fabric_i.cmd_ready));
    end
  end else begin : g_no_nvme
    assign {nvme_report, tcp_ask_o, buffer_o.write_valid, buffer_o.write} = '0;
    assign {deliveries_ready[Nvme], chunks_ready[Nvme], receipts_valid[Nvme], receipts[Nvme]} = '0;
    assign {opened_valid[Nvme], opened[Nvme], rekey} = '0;
    assign {message_valid[Nvme], message_conn[Nvme], messages[Nvme]} = '0;
    assign {fabric_o.cmd_valid, fabric_o.cmd, fabric_o.slot_take, fabric_o.op_ready} = '0;
    assign {fabric_o.fetched_valid, fabric_o.fetched} = '0;
  end

  if (HasIwarp) begin : g_iwarp
    reg_rsp_t rsp;
    logic     irq, idle;

    iwarp u_iwarp (
      .clk_i, .rst_i(iwarp_rst), .reg_req_i(reg_req_i[BLOCK_IWARP]), .reg_rsp_o(rsp),
      .irq_o(irq), .idle_o(idle),
      .delivery_valid_i(deliveries_valid[Iwarp]), .delivery_ready_o(deliveries_ready[Iwarp]),
      .delivery_i(delivery),
      .chunk_valid_i(chunks_valid[Iwarp]), .chunk_ready_o(chunks_ready[Iwarp]), .chunk_i(chunks),
      .receipt_valid_o(receipts_valid[Iwarp]), .receipt_ready_i(receipts_ready[Iwarp]),
      .receipt_o(receipts[Iwarp]), .opened_valid_o(opened_valid[Iwarp]), .opened_o(opened[Iwarp]),
      .message_valid_o(message_valid[Iwarp]), .message_ready_i(message_ready[Iwarp]),
      .message_conn_o(message_conn[Iwarp]), .message_o(messages[Iwarp]),
      .entry_ask_o(iwarp_ask_o), .entry_reply_i(entry_reply_i[AskerIwarp]),
      .receive_room_i(iwarp_i.receive_room),
      .claim_valid_o(iwarp_o.claim_valid), .claim_conn_o(iwarp_o.claim_conn),
      .grant_valid_i(iwarp_i.grant_valid), .grant_i(iwarp_i.grant),
      .spare_use_o(iwarp_o.spare_use), .spare_i(iwarp_i.spare),
      .arrival_valid_o(iwarp_o.arrival_valid), .arrival_ready_i(iwarp_i.arrival_ready),
      .arrival_o(iwarp_o.arrival),
      .chunk_valid_o(iwarp_o.chunk_valid), .chunk_ready_i(iwarp_i.chunk_ready),
      .chunk_o(iwarp_o.chunk),
      .work_valid_i(iwarp_i.work_valid), .work_ready_o(iwarp_o.work_ready), .work_i(iwarp_i.work)
    );

    always_comb begin
      iwarp_report = '{rsp: rsp, busy: !idle, default: '0};
      iwarp_report.irqs.iwarp = irq;
      iwarp_report.probes[StageIwarp] = probe(
          deliveries_valid[Iwarp] || chunks_valid[Iwarp],
          2'(iwarp_o.chunk_valid), 2'(iwarp_i.chunk_ready));
    end
  end else begin : g_no_iwarp
    assign iwarp_o = '{default: '0};
    assign {iwarp_report, iwarp_ask_o, opened_valid[Iwarp], opened[Iwarp]} = '0;
    assign {deliveries_ready[Iwarp], chunks_ready[Iwarp], receipts_valid[Iwarp]} = '0;
    assign {receipts[Iwarp], message_valid[Iwarp], message_conn[Iwarp], messages[Iwarp]} = '0;
  end
endmodule
