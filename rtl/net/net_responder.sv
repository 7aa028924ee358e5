// Answers ARP requests and Neighbor Solicitations for the ports' addresses. Requests that find 16
// replies waiting are ignored, so a flood cannot stall other traffic.
module net_responder
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,

  input  mac_t     mac_i[EthPorts],
  input  address_t addresses_i[EthPorts][AddressesPerPort],

  input  logic     request_valid_i,
  input  request_t request_i,
  input  logic     intact_i,  // LookupLatency cycles after its request.

  output logic     reply_valid_o,
  input  logic     reply_ready_i,
  output literal_t reply_o,

  output logic     idle_o
);
  localparam int AdvertisementBytes = NeighborBytes + LinkLayerOptionBytes;

  typedef struct packed {
    logic     is_probe;  // Of duplicate address detection, so the reply goes to all nodes.
    request_t request;
  } asked_t;

  logic                        asked_valid_q, judged_valid, delay_idle, answer_valid, second_q;
  logic [AddressesPerPort-1:0] matches_q;
  asked_t                      asked_q, judged, answer;
  logic [4:0]                  level;

  always_ff @(posedge clk_i) begin
    asked_valid_q <= request_valid_i && !rst_i;
    if (request_valid_i) begin
      asked_q <= '{is_probe: request_i.source == '0, request: request_i};
      for (int i = 0; i < AddressesPerPort; i++) begin
        matches_q[i] <= addresses_i[request_i.port][i] == address_t'{
          valid: 1'b1, ipv6: request_i.ipv6, vid: request_i.vlan.vid, ip: request_i.target
        };
      end
    end
  end

  delay_line #(.data_t(asked_t), .Cycles(LookupLatency - 1)) u_verdict (
    .clk_i, .rst_i,
    .in_valid_i(asked_valid_q && matches_q != '0), .in_data_i(asked_q),
    .out_valid_o(judged_valid), .out_data_o(judged),
    .idle_o(delay_idle)
  );

  logic formats;

  assign formats = answer_valid && !reply_valid_o;
  assign idle_o  = !asked_valid_q && delay_idle && level == '0 && !reply_valid_o;

  stream_fifo #(.data_t(asked_t), .Depth(16)) u_requests (
    .clk_i, .rst_i,
    .in_valid_i(judged_valid && intact_i), .in_ready_o(), .in_data_i(judged),
    .out_valid_o(answer_valid), .out_ready_i(formats && (second_q || !answer.request.ipv6)),
    .out_data_o(answer),
    .level_o(level)
  );

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic chunk_t arp_reply(request_t request, mac_t mac);
  /* verilator lint_on UNUSEDSIGNAL */
    arp_t arp = '{
      htype: ArpHardwareEthernet, ptype: EthertypeIpv4,
      hlen: 8'($bits(mac_t) / 8), plen: 8'($bits(ipv4_addr_t) / 8), oper: ArpReply,
      sha: mac, spa: ipv4_addr_t'(request.target),
      tha: request.mac, tpa: ipv4_addr_t'(request.source), padding: '0
    };
    head_t head = '{
      destination: request.mac, source: mac, vlan: request.vlan, ethertype: EthertypeArp, body: arp
    };
    return '{last: 1'b1, lane: '0, count: lane_count_t'(MinFrameBytes), data: format_head(head)};
  endfunction

  // RFC 4861, 7.2.4.
  /* verilator lint_off UNUSEDSIGNAL */
  function automatic chunk_t advertisement(request_t request, mac_t mac, logic is_probe);
  /* verilator lint_on UNUSEDSIGNAL */
    ipv6_header_t ip = '{
      version: 4'd6, payload_length: 16'(AdvertisementBytes), next_header: ProtocolIcmpv6,
      hop_limit: NeighborHopLimit, source: request.target,
      destination: is_probe ? AllNodes : request.source, default: '0
    };
    neighbor_start_t message = '{
      icmp_type: NeighborAdvertisement, solicited: !is_probe, overrides: 1'b1,
      target: request.target, option_type: TargetLinkLayerAddress, option_length: 8'd1,
      link_layer_address: mac, default: '0
    };
    head_t head = '{
      destination: is_probe ? AllNodesAddress : request.mac, source: mac, vlan: request.vlan,
      ethertype: EthertypeIpv6, body: ip
    };
    lane_count_t bytes = transport_offset('{is_tagged(head), 1'b1}, AdvertisementBytes);
    return header_chunk(format_headers(head, message), bytes, second_q, 1'b1);
  endfunction

  always_ff @(posedge clk_i) begin
    reply_valid_o <= formats || (reply_valid_o && !reply_ready_i);
    if (formats) begin
      automatic request_t request = answer.request;
      automatic mac_t     mac = mac_i[request.port];
      second_q <= request.ipv6 && !second_q;
      reply_o <= '{
        port: request.port, summed: request.ipv6, payload_bytes: '0,
        layout: '{has_tag: request.vlan.tpid[15], ipv6: request.ipv6},
        chunk: request.ipv6 ? advertisement(request, mac, answer.is_probe) : arp_reply(request, mac)
      };
    end
    if (rst_i) {reply_valid_o, second_q} <= '0;
  end
endmodule
