// Takes one MAC's frames at line rate, stores them whole and says where each should go.
// A frame that might not fit is dropped at its first beat; a malformed one is stored as ROUTE_DROP.
// Any other is offered while its checksums are still being computed, and their verdict follows.
module net_rx_port
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
#(
  parameter port_t Port = '0
) (
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         enable_i,
  input  logic         ipv6_i,  // The port has such an address.
  input  mac_t         mac_i,
  input  frame_bytes_t max_frame_i,

  input  logic         rx_valid_i,
  input  beat_t        rx_data_i,
  input  lane_mask_t   rx_keep_i,
  input  logic         rx_last_i,
  input  logic         rx_error_i,

  // A frame is offered only once all its beats are.
  output logic         frame_valid_o,
  input  logic         frame_ready_i,
  output frame_t       frame_o,
  input  logic         beat_ready_i,
  output frame_beat_t  beat_o,
  output logic         verdict_valid_o,  // ChecksumLatency cycles after the offer at the latest.
  input  logic         verdict_ready_i,
  output logic         intact_o,

  output port_level_t  level_o,  // In 1,024ths of the FIFO.
  output logic         control_valid_o,  // A pause or PFC frame.
  output mac_control_t control_o,

  output rx_tally_t    tally_o,
  output logic         idle_o
);
  // Two ports can bring twice what the core takes, for as long as a pause needs to act.
  localparam int Depth = build_pkg::WiredPorts > 1 ? 4096 : 1024;

  typedef logic [$clog2(Depth):0] level_t;

  level_t level;

  assign level_o = level[$bits(level_t)-1-:$bits(port_level_t)];

  // Stage 1: admission.
  logic        in_frame_q, admitted_q, room_q, admit;
  logic        valid_q, first_q, last_q, error_q;
  lane_count_t count_q;
  beat_t       data_q;
  layout_t     layout_q;

  assign admit = in_frame_q ? admitted_q : enable_i && room_q;

  always_ff @(posedge clk_i) begin
    room_q           <= level < level_t'(Depth - MaxFrameBeats - 4);
    valid_q          <= rx_valid_i && admit;
    tally_o.overflow <= rx_valid_i && !in_frame_q && enable_i && !room_q;
    if (rx_valid_i) begin
      in_frame_q <= !rx_last_i;
      admitted_q <= admit;
      first_q    <= !in_frame_q;
      last_q     <= rx_last_i;
      error_q    <= rx_error_i;
      data_q     <= rx_data_i;
      count_q    <= lane_count_t'(BeatBytes);
      if (!in_frame_q) layout_q <= layout_of(rx_data_i);
      if (rx_last_i) count_q <= count_lanes(rx_keep_i);
    end
    if (rst_i) begin
      in_frame_q <= 1'b0;
      valid_q    <= 1'b0;
    end
  end

  // Stage 2: the headers, and the length so far. An endless frame is cut short and is too long.
  logic [7:0]   beats_q;
  logic         store, cut, ended_q, damaged_q;
  frame_bytes_t length_q;
  /* verilator lint_off UNUSEDSIGNAL */
  headers_t     headers_q;
  transport_t   transport_q;
  /* verilator lint_on UNUSEDSIGNAL */

  assign store = valid_q && beats_q != 8'(MaxFrameBeats);
  assign cut   = beats_q == 8'(MaxFrameBeats - 1);

  always_ff @(posedge clk_i) begin
    ended_q <= valid_q && last_q && !rst_i;
    if (valid_q) begin
      if (first_q) begin
        headers_q   <= parse_headers(data_q, layout_q);
        transport_q <= parse_transport(layout_q, {beat_t'(0), data_q});
      end else if (beats_q == 8'd1) begin
        transport_q <= transport_q | parse_transport(layout_q, {data_q, beat_t'(0)});
      end
      beats_q   <= last_q ? '0 : beats_q + 8'(store);
      length_q  <= {beats_q, lane_t'(0)} + frame_bytes_t'(count_q);
      damaged_q <= error_q || (damaged_q && !first_q);
    end
    if (rst_i) beats_q <= '0;
  end

  // Stage 3: what the headers say.
  typedef struct packed {
    logic         damaged;
    logic         for_us;
    logic         for_group;
    logic         is_ip;   // Without options.
    logic         is_ipv6;
    logic         is_tcp;  // If is_ip: TCP, and not a fragment.
    logic         is_syn;
    logic         is_roce;  // If is_ip: RoCEv2, and not a fragment.
    logic         is_managed;
    logic         is_icmp;  // If is_ip: of its version.
    logic         is_advertisement;
    logic         is_solicitation;
    logic         is_mac_control;
    logic         is_arp_request;
    logic         bad_frame_length;
    logic         bad_ip_length;
    logic         bad_tcp_length;
    logic         bad_roce_length;
    frame_bytes_t length;
  } findings_t;

  findings_t findings_q;
  logic      found_q, is_mac_control;

  assign is_mac_control =
      headers_q.head.ethertype == EthertypeMacControl && !headers_q.layout.has_tag;
  assign control_o       = headers_q.head.body.control;
  assign control_valid_o = ended_q && !damaged_q && is_mac_control &&
      (headers_q.head.destination == MacControlAddress || headers_q.head.destination == mac_i) &&
      control_o.opcode inside {MacControlPause, MacControlPfc};

  /* verilator lint_off UNUSEDSIGNAL */
  // A request for the sender's own address is an announcement, which gets no reply.
  function automatic logic is_arp_request(head_t head);
    arp_t arp = head.body.arp;
    return head.ethertype == EthertypeArp && arp.oper == ArpRequest &&
        arp.htype == ArpHardwareEthernet && arp.ptype == EthertypeIpv4 &&
        arp.hlen == 8'($bits(mac_t) / 8) && arp.plen == 8'($bits(ipv4_addr_t) / 8) &&
        arp.spa != arp.tpa;
  endfunction

  // RFC 4861, 7.1.1. Of the options, only the first is looked at.
  function automatic logic is_solicitation(head_t head, neighbor_start_t message);
    ipv6_header_t ip = head.body.ipv6;
    logic         has_option = ip.payload_length != 16'(NeighborBytes);
    logic         may_probe = ip.destination[127:120] == '1 &&
        !(has_option && message.option_type == SourceLinkLayerAddress);
    return message.icmp_type == NeighborSolicitation && message.code == '0 &&
        ip.hop_limit == NeighborHopLimit && ip.payload_length >= 16'(NeighborBytes) &&
        !(has_option && message.option_length == '0) &&
        !is_group(head.source) && ip.source[127:120] != '1 && (ip.source != '0 || may_probe);
  endfunction

  function automatic findings_t findings();
    mac_t         to = headers_q.head.destination;
    layout_t      layout = headers_q.layout;
    ip_t          ip = headers_q.ip;
    tcp_header_t  tcp = transport_q.tcp.header;
    roce_start_t  roce = transport_q.roce;
    frame_bytes_t untagged = length_q - (layout.has_tag ? frame_bytes_t'(VlanTagBytes) : '0);
    return '{
      damaged: damaged_q,
      length: length_q,
      for_us: to == mac_i || to == '1 || to == NearestBridgeAddress ||
          (ipv6_i && is_neighbor_group(to)),
      for_group: is_group(to),
      is_ip: ip.valid,
      is_ipv6: layout.ipv6,
      is_tcp: ip.protocol == ProtocolTcp && !ip.fragment,
      is_syn: tcp.flags.syn,
      is_roce:
          ip.protocol == ProtocolUdp && !ip.fragment && roce.udp.destination_port == UdpPortRoce,
      is_managed: roce.bth.dest_qp == ManagementQp,
      is_icmp: ip.protocol == (layout.ipv6 ? ProtocolIcmpv6 : ProtocolIcmp),
      is_advertisement: transport_q.neighbor.icmp_type == NeighborAdvertisement,
      is_solicitation: is_solicitation(headers_q.head, transport_q.neighbor),
      is_mac_control: is_mac_control,
      is_arp_request: is_arp_request(headers_q.head),
      bad_frame_length: length_q < frame_bytes_t'(MinFrameBytes) || untagged > max_frame_i ||
          untagged > frame_bytes_t'(MaxFrameBytes),
      bad_ip_length: ip.length < ip_length(layout, 0) ||
          17'(ip.length) + 17'(length_offset(layout)) > 17'(length_q),
      bad_tcp_length: tcp.data_offset < 4'(TcpHeaderBytes / 4) ||
          ip.length < ip_length(layout, 0) + 16'({tcp.data_offset, 2'b0}),
      bad_roce_length: ip.length < ip_length(layout, RoceHeaderBytes + IcrcBytes) ||
          ip.length[1:0] != '0 || roce.udp.length != ip.length - ip_length(layout, 0)
    };
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  always_ff @(posedge clk_i) begin
    found_q <= ended_q && !rst_i;
    if (ended_q) findings_q <= findings();
  end

  // Stage 4: the route.
  typedef struct packed {
    logic damaged;
    logic ours;
    logic bad_length;
    logic is_ipv4;
    logic is_summed;  // TCP or ICMPv6.
    logic is_roce;
    logic is_offered;
  } summary_t;

  summary_t summary, checked;
  frame_t   frame;
  logic     is_tcp, is_icmp, is_icmpv6;

  assign is_tcp    = findings_q.is_ip && findings_q.is_tcp;
  assign is_icmp   = findings_q.is_ip && findings_q.is_icmp;
  assign is_icmpv6 = is_icmp && findings_q.is_ipv6;

  always_comb begin
    summary.damaged   = findings_q.damaged;
    summary.ours      = !findings_q.damaged && findings_q.for_us;
    summary.is_ipv4   = findings_q.is_ip && !findings_q.is_ipv6;
    summary.is_summed = is_tcp || is_icmpv6;
    summary.is_roce   = findings_q.is_ip && findings_q.is_roce;
    summary.bad_length = findings_q.bad_frame_length ||
        (findings_q.is_ip && findings_q.bad_ip_length) ||
        (is_tcp && findings_q.bad_tcp_length) ||
        (summary.is_roce && findings_q.bad_roce_length);
    summary.is_offered = summary.ours && !summary.bad_length && !findings_q.is_mac_control;

    frame = '{route: ROUTE_DAEMON, port: Port, length: findings_q.length};
    if (findings_q.for_group || (is_icmp && !(is_icmpv6 && findings_q.is_advertisement))) begin
      frame.route = ROUTE_CHATTER;
    end
    if (findings_q.is_arp_request || (is_icmpv6 && findings_q.is_solicitation)) begin
      frame.route = ROUTE_REQUEST;
    end
    if (is_tcp && !findings_q.is_syn) frame.route = ROUTE_TCP;
    if (summary.is_roce && !findings_q.is_managed) frame.route = ROUTE_ROCE;
    if (!summary.is_offered) frame.route = ROUTE_DROP;
  end

  // The verdict.
  logic        checked_valid, pipeline_idle, ours, bad_checksum, bad_icrc;
  checksums_t  sums;
  logic [31:0] icrc_error;

  delay_line #(.data_t(summary_t), .Cycles(ChecksumLatency - 2)) u_summaries (
    .clk_i, .rst_i,
    .in_valid_i(found_q), .in_data_i(summary),
    .out_valid_o(checked_valid), .out_data_o(checked),
    .idle_o(pipeline_idle)
  );

  net_checksums u_checksums (
    .clk_i, .rst_i, .valid_i(valid_q), .first_i(first_q), .data_i(data_q), .layout_i(layout_q),
    .sums_o(sums)
  );

  net_icrc u_icrc (
    .clk_i, .rst_i, .valid_i(valid_q), .first_i(first_q), .last_i(last_q), .data_i(data_q),
    .layout_i(layout_q), .icrc_o(icrc_error)
  );

  assign ours         = checked_valid && checked.ours;
  assign bad_checksum =
      (checked.is_ipv4 && sums.ip != '1) || (checked.is_summed && sums.transport != '1);
  assign bad_icrc     = checked.is_roce && icrc_error != '0;

  always_ff @(posedge clk_i) begin
    tally_o.accepted     <= ours && !checked.bad_length && !bad_checksum && !bad_icrc;
    tally_o.mac_error    <= checked_valid && checked.damaged;
    tally_o.bad_length   <= ours && checked.bad_length;
    tally_o.bad_checksum <= ours && !checked.bad_length && bad_checksum;
    tally_o.bad_icrc     <= ours && !checked.bad_length && !bad_checksum && bad_icrc;
    tally_o.pause        <= control_valid_o;
  end

  assign idle_o =
      !in_frame_q && !valid_q && !ended_q && !found_q && pipeline_idle && level == '0;

  // There are never more frames than beats, so no FIFO fills.
  stream_fifo #(
    .data_t(frame_beat_t), .Depth(Depth), .Style(ShallowStyle), .NeverFull(1)
  ) u_beats (
    .clk_i, .rst_i,
    .in_valid_i(store), .in_ready_o(), .in_data_i('{last: last_q || cut, data: data_q}),
    .out_valid_o(), .out_ready_i(beat_ready_i), .out_data_o(beat_o),
    .level_o(level)
  );

  stream_fifo #(.data_t(frame_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_frames (
    .clk_i, .rst_i,
    .in_valid_i(found_q), .in_ready_o(), .in_data_i(frame),
    .out_valid_o(frame_valid_o), .out_ready_i(frame_ready_i), .out_data_o(frame_o),
    .level_o()
  );

  stream_fifo #(.data_t(logic), .Depth(Depth), .NeverFull(1)) u_verdicts (
    .clk_i, .rst_i,
    .in_valid_i(checked_valid && checked.is_offered), .in_ready_o(),
    .in_data_i(!bad_checksum && !bad_icrc),
    .out_valid_o(verdict_valid_o), .out_ready_i(verdict_ready_i), .out_data_o(intact_o),
    .level_o()
  );
endmodule
