// Answers ARP requests for the ports' addresses. Requests that find 16 replies waiting are ignored,
// so a flood cannot stall other traffic.
module net_arp
  import bridge_pkg::*;
  import net_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,

  input  mac_t     mac_i[EthPorts],
  input  address_t addresses_i[EthPorts][AddressesPerPort],

  input  logic     request_valid_i,
  input  port_t    request_port_i,
  input  beat_t    request_i,

  output logic     reply_valid_o,
  input  logic     reply_ready_i,
  output port_t    reply_port_o,
  output beat_t    reply_o,  // MinFrameBytes long.

  output logic     idle_o
);
  typedef struct packed {
    port_t     port;
    vlan_tag_t vlan;
    mac_t      sha;
    ip_addr_t  spa;
    ip_addr_t  tpa;
  } request_t;

  request_t asked_q, answered;
  logic     asked_valid_q, is_ours;
  logic [4:0] level;

  always_ff @(posedge clk_i) begin
    asked_valid_q <= request_valid_i && !rst_i;
    if (request_valid_i) begin
      /* verilator lint_off UNUSEDSIGNAL */
      automatic head_t head = parse_head(request_i);
      automatic arp_t  arp = arp_t'(head.body);
      /* verilator lint_on UNUSEDSIGNAL */
      asked_q <= '{port: request_port_i, vlan: head.vlan, sha: arp.sha, spa: arp.spa, tpa: arp.tpa};
    end
  end

  always_comb begin
    is_ours = 1'b0;
    if (asked_valid_q) begin
      for (int i = 0; i < AddressesPerPort; i++) begin
        is_ours |= addresses_i[asked_q.port][i] == {1'b1, asked_q.vlan.vid, asked_q.tpa};
      end
    end
  end

  logic     ours_q;
  request_t ours_request_q;

  always_ff @(posedge clk_i) begin
    ours_q <= is_ours && !rst_i;
    if (asked_valid_q) ours_request_q <= asked_q;
  end

  stream_fifo #(.data_t(request_t), .Depth(16)) u_requests (
    .clk_i, .rst_i,
    .in_valid_i(ours_q), .in_ready_o(), .in_data_i(ours_request_q),
    .out_valid_o(reply_valid_o), .out_ready_i(reply_ready_i), .out_data_o(answered),
    .level_o(level)
  );

  assign reply_port_o = answered.port;
  assign idle_o       = !asked_valid_q && !ours_q && level == '0;

  always_comb begin
    automatic arp_t arp = '{
      htype: ArpHardwareEthernet, ptype: EthertypeIpv4,
      hlen: 8'($bits(mac_t) / 8), plen: 8'($bits(ip_addr_t) / 8), oper: ArpReply,
      sha: mac_i[answered.port], spa: answered.tpa, tha: answered.sha, tpa: answered.spa,
      padding: '0
    };
    reply_o = format_head('{
      destination: answered.sha, source: mac_i[answered.port], vlan: answered.vlan,
      ethertype: EthertypeArp, body: tcp_ip_t'(arp)
    });
  end
endmodule
