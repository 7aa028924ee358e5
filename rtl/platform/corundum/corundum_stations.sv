// Follows the MAC address and enable bit of each of the core's ports, by watching the register
// writes that the core takes. So the driver sets them in one place, as on any other card.
module corundum_stations
  import bridge_pkg::*;
  import corundum_pkg::*;
  import mgmt_pkg::*;
(
  input  logic      clk_i,
  input  logic      rst_i,

  /* verilator lint_off UNUSEDSIGNAL */
  input  axil_req_t request_i,
  input  axil_rsp_t response_i,  // The core takes a write's address and data in one cycle.
  /* verilator lint_on UNUSEDSIGNAL */

  output station_t  stations_o[EthPorts]
);
  // From mgmt_regs.rdl and net_regs.rdl. The test writes through the driver's generated map.
  localparam logic [19:0] CoreReset = 20'h3C;
  localparam logic [19:0] PortStride = 20'h100, Control = 20'h0, MacLow = 20'h8, MacHigh = 20'hC;
  localparam int StartBit = 0, EnableBit = 0;

  logic        written_q, resets;
  logic [23:0] address_q;
  logic [31:0] data_q;

  always_ff @(posedge clk_i) begin
    written_q <= request_i.awvalid && response_i.awready && request_i.wstrb == '1 && !rst_i;
    address_q <= request_i.awaddr;
    data_q    <= request_i.wdata;
  end

  assign resets = written_q && address_q == {BLOCK_MGMT, CoreReset} && data_q[StartBit];

  for (genvar p = 0; p < EthPorts; p++) begin : g_port
    localparam logic [23:0] Base = {BLOCK_NET, 20'(p) * PortStride};

    always_ff @(posedge clk_i) begin
      if (written_q) begin
        if (address_q == Base + 24'(Control)) stations_o[p].enable <= data_q[EnableBit];
        if (address_q == Base + 24'(MacLow)) stations_o[p].mac[31:0] <= data_q;
        if (address_q == Base + 24'(MacHigh)) stations_o[p].mac[47:32] <= data_q[15:0];
      end
      if (rst_i || resets) stations_o[p] <= '0;
    end
  end
endmodule
