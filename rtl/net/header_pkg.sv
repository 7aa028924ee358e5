// The headers from Ethernet to TCP and BTH, and where they lie in a frame's first two beats.
// Headers are big-endian, so each struct lists its fields in wire order.
package header_pkg;
  import bridge_pkg::*;

  /* verilator lint_off UNUSEDPARAM */
  localparam logic [15:0] EthertypeIpv4 = 16'h0800;
  localparam logic [15:0] EthertypeArp = 16'h0806;
  localparam logic [15:0] EthertypeVlan = 16'h8100;
  localparam logic [15:0] EthertypeIpv6 = 16'h86DD;
  localparam logic [15:0] EthertypeMacControl = 16'h8808;
  localparam logic [47:0] MacControlAddress = 48'h0180_C200_0001;
  localparam logic [47:0] NearestBridgeAddress = 48'h0180_C200_000E;  // LLDP's.
  localparam logic [47:0] AllNodesAddress = 48'h3333_0000_0001;
  localparam logic [23:0] SolicitedNodePrefix = 24'h3333_FF;
  localparam logic [127:0] AllNodes = {16'hFF02, 112'd1};
  localparam logic [15:0] MacControlPause = 16'h0001;
  localparam logic [15:0] MacControlPfc = 16'h0101;
  localparam logic [15:0] ArpHardwareEthernet = 16'd1;
  localparam logic [15:0] ArpRequest = 16'd1;
  localparam logic [15:0] ArpReply = 16'd2;
  localparam logic [7:0] ProtocolIcmp = 8'd1;
  localparam logic [7:0] ProtocolTcp = 8'd6;
  localparam logic [7:0] ProtocolUdp = 8'd17;
  localparam logic [7:0] ProtocolIcmpv6 = 8'd58;
  localparam logic [7:0] NeighborSolicitation = 8'd135, NeighborAdvertisement = 8'd136;
  localparam logic [7:0] SourceLinkLayerAddress = 8'd1, TargetLinkLayerAddress = 8'd2;
  localparam logic [7:0] NeighborHopLimit = 8'd255;
  localparam logic [7:0] OptionNop = 8'd1, OptionSack = 8'd5;
  localparam logic [1:0] EcnCapable = 2'b10, EcnCongested = 2'b11;
  localparam logic [15:0] UdpPortRoce = 16'd4791;
  localparam logic [23:0] ManagementQp = 24'd1;
  localparam int IcrcBytes = 4;
  localparam int MinFrameBytes = 60;
  /* verilator lint_on UNUSEDPARAM */
  localparam int SackBlocks = 3;

  typedef logic [47:0] mac_t;
  typedef logic [31:0] ipv4_addr_t;
  typedef logic [127:0] ip_addr_t;  // An IPv4 address has zeros above it.

  typedef struct packed {
    logic [15:0] tpid;
    logic [2:0]  pcp;
    logic        dei;
    logic [11:0] vid;
  } vlan_tag_t;

  typedef struct packed {
    logic [3:0]  version;
    logic [3:0]  ihl;
    logic [7:0]  tos;
    logic [15:0] total_length;
    logic [15:0] identification;
    logic        reserved;
    logic        df;
    logic        mf;
    logic [12:0] fragment_offset;
    logic [7:0]  ttl;
    logic [7:0]  protocol;
    logic [15:0] header_checksum;
    ipv4_addr_t  source;
    ipv4_addr_t  destination;
  } ipv4_header_t;

  typedef struct packed {
    logic [3:0]  version;
    logic [7:0]  traffic_class;
    logic [19:0] flow_label;
    logic [15:0] payload_length;
    logic [7:0]  next_header;
    logic [7:0]  hop_limit;
    ip_addr_t    source;
    ip_addr_t    destination;
  } ipv6_header_t;

  typedef struct packed {
    logic cwr;
    logic ece;
    logic urg;
    logic ack;
    logic psh;
    logic rst;
    logic syn;
    logic fin;
  } tcp_flags_t;

  typedef struct packed {
    logic [15:0] source_port;
    logic [15:0] destination_port;
    logic [31:0] seq;
    logic [31:0] ack;
    logic [3:0]  data_offset;
    logic [3:0]  reserved;
    tcp_flags_t  flags;
    logic [15:0] window;
    logic [15:0] checksum;
    logic [15:0] urgent_pointer;
  } tcp_header_t;

  typedef struct packed {
    logic [31:0] left;
    logic [31:0] right;
  } sack_block_t;

  // Without timestamps, hosts send SACK as the only option, aligned like this.
  typedef struct packed {
    logic [1:0][7:0]              nops;
    logic [7:0]                   kind;
    logic [7:0]                   length;
    sack_block_t [SackBlocks-1:0] blocks;  // The first on the wire is the highest.
  } sack_option_t;

  typedef struct packed {
    logic [15:0] source_port;
    logic [15:0] destination_port;
    logic [15:0] length;
    logic [15:0] checksum;
  } udp_header_t;

  typedef struct packed {
    logic [7:0]  opcode;
    logic        se;
    logic        m;
    logic [1:0]  pad_cnt;
    logic [3:0]  tver;
    logic [15:0] p_key;
    logic        fecn;
    logic        becn;
    logic [5:0]  reserved;
    logic [23:0] dest_qp;
    logic        ack_req;
    logic [6:0]  reserved_too;
    logic [23:0] psn;
  } bth_t;

  typedef struct packed {
    tcp_header_t  header;
    sack_option_t option;
  } tcp_start_t;

  typedef struct packed {
    udp_header_t  udp;
    bth_t         bth;
    logic [31:0]  next_word;
    logic [191:0] rest;
  } roce_start_t;

  // A Neighbor Solicitation or Advertisement (RFC 4861), and its first option.
  typedef struct packed {
    logic [7:0]   icmp_type;
    logic [7:0]   code;
    logic [15:0]  checksum;
    logic         router;
    logic         solicited;
    logic         overrides;
    logic [28:0]  reserved;
    ip_addr_t     target;
    logic [7:0]   option_type;
    logic [7:0]   option_length;  // In 8 bytes.
    mac_t         link_layer_address;
    logic [127:0] rest;
  } neighbor_start_t;

  // The first bytes after the IP header.
  typedef union packed {
    tcp_start_t      tcp;
    roce_start_t     roce;
    neighbor_start_t neighbor;
  } transport_t;

  // In a global pause, `parameter_word` is the time and `times` is padding.
  typedef struct packed {
    logic [15:0]      opcode;
    logic [15:0]      parameter_word;  // With PFC, a bit for each priority whose time counts.
    logic [7:0][15:0] times;           // Priority 0 is the first on the wire, so element 7.
    logic [159:0]     padding;
  } mac_control_t;

  typedef struct packed {
    logic [15:0] htype;
    logic [15:0] ptype;
    logic [7:0]  hlen;
    logic [7:0]  plen;
    logic [15:0] oper;
    mac_t        sha;
    ipv4_addr_t  spa;
    mac_t        tha;
    ipv4_addr_t  tpa;
    logic [95:0] padding;
  } arp_t;

  typedef struct packed {
    ipv4_header_t header;
    logic [159:0] rest;
  } ipv4_start_t;

  typedef union packed {
    ipv4_start_t  ipv4;
    ipv6_header_t ipv6;
    arp_t         arp;
    mac_control_t control;
  } body_t;

  // The headers in a frame's first beat. Without a tag on the wire, `vlan` is all zeros.
  typedef struct packed {
    mac_t        destination;
    mac_t        source;
    vlan_tag_t   vlan;
    logic [15:0] ethertype;
    body_t       body;
  } head_t;

  typedef beat_t [1:0] two_beats_t;

  /* verilator lint_off UNUSEDPARAM */
  localparam int VlanTagBytes = $bits(vlan_tag_t) / 8;
  localparam int EthHeaderBytes = ($bits(head_t) - $bits(body_t)) / 8 - VlanTagBytes;
  localparam int Ipv4HeaderBytes = $bits(ipv4_header_t) / 8;
  localparam int Ipv6HeaderBytes = $bits(ipv6_header_t) / 8;
  localparam int TcpHeaderBytes = $bits(tcp_header_t) / 8;
  localparam int RoceHeaderBytes = ($bits(udp_header_t) + $bits(bth_t)) / 8;
  localparam int NeighborBytes = 24, LinkLayerOptionBytes = 8;
  localparam int TransportBytes = $bits(transport_t) / 8;
  /* verilator lint_on UNUSEDPARAM */

  // What moves the headers behind Ethernet's.
  typedef struct packed {
    logic has_tag;
    logic ipv6;
  } layout_t;

  // An IP header of either version.
  typedef struct packed {
    logic        valid;  // The rest means something only with this.
    logic        fragment;
    logic [1:0]  ecn;
    logic [7:0]  protocol;
    logic [15:0] length;  // IPv4's counts its header, and IPv6's does not.
    ip_addr_t    source;
    ip_addr_t    destination;
  } ip_t;

  typedef struct packed {
    head_t   head;
    layout_t layout;
    ip_t     ip;
  } headers_t;

  function automatic beat_t reverse_bytes(beat_t beat);
    beat_t reversed;
    for (int i = 0; i < BeatBytes; i++) reversed[i] = beat[BeatBytes-1-i];
    return reversed;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_tagged(head_t head);
    return head.vlan.tpid[15];
  endfunction

  // It steers hundreds of multiplexers, so it is best found a cycle before the beat is parsed.
  function automatic layout_t layout_of(beat_t beat);
    localparam int At = 2 * $bits(mac_t) / 8;
    logic has_tag = {beat[At], beat[At+1]} == EthertypeVlan;
    // This bit tells IPv6's EtherType from IPv4's and ARP's.
    return '{has_tag: has_tag, ipv6: has_tag ? beat[At+VlanTagBytes][7] : beat[At][7]};
  endfunction

  function automatic head_t parse_head(beat_t beat, layout_t layout);
    beat_t reversed = reverse_bytes(beat);
    head_t head = reversed[BeatBytes-1-:$bits(head_t)/8];
    if (!layout.has_tag) begin
      {head.ethertype, head.body} = {head.vlan, head.ethertype, head.body[$bits(body_t)-1:32]};
      head.vlan = '0;
    end
    return head;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic beat_t format_head(head_t head);
    head_t untagged = {head.destination, head.source, head.ethertype, head.body, 32'b0};
    return reverse_bytes({is_tagged(head) ? head : untagged, ($bits(beat_t) - $bits(head_t))'(0)});
  endfunction

  // Where the IP header starts.
  function automatic lane_count_t ip_offset(logic has_tag);
    return lane_count_t'(has_tag ? EthHeaderBytes + VlanTagBytes : EthHeaderBytes);
  endfunction

  // Where the header after it starts, and `more` bytes on. A choice of constants needs no adder.
  function automatic lane_count_t transport_offset(layout_t layout, int more = 0);
    int untagged = EthHeaderBytes + more;
    int with_tag = untagged + VlanTagBytes;
    return lane_count_t'(
      layout.ipv6 ? (layout.has_tag ? with_tag + Ipv6HeaderBytes : untagged + Ipv6HeaderBytes)
                  : (layout.has_tag ? with_tag + Ipv4HeaderBytes : untagged + Ipv4HeaderBytes)
    );
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  // What an ip_t's length is with `bytes` bytes after the header.
  function automatic logic [15:0] ip_length(layout_t layout, int bytes);
    return 16'(layout.ipv6 ? bytes : bytes + Ipv4HeaderBytes);
  endfunction

  // From where in the frame that length counts.
  function automatic lane_count_t length_offset(layout_t layout);
    return layout.ipv6 ? transport_offset(layout) : ip_offset(layout.has_tag);
  endfunction

  function automatic headers_t parse_headers(beat_t beat, layout_t layout);
    head_t        head = parse_head(beat, layout);
    ipv4_header_t v4 = head.body.ipv4.header;
    ipv6_header_t v6 = head.body.ipv6;
    ip_t          ip;
    if (layout.ipv6) begin
      ip = '{
        valid: head.ethertype == EthertypeIpv6 && v6.version == 4'd6, fragment: 1'b0,
        ecn: v6.traffic_class[1:0], protocol: v6.next_header, length: v6.payload_length,
        source: v6.source, destination: v6.destination
      };
    end else begin
      ip = '{
        valid: head.ethertype == EthertypeIpv4 && v4.version == 4'd4 &&
            v4.ihl == 4'(Ipv4HeaderBytes / 4),
        fragment: v4.mf || v4.fragment_offset != '0,
        ecn: v4.tos[1:0], protocol: v4.protocol, length: v4.total_length,
        source: ip_addr_t'(v4.source), destination: ip_addr_t'(v4.destination)
      };
    end
    return '{head: head, layout: layout, ip: ip};
  endfunction

  function automatic transport_t parse_transport(layout_t layout, two_beats_t beats);
    localparam int V4 = EthHeaderBytes + Ipv4HeaderBytes, V6 = EthHeaderBytes + Ipv6HeaderBytes;
    logic [2*BeatBytes-1:0][7:0]    bytes = beats;
    logic [TransportBytes-1:0][7:0] found;
    unique case (layout)
      2'b00:   found = bytes[V4+:TransportBytes];
      2'b10:   found = bytes[V4+VlanTagBytes+:TransportBytes];
      2'b01:   found = bytes[V6+:TransportBytes];
      default: found = bytes[V6+VlanTagBytes+:TransportBytes];
    endcase
    return {<<8{found}};
  endfunction

  // The opposite: `transport` in its place, and zeros around it.
  function automatic two_beats_t place_transport(layout_t layout, transport_t transport);
    localparam int V4 = EthHeaderBytes + Ipv4HeaderBytes, V6 = EthHeaderBytes + Ipv6HeaderBytes;
    logic [2*BeatBytes-1:0][7:0]    bytes = '0;
    logic [TransportBytes-1:0][7:0] placed = {<<8{transport}};
    unique case (layout)
      2'b00:   bytes[V4+:TransportBytes] = placed;
      2'b10:   bytes[V4+VlanTagBytes+:TransportBytes] = placed;
      2'b01:   bytes[V6+:TransportBytes] = placed;
      default: bytes[V6+VlanTagBytes+:TransportBytes] = placed;
    endcase
    return bytes;
  endfunction

  function automatic two_beats_t format_headers(head_t head, transport_t transport);
    layout_t    layout = '{has_tag: is_tagged(head), ipv6: head.ethertype[15]};
    two_beats_t beats = place_transport(layout, transport);
    beats[0] |= format_head(head);
    return beats;
  endfunction

  function automatic logic is_group(mac_t mac);
    return mac[40];
  endfunction

  // Neighbour discovery uses the group of all nodes, and one group for each address.
  function automatic logic is_neighbor_group(mac_t mac);
    return mac == AllNodesAddress || mac[47:24] == SolicitedNodePrefix;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */
endpackage
