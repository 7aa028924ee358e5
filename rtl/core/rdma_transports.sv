// RoCEv2, and NVMe over RDMA for it and for iWARP. A build may lack either, and with both all this.
module rdma_transports
  import bridge_pkg::*;
  import build_pkg::*;
  import entry_pkg::*;
  import mgmt_pkg::*;
  import profile_pkg::*;
  import rdma_pkg::*;
  import seam_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  time_us_t      now_us_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  reg_req_t      reg_req_i[1:Blocks-1],
  /* verilator lint_on UNUSEDSIGNAL */
  output report_t       report_o,

  input  net_to_roce_t  net_i,
  output roce_to_net_t  net_o,
  input  from_carrier_t iwarp_i,
  output to_carrier_t   iwarp_o,

  output from_fabric_t  fabric_o,
  input  to_fabric_t    fabric_i,
  output to_buffer_t    buffer_o,
  input  from_buffer_t  buffer_i,

  output entry_ask_t    roce_ask_o,
  input  entry_reply_t  entry_reply_i,
  output backlog_t      backlog_o,
  output logic          broken_valid_o,
  output conn_t         broken_o
);
  localparam int Roce = CarrierRoce;

  report_t       roce_report, nvme_report;
  from_carrier_t from[Carriers];
  to_carrier_t   to[Carriers];

  /* verilator lint_off UNUSEDSIGNAL */
  logic roce_rst, nvme_rst;
  /* verilator lint_on UNUSEDSIGNAL */

  reset_copies #(.Copies(2)) u_resets (.clk_i, .rst_i, .rst_o({roce_rst, nvme_rst}));

  assign report_o            = roce_report | nvme_report;
  assign from[CarrierIwarp]  = iwarp_i;
  assign iwarp_o             = to[CarrierIwarp];
  assign buffer_o.read_quiet = 1'b0;

  if (HasRoce) begin : g_roce
    reg_rsp_t rsp;
    logic     irq, idle;

    assign from[Roce].spare_use = '0;

    roce u_roce (
      .clk_i, .rst_i(roce_rst), .now_us_i, .reg_req_i(reg_req_i[BLOCK_ROCE]), .reg_rsp_o(rsp),
      .irq_o(irq), .idle_o(idle), .broken_valid_o, .broken_o,
      .rx_packet_valid_i(net_i.packet_valid), .rx_packet_ready_o(net_o.packet_ready),
      .rx_packet_i(net_i.packet),
      .rx_beat_valid_i(net_i.beat_valid), .rx_beat_ready_o(net_o.beat_ready),
      .rx_beat_i(net_i.beat),
      .tx_packet_valid_o(net_o.packet_valid), .tx_packet_ready_i(net_i.packet_ready),
      .tx_packet_o(net_o.packet),
      .tx_chunk_valid_o(net_o.chunk_valid), .tx_chunk_ready_i(net_i.chunk_ready),
      .tx_chunk_o(net_o.chunk), .tx_steady_o(net_o.steady), .tx_level_i(net_i.level),
      .entry_ask_o(roce_ask_o), .entry_reply_i, .receive_room_i(to[Roce].receive_room),
      .claim_valid_o(from[Roce].claim_valid), .claim_conn_o(from[Roce].claim_conn),
      .grant_valid_i(to[Roce].grant_valid), .grant_i(to[Roce].grant),
      .arrival_valid_o(from[Roce].arrival_valid), .arrival_ready_i(to[Roce].arrival_ready),
      .arrival_o(from[Roce].arrival),
      .chunk_valid_o(from[Roce].chunk_valid), .chunk_ready_i(to[Roce].chunk_ready),
      .chunk_o(from[Roce].chunk),
      .work_valid_i(to[Roce].work_valid), .work_ready_o(from[Roce].work_ready),
      .work_i(to[Roce].work),
      .sent_valid_o(fabric_o.released_valid), .sent_ready_i(fabric_i.released_ready),
      .sent_o(fabric_o.released),
      .read_quiet_i(buffer_i.others_quiet), .read_steady_o(buffer_o.read_steady),
      .read_valid_o(buffer_o.read_valid), .read_ready_i(buffer_i.read_ready),
      .read_o(buffer_o.read), .data_valid_i(buffer_i.data_valid), .data_i(buffer_i.data)
    );

    always_comb begin
      roce_report = '{rsp: rsp, busy: !idle, default: '0};
      roce_report.irqs.roce = irq;
      roce_report.probes[StageRoceReceive] = probe(
          net_i.packet_valid || net_i.beat_valid,
          2'(from[Roce].chunk_valid), 2'(to[Roce].chunk_ready));
      roce_report.probes[StageRoceSend] =
          probe(net_o.packet_valid, 2'(net_o.chunk_valid), 2'(net_i.chunk_ready));
    end
  end else begin : g_no_roce
    assign net_o      = '{default: '0};
    assign from[Roce] = '{default: '0};
    assign {roce_report, roce_ask_o, broken_valid_o, broken_o} = '0;
    assign {fabric_o.released_valid, fabric_o.released} = '0;
    assign {buffer_o.read_valid, buffer_o.read, buffer_o.read_steady} = '0;
  end

  if (HasRoce || HasIwarp) begin : g_nvme
    reg_rsp_t      rsp;
    logic          mux_idle, idle;
    from_carrier_t up;
    to_carrier_t   down;

    rdma_mux u_mux (
      .clk_i, .rst_i(nvme_rst), .idle_o(mux_idle),
      .carriers_i(from), .carriers_o(to), .nvme_o(up), .nvme_i(down)
    );

    nvme_rdma u_nvme_rdma (
      .clk_i, .rst_i(nvme_rst), .reg_req_i(reg_req_i[BLOCK_NVME_RDMA]), .reg_rsp_o(rsp), .idle_o(idle),
      .receive_room_o(down.receive_room),
      .claim_valid_i(up.claim_valid), .claim_conn_i(up.claim_conn),
      .grant_valid_o(down.grant_valid), .grant_o(down.grant),
      .spare_use_i(up.spare_use), .spare_o(down.spare),
      .arrival_valid_i(up.arrival_valid), .arrival_ready_o(down.arrival_ready),
      .arrival_i(up.arrival),
      .chunk_valid_i(up.chunk_valid), .chunk_ready_o(down.chunk_ready), .chunk_i(up.chunk),
      .work_valid_o(down.work_valid), .work_ready_i(up.work_ready), .work_o(down.work),
      .cmd_valid_o(fabric_o.cmd_valid), .cmd_ready_i(fabric_i.cmd_ready), .cmd_o(fabric_o.cmd),
      .backlog_o, .slot_want_o(fabric_o.slot_want),
      .slot_offer_i(fabric_i.slot_offer), .slot_take_o(fabric_o.slot_take),
      .slot_hold_valid_i(fabric_i.slot_hold_valid), .slot_hold_i(fabric_i.slot_hold),
      .op_valid_i(fabric_i.op_valid), .op_ready_o(fabric_o.op_ready), .op_i(fabric_i.op),
      .fetched_valid_o(fabric_o.fetched_valid), .fetched_ready_i(fabric_i.fetched_ready),
      .fetched_o(fabric_o.fetched),
      .write_valid_o(buffer_o.write_valid), .write_ready_i(buffer_i.write_ready),
      .write_o(buffer_o.write)
    );

    always_comb begin
      nvme_report = '{rsp: rsp, busy: !(mux_idle && idle), default: '0};
      nvme_report.probes[StageNvmeRdma] =
          probe(up.chunk_valid, 2'(fabric_o.cmd_valid), 2'(fabric_i.cmd_ready));
    end
  end else begin : g_no_nvme
    assign to[CarrierIwarp] = '{default: '0};
    assign {nvme_report, backlog_o, buffer_o.write_valid, buffer_o.write} = '0;
    assign {fabric_o.cmd_valid, fabric_o.cmd, fabric_o.slot_want, fabric_o.slot_take} = '0;
    assign {fabric_o.op_ready, fabric_o.fetched_valid, fabric_o.fetched} = '0;
  end
endmodule
