// The host's way in: register access for every block, identity, the interrupt and the core's reset.
module mgmt
  import bridge_pkg::*;
  import mgmt_pkg::*;
#(
  parameter int          TimeoutBits = 20,
  parameter logic [31:0] BuildId     = '0
) (
  input  logic      clk_i,
  input  logic      rst_i,
  input  time_us_t  now_us_i,
  input  logic      is_peer_i,  // Constant.
  input  identity_t identity_i,

  input  axil_req_t axil_i,
  output axil_rsp_t axil_o,
  output logic      irq_o,

  output reg_req_t  reg_req_o[1:Blocks-1],
  input  reg_rsp_t  reg_rsp_i,
  input  irqs_t     irqs_i,
  output logic      hush_o,  // Start no more frames: a reset is coming.
  output logic      core_rst_o,

  output logic        fec_enable_o[EthPorts],
  input  eth_signal_t signal_i    [EthPorts],
  input  logic        rx_lost_i   [EthPorts],
  input  gbps_t       gbps_i      [EthPorts],

  output logic      idle_o
);
  // Long enough for the largest frame to leave a 25 Gb/s port.
  localparam int HushCycles = 1024;
  // Some registers settle to their reset value through a few stages of their own.
  localparam int ResetCycles = 16;
  // The largest table or pool that fills itself after reset has QueueEntries words.
  localparam int ClearCycles = HushCycles + QueueEntries + 256;

  reg_req_t                       requests[Blocks];
  reg_rsp_t                       own_rsp;
  mgmt_regs_pkg::mgmt_regs__in_t  status;
  mgmt_regs_pkg::mgmt_regs__out_t regs;
  logic [15:0]                    since_reset_q;
  logic                           ready, axil_idle;
  irqs_t                          irqs_q;

  mgmt_axil #(.TimeoutBits(TimeoutBits)) u_axil (
    .clk_i, .rst_i, .axil_i, .axil_o, .reg_req_o(requests), .reg_rsp_i(reg_rsp_i | own_rsp),
    .is_peer_i, .idle_o(axil_idle)
  );

  mgmt_regs u_regs (
    .clk(clk_i), .rst(rst_i), .req_i(requests[BLOCK_MGMT]), .rsp_o(own_rsp),
    .hwif_in(status), .hwif_out(regs)
  );

  for (genvar i = 1; i < Blocks; i++) begin : g_block
    assign reg_req_o[i] = requests[i];
  end

  for (genvar p = 0; p < EthPorts; p++) begin : g_port
    assign fec_enable_o[p] = regs.fec[p].enable.value;
  end

  assign ready = int'(since_reset_q) == ClearCycles;

  always_ff @(posedge clk_i) begin
    if (!ready) since_reset_q <= since_reset_q + 1'b1;
    if (regs.core_reset.start.value) since_reset_q <= '0;
    if (rst_i) since_reset_q <= 16'(HushCycles);
    hush_o     <= int'(since_reset_q) < HushCycles;
    core_rst_o <= rst_i || int'(since_reset_q) inside {[HushCycles : HushCycles + ResetCycles]};
    irqs_q     <= irqs_i;
    irq_o      <= (irqs_q & regs.irq_enable.mask.value) != '0 && !rst_i;
    idle_o     <= axil_idle && ready;
  end

  always_comb begin
    status.eth_ports.value.next          = EthPorts;
    status.addresses_per_port.value.next = AddressesPerPort;
    status.root_ports.value.next         = is_peer_i ? 0 : RootPorts;
    status.ssds.value.next               = Ssds;
    status.namespaces.value.next         = Namespaces;
    status.connections.value.next        = Connections;
    status.queue_entries.value.next      = QueueEntries;
    status.max_queue_depth.value.next    = MaxQueueDepth;
    status.tags.value.next               = Tags;
    status.pages_per_pool.value.next     = PagesPerPool;
    status.max_transfer_bytes.value.next = MaxTransferBytes;
    status.max_frame_bytes.value.next    = MaxFrameBytes;
    status.now_us.value.next             = now_us_i;
    status.status.ready.next             = ready;
    status.irq_status.net.next           = irqs_q.net;
    status.irq_status.tcp.next           = irqs_q.tcp;
    status.irq_status.nvme_tcp.next      = irqs_q.nvme_tcp;
    status.irq_status.target.next        = irqs_q.target;
    status.irq_status.ssd.next           = irqs_q.ssd;
    status.irq_status.roce.next          = irqs_q.roce;
    status.irq_status.iwarp.next         = irqs_q.iwarp;
    status.irq_status.tls.next           = irqs_q.tls;
    status.build_id.value.next           = BuildId;
    status.transports.tcp.next           = build_pkg::HasTcp;
    status.transports.roce.next          = build_pkg::HasRoce;
    status.transports.iwarp.next         = build_pkg::HasIwarp;
    status.transports.tls.next           = build_pkg::HasTls;
    status.core_on_card.value.next       = identity_i.core_on_card;
    status.wired_ports.value.next        = identity_i.wired_ports;
    for (int w = 0; w < 3; w++) status.card_id[w].value.next = identity_i.card_id[32*w+:32];
    for (int p = 0; p < EthPorts; p++) begin
      status.fec[p].locked.next           = signal_i[p].fec_lock;
      status.link_gbps[p].value.next      = gbps_i[p];
      status.mac_overflows[p].value.incr  = rx_lost_i[p];
      status.mac_overflows[p].value.hwclr = core_rst_o;

      status.signal_state[p].aligned.next         = signal_i[p].aligned;
      status.signal_state[p].remote_fault.next    = signal_i[p].remote_fault;
      status.signal_state[p].high_error_rate.next = signal_i[p].high_error_rate;
      status.fec_corrected[p].value.incr          = signal_i[p].fec_corrected;
      status.fec_corrected[p].value.hwclr         = core_rst_o;
      status.fec_uncorrected[p].value.incr        = signal_i[p].fec_uncorrected;
      status.fec_uncorrected[p].value.hwclr       = core_rst_o;
    end
  end
endmodule
