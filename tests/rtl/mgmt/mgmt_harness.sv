// mgmt, with flat AXI-Lite signals, and blocks that remember the last word written to them and read
// it back XORed with the address. BLOCK_PCIE never answers.
module mgmt_harness
  import bridge_pkg::*;
  import mgmt_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  irqs_t       irqs_i,
  output logic        irq_o,
  output logic        hush_o,
  output logic        core_rst_o,
  output logic        idle_o,

  input  logic        axil_awvalid, axil_wvalid, axil_bready, axil_arvalid, axil_rready,
  input  logic [23:0] axil_awaddr, axil_araddr,
  input  logic [31:0] axil_wdata,
  input  logic [3:0]  axil_wstrb,
  output logic        axil_awready, axil_wready, axil_bvalid, axil_arready, axil_rvalid,
  output logic [1:0]  axil_bresp, axil_rresp,
  output logic [31:0] axil_rdata
);
  reg_req_t requests[1:Blocks-1];
  reg_rsp_t responses[1:Blocks-1], response;
  logic     fec[EthPorts];

  mgmt #(.TimeoutBits(8)) u_mgmt (
    .clk_i, .rst_i, .now_us_i(32'd1234), .irq_o, .irqs_i, .hush_o, .core_rst_o, .idle_o,
    .axil_i({axil_awvalid, axil_awaddr, axil_wvalid, axil_wdata, axil_wstrb, axil_bready,
             axil_arvalid, axil_araddr, axil_rready}),
    .axil_o({axil_awready, axil_wready, axil_bvalid, axil_bresp, axil_arready, axil_rvalid,
             axil_rdata, axil_rresp}),
    .fec_enable_o(fec), .signal_i('{6'(fec[0]), 6'(fec[1])}), .rx_lost_i('{default: 1'b0}),
    .gbps_i('{8'd100, 8'd25}), .is_peer_i(1'b0),
    .identity_i('{card_id: 96'h4002_0000_0123_4567_89AB_CDEF, core_on_card: 1, wired_ports: 2}),
    .reg_req_o(requests), .reg_rsp_i(response)
  );

  always_comb begin
    response = '0;
    for (int i = 1; i < Blocks; i++) if (responses[i].ack) response = responses[i];
  end

  for (genvar i = 1; i < Blocks; i++) begin : g_block
    logic [31:0] word_q;

    always_ff @(posedge clk_i) begin
      if (requests[i].valid && requests[i].write) word_q <= requests[i].wdata;
      responses[i] <= '{
        ack: requests[i].valid && i != int'(BLOCK_PCIE), error: 1'b0,
        rdata: word_q ^ 32'(requests[i].addr)
      };
    end
  end
endmodule
