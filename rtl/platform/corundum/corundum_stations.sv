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
  typedef struct packed {
    logic [3:0]  block;  // A block_e, or a number that names no block.
    logic [19:0] offset;
  } address_t;

  // The generated packages hold no addresses. The tests check these against the SystemRDL's.
  localparam address_t CoreReset = '{block: BLOCK_MGMT, offset: 20'h3C};
  localparam int Control = 'h0, MacLow = 'h8, MacHigh = 'hC, PortStride = 'h200;
  localparam int StartBit = 0, EnableBit = 0;

  function automatic address_t of_port(int port, int register);
    return '{block: BLOCK_NET, offset: 20'(port * PortStride + register)};
  endfunction

  logic        written_q, resets;
  address_t    address_q;
  logic [31:0] data_q;

  always_ff @(posedge clk_i) begin
    written_q <= request_i.awvalid && response_i.awready && request_i.wstrb == '1 && !rst_i;
    address_q <= request_i.awaddr;
    data_q    <= request_i.wdata;
  end

  assign resets = written_q && address_q == CoreReset && data_q[StartBit];

  for (genvar p = 0; p < EthPorts; p++) begin : g_port
    always_ff @(posedge clk_i) begin
      if (written_q) begin
        if (address_q == of_port(p, Control)) stations_o[p].enable <= data_q[EnableBit];
        if (address_q == of_port(p, MacLow)) stations_o[p].mac[31:0] <= data_q;
        if (address_q == of_port(p, MacHigh)) stations_o[p].mac[47:32] <= data_q[15:0];
      end
      if (rst_i || resets) stations_o[p] <= '0;
    end
  end
endmodule
