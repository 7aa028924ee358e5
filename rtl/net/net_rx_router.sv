// Takes whole frames from the ports in turn, looks their connections up, and hands each frame to a
// transport or the daemon. A frame costs one cycle more than it has beats.
// The lookup takes as long as the frame's checksums, and nothing is handed over before both end.
module net_rx_router
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_i,

  input  logic [EthPorts-1:0] frame_valid_i,
  output logic [EthPorts-1:0] frame_ready_o,
  input  frame_t              frame_i[EthPorts],
  output logic [EthPorts-1:0] beat_ready_o,
  input  frame_beat_t         beat_i [EthPorts],
  /* verilator lint_off UNUSEDSIGNAL */
  input  logic [EthPorts-1:0] verdict_valid_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic [EthPorts-1:0] verdict_ready_o,
  input  logic [EthPorts-1:0] intact_i,

  output logic                lookup_valid_o,
  output flow_key_t           lookup_key_o,
  input  logic                lookup_hit_i,
  input  conn_t               lookup_conn_i,

  output logic                segment_valid_o,
  input  logic                segment_ready_i,
  output rx_segment_t         segment_o,

  output logic                packet_valid_o,
  input  logic                packet_ready_i,
  output rx_packet_t          packet_o,
  output logic                unknown_qp_o,

  // As a frame's lookup starts; intact_o follows LookupLatency cycles later.
  output logic                request_valid_o,
  output request_t            request_o,
  output logic                intact_o,

  // At most one of three takes each beat. Only the transports can stall.
  output logic                roce_valid_o,
  input  logic                roce_ready_i,
  output logic                tcp_valid_o,
  input  logic                tcp_ready_i,
  output logic                daemon_valid_o,
  output logic                first_o,
  output frame_t              frame_o,
  output frame_beat_t         beat_o,

  output logic                idle_o
);
  localparam int Depth = 32;
  localparam int InFlight = 4;  // Beats or segments on their way to a FIFO when room_q falls.

  typedef logic [$clog2(Depth):0] level_t;

  // Choosing a port and copying its frame.
  logic        copying_q, starts_q, room_q, copy;
  port_t       port_q;
  logic        copied_q, copied_first_q;
  frame_t      frame_q;
  frame_beat_t beat_q;
  layout_t     copied_layout_q;
  level_t      beat_level, segment_level, packet_level;

  assign copy = copying_q && room_q;

  always_comb begin
    beat_ready_o          = '0;
    frame_ready_o         = '0;
    beat_ready_o[port_q]  = copy;
    frame_ready_o[port_q] = copy && beat_i[port_q].last;
  end

  always_ff @(posedge clk_i) begin
    room_q <= beat_level < level_t'(Depth - InFlight) &&
        segment_level < level_t'(Depth - InFlight - LookupLatency) &&
        packet_level < level_t'(Depth - InFlight - LookupLatency);
    copied_q <= copy && frame_i[port_q].route != ROUTE_DROP;
    if (copy) begin
      copying_q      <= !beat_i[port_q].last;
      starts_q       <= 1'b0;
      copied_first_q <= starts_q;
      frame_q        <= frame_i[port_q];
      beat_q         <= beat_i[port_q];
      if (starts_q) copied_layout_q <= layout_of(beat_i[port_q].data);
    end else if (!copying_q && frame_valid_i != '0) begin
      copying_q <= 1'b1;
      starts_q  <= 1'b1;
      if (frame_valid_i[!port_q]) port_q <= !port_q;
    end
    if (rst_i) begin
      copying_q <= 1'b0;
      copied_q  <= 1'b0;
      port_q    <= '0;
    end
  end

  // The headers wait for the lookup.
  typedef struct packed {
    frame_t      frame;
    rx_segment_t segment;
    rx_packet_t  packet;
  } parsed_t;

  /* verilator lint_off UNUSEDSIGNAL */
  ip_t         ip_q;
  transport_t  transport_q;
  /* verilator lint_on UNUSEDSIGNAL */
  layout_t     layout_q;
  frame_t      parsed_frame_q, routed;
  logic        parsed_q, looked_up, lookup_idle;
  parsed_t     parsed, found;
  rx_segment_t segment;
  rx_packet_t  packet;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic flow_key_t key_for(frame_t frame, headers_t of, transport_t transport);
    logic        is_roce = frame.route == ROUTE_ROCE;
    logic [31:0] ports = is_roce ? 32'(transport.roce.bth.dest_qp)
        : {transport.tcp.header.destination_port, transport.tcp.header.source_port};
    return '{
      ipv6: of.layout.ipv6, roce: is_roce, port: frame.port, vid: of.head.vlan.vid,
      local_port: ports[31:16], remote_port: ports[15:0],
      local_ip: of.ip.destination, remote_ip: of.ip.source
    };
  endfunction

  function automatic request_t request_for(frame_t frame, headers_t of, transport_t transport);
    arp_t arp = of.head.body.arp;
    logic ipv6 = of.layout.ipv6;
    return '{
      port: frame.port, vlan: of.head.vlan, ipv6: ipv6, mac: ipv6 ? of.head.source : arp.sha,
      source: ipv6 ? of.ip.source : ip_addr_t'(arp.spa),
      target: ipv6 ? transport.neighbor.target : ip_addr_t'(arp.tpa)
    };
  endfunction

  // A fourth block is left out, and any other layout of options is ignored.
  function automatic sack_t sack_in(tcp_start_t tcp);
    logic [2:0] blocks = tcp.option.length[5:3];
    sack_t      sack;
    sack.count = '0;
    if (tcp.option.nops == {2{OptionNop}} && tcp.option.kind == OptionSack &&
        tcp.option.length == {2'b0, blocks, 3'd2} &&
        int'(tcp.header.data_offset) > TcpHeaderBytes / 4 + 2 * int'(blocks)) begin
      sack.count = int'(blocks) > SackBlocks ? 2'(SackBlocks) : 2'(blocks);
    end
    for (int i = 0; i < SackBlocks; i++) sack.blocks[i] = tcp.option.blocks[SackBlocks-1-i];
    return sack;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // Headers are not stored with a port's frames, for lack of block RAM. When the first beat has
  // been copied, the port offers the second.
  always_ff @(posedge clk_i) begin
    parsed_q <= copied_q && copied_first_q && !rst_i;
    if (copied_q && copied_first_q) begin
      automatic headers_t   headers = parse_headers(beat_q.data, copied_layout_q);
      automatic transport_t transport =
          parse_transport(headers.layout, {beat_i[port_q].data, beat_q.data});
      layout_q       <= headers.layout;
      ip_q           <= headers.ip;
      transport_q    <= transport;
      lookup_key_o   <= key_for(frame_q, headers, transport);
      parsed_frame_q <= frame_q;
      if (frame_q.route == ROUTE_REQUEST) request_o <= request_for(frame_q, headers, transport);
    end
  end

  assign lookup_valid_o  = parsed_q;
  assign request_valid_o = parsed_q && parsed_frame_q.route == ROUTE_REQUEST;

  always_comb begin
    automatic lane_count_t tcp_bytes = lane_count_t'({transport_q.tcp.header.data_offset, 2'b0});
    automatic logic        congested = ip_q.ecn == EcnCongested;
    parsed.frame = parsed_frame_q;
    parsed.segment = '{
      conn:           '0,
      seq:            transport_q.tcp.header.seq,
      ack:            transport_q.tcp.header.ack,
      flags:          transport_q.tcp.header.flags,
      window:         transport_q.tcp.header.window,
      congested:      congested,
      sack:           sack_in(transport_q.tcp),
      payload_offset: transport_offset(layout_q) + tcp_bytes,
      payload_bytes:  frame_bytes_t'(ip_q.length - ip_length(layout_q, 0) - 16'(tcp_bytes))
    };
    parsed.packet = '{
      conn:           '0,
      congested:      congested,
      bth:            transport_q.roce.bth,
      next_word:      transport_q.roce.next_word,
      payload_offset: transport_offset(layout_q, RoceHeaderBytes),
      payload_bytes:  frame_bytes_t'(ip_q.length - ip_length(layout_q, RoceHeaderBytes + IcrcBytes))
    };
  end

  delay_line #(.data_t(parsed_t), .Cycles(LookupLatency)) u_parsed (
    .clk_i, .rst_i,
    .in_valid_i(parsed_q), .in_data_i(parsed),
    .out_valid_o(looked_up), .out_data_o(found),
    .idle_o(lookup_idle)
  );

  assign intact_o        = intact_i[found.frame.port];
  assign verdict_ready_o = EthPorts'(looked_up) << found.frame.port;

  always_comb begin
    routed       = found.frame;
    segment      = found.segment;
    segment.conn = lookup_conn_i;
    packet       = found.packet;
    packet.conn  = lookup_conn_i;
    if (routed.route == ROUTE_TCP && !lookup_hit_i) routed.route = ROUTE_DAEMON;
    if (routed.route == ROUTE_ROCE && !lookup_hit_i) routed.route = ROUTE_DROP;
    if (!intact_o) routed.route = ROUTE_DROP;
  end

  // Handing over.
  logic route_valid, beat_valid, offered, handed;

  assign offered        = route_valid && beat_valid;
  assign tcp_valid_o    = offered && frame_o.route == ROUTE_TCP;
  assign roce_valid_o   = offered && frame_o.route == ROUTE_ROCE;
  assign daemon_valid_o =
      offered && frame_o.route inside {ROUTE_DAEMON, ROUTE_CHATTER, ROUTE_REQUEST};
  assign handed         = offered && (frame_o.route != ROUTE_TCP || tcp_ready_i) &&
      (frame_o.route != ROUTE_ROCE || roce_ready_i);
  assign idle_o = !copying_q && !copied_q && lookup_idle &&
      {beat_level, segment_level, packet_level} == '0;

  always_ff @(posedge clk_i) begin
    unknown_qp_o <= looked_up && intact_o && routed.route == ROUTE_DROP;
    if (handed) first_o <= beat_o.last;
    if (rst_i) first_o <= 1'b1;
  end

  stream_fifo #(.data_t(frame_beat_t), .Depth(Depth), .NeverFull(1)) u_beats (
    .clk_i, .rst_i,
    .in_valid_i(copied_q), .in_ready_o(), .in_data_i(beat_q),
    .out_valid_o(beat_valid), .out_ready_i(handed), .out_data_o(beat_o),
    .level_o(beat_level)
  );

  stream_fifo #(.data_t(frame_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_routes (
    .clk_i, .rst_i,
    .in_valid_i(looked_up), .in_ready_o(), .in_data_i(routed),
    .out_valid_o(route_valid), .out_ready_i(handed && beat_o.last), .out_data_o(frame_o),
    .level_o()
  );

  stream_fifo #(.data_t(rx_segment_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_segments (
    .clk_i, .rst_i,
    .in_valid_i(looked_up && routed.route == ROUTE_TCP), .in_ready_o(), .in_data_i(segment),
    .out_valid_o(segment_valid_o), .out_ready_i(segment_ready_i), .out_data_o(segment_o),
    .level_o(segment_level)
  );

  stream_fifo #(.data_t(rx_packet_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_packets (
    .clk_i, .rst_i,
    .in_valid_i(looked_up && routed.route == ROUTE_ROCE), .in_ready_o(), .in_data_i(packet),
    .out_valid_o(packet_valid_o), .out_ready_i(packet_ready_i), .out_data_o(packet_o),
    .level_o(packet_level)
  );

`ifndef SYNTHESIS
  verdict_is_in: assert property (@(posedge clk_i) disable iff (rst_i)
    looked_up |-> verdict_valid_i[found.frame.port]);
`endif

  if (EthPorts != 2) begin : g_check
    $fatal(1, "net_rx_router alternates between exactly two ports");
  end
endmodule
