// The headers from Ethernet to TCP and BTH, and what the network block exchanges with transports.
// Headers are big-endian, so each struct lists its fields in wire order.
package net_pkg;
  import bridge_pkg::*;

  localparam logic [15:0] EthertypeIpv4 = 16'h0800;
  localparam logic [15:0] EthertypeArp = 16'h0806;
  localparam logic [15:0] EthertypeVlan = 16'h8100;
  localparam logic [15:0] EthertypeMacControl = 16'h8808;
  localparam logic [47:0] MacControlAddress = 48'h0180_C200_0001;
  localparam logic [15:0] MacControlPause = 16'h0001;
  localparam logic [15:0] MacControlPfc = 16'h0101;
  localparam logic [15:0] ArpHardwareEthernet = 16'd1;
  localparam logic [15:0] ArpRequest = 16'd1;
  localparam logic [15:0] ArpReply = 16'd2;
  localparam logic [7:0] ProtocolTcp = 8'd6;
  localparam logic [7:0] ProtocolUdp = 8'd17;
  localparam logic [7:0] Ttl = 8'd64;
  localparam logic [1:0] EcnCongested = 2'b11;
  localparam logic [15:0] UdpPortRoce = 16'd4791;
  localparam logic [23:0] ManagementQp = 24'd1;
  localparam int IcrcBytes = 4;
  localparam int MinFrameBytes = 60;
  localparam int ChecksumLatency = 7;
  // A RoCEv2 packet is steady if it ends in this many whole rows or more, which come without a
  // pause. It can then start to leave before its ICRC is known.
  /* verilator lint_off UNUSEDPARAM */
  localparam int SteadyRows = 8;
  /* verilator lint_on UNUSEDPARAM */

  // Each of a port's transmit FIFOs holds this many beats.
  localparam int PortFifoBeats = 1024;
  localparam int MaxFrameBeats = MaxFrameBytes / BeatBytes + 1;  // With a VLAN tag.

  typedef logic [47:0] mac_t;
  typedef logic [31:0] ip_addr_t;
  typedef logic [13:0] frame_bytes_t;
  typedef logic [$clog2(PortFifoBeats):0] port_level_t;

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
    ip_addr_t    source;
    ip_addr_t    destination;
  } ipv4_header_t;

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
    ipv4_header_t ip;
    tcp_header_t  tcp;
  } tcp_ip_t;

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

  // As long as a tcp_ip_t.
  typedef struct packed {
    ipv4_header_t ip;
    udp_header_t  udp;
    bth_t         bth;
  } roce_ip_t;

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
    ip_addr_t    spa;
    mac_t        tha;
    ip_addr_t    tpa;
    logic [95:0] padding;
  } arp_t;

  // The headers in a frame's first beat. Without a tag on the wire, `vlan` is all zeros.
  typedef struct packed {
    mac_t        destination;
    mac_t        source;
    vlan_tag_t   vlan;
    logic [15:0] ethertype;
    tcp_ip_t     body;  // Or a roce_ip_t, an arp_t or a mac_control_t.
  } head_t;

  localparam int VlanTagBytes = $bits(vlan_tag_t) / 8;
  localparam int IpHeaderBytes = $bits(ipv4_header_t) / 8;
  localparam int TcpHeaderBytes = $bits(tcp_header_t) / 8;
  localparam int RoceHeaderBytes = $bits(roce_ip_t) / 8;
  localparam int EthHeaderBytes = ($bits(head_t) - $bits(tcp_ip_t)) / 8 - VlanTagBytes;

  function automatic beat_t reverse_bytes(beat_t beat);
    beat_t reversed;
    for (int i = 0; i < BeatBytes; i++) reversed[i] = beat[BeatBytes-1-i];
    return reversed;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_tagged(head_t head);
    return head.vlan.tpid[15];
  endfunction

  function automatic head_t parse_head(beat_t beat);
    beat_t reversed = reverse_bytes(beat);
    head_t head = reversed[BeatBytes-1-:$bits(head_t)/8];
    if (head.vlan.tpid != EthertypeVlan) begin
      {head.ethertype, head.body} = {head.vlan, head.ethertype, head.body[$bits(tcp_ip_t)-1:32]};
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

  // What the receive path knows of an IP packet. No field is particular to one version of IP.
  typedef struct packed {
    logic        valid;  // The rest means something only with this.
    logic        fragment;
    logic [1:0]  ecn;
    logic [7:0]  protocol;
    logic [15:0] bytes;  // With the header.
    lane_count_t header_bytes;
    ip_addr_t    source;
    ip_addr_t    destination;
  } ip_t;

  typedef struct packed {
    udp_header_t udp;
    bth_t        bth;
  } roce_header_t;

  // The headers of a received frame. Only parse_headers knows where they lie in its first beat.
  typedef struct packed {
    mac_t        destination;
    logic        has_tag;
    logic [11:0] vid;
    logic [15:0] ethertype;
    union packed {
      arp_t         arp;
      mac_control_t control;
    } link;
    ip_t         ip;
    union packed {
      tcp_header_t  tcp;
      roce_header_t roce;
    } transport;
    logic [31:0] next_word;  // The four bytes after `transport`, the first one highest.
  } headers_t;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic headers_t parse_headers(beat_t beat);
    localparam int Next = EthHeaderBytes + $bits(tcp_ip_t) / 8;
    head_t        head = parse_head(beat);
    ipv4_header_t v4 = head.body.ip;
    logic [31:0]  next = is_tagged(head) ? beat[Next+VlanTagBytes+:4] : beat[Next+:4];
    return '{
      destination: head.destination, has_tag: is_tagged(head), vid: head.vlan.vid,
      ethertype: head.ethertype, link: head.body,
      ip: '{
        valid: head.ethertype == EthertypeIpv4 && v4.version == 4'd4 &&
            v4.ihl == 4'(IpHeaderBytes / 4),
        fragment: v4.mf || v4.fragment_offset != '0, ecn: v4.tos[1:0], protocol: v4.protocol,
        bytes: v4.total_length, header_bytes: lane_count_t'(IpHeaderBytes),
        source: v4.source, destination: v4.destination
      },
      transport: head.body.tcp, next_word: {next[7:0], next[15:8], next[23:16], next[31:24]}
    };
  endfunction

  // Where the TCP or UDP header starts.
  function automatic lane_count_t transport_offset(headers_t headers);
    return ip_offset(headers.has_tag) + headers.ip.header_bytes;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  typedef struct packed {
    logic        valid;
    logic [11:0] vid;
    ip_addr_t    ip;
  } address_t;

  // What tells one connection's packets from all others. A queue pair has its number in place of
  // the two ports.
  typedef struct packed {
    logic        roce;
    port_t       port;
    logic [11:0] vid;
    logic [15:0] local_port;
    logic [15:0] remote_port;
    ip_addr_t    local_ip;
    ip_addr_t    remote_ip;
  } flow_key_t;

  typedef struct packed {
    flow_key_t   key;
    logic [2:0]  pcp;
    logic [7:0]  tos;
    mac_t        next_hop;
    logic [23:0] remote_qp;
  } path_t;

  // The Ethernet and IPv4 headers of a packet that has `bytes` bytes from the IP header on.
  /* verilator lint_off UNUSEDSIGNAL */
  function automatic head_t head_for(path_t path, mac_t mac, logic [7:0] protocol,
                                     frame_bytes_t bytes);
  /* verilator lint_on UNUSEDSIGNAL */
    head_t head = '0;
    head.destination = path.next_hop;
    head.source      = mac;
    if (path.key.vid != '0 || path.pcp != '0) begin
      head.vlan = '{tpid: EthertypeVlan, pcp: path.pcp, dei: 1'b0, vid: path.key.vid};
    end
    head.ethertype = EthertypeIpv4;
    head.body.ip = '{
      version: 4'd4, ihl: 4'(IpHeaderBytes / 4), tos: path.tos, total_length: 16'(bytes),
      df: 1'b1, ttl: Ttl, protocol: protocol,
      source: path.key.local_ip, destination: path.key.remote_ip, default: '0
    };
    return head;
  endfunction

  localparam int LookupBanks = 4;
  localparam int LookupLatency = 4;

  typedef logic [9:0] lookup_index_t;

  typedef enum logic [1:0] {
    LOOKUP_REMOVE,
    LOOKUP_INSERT,
    LOOKUP_LOAD
  } lookup_op_e;

  typedef struct packed {
    lookup_op_e                     op;
    logic [$clog2(LookupBanks)-1:0] bank;
    lookup_index_t                  index;
    conn_t                          conn;
    flow_key_t                      key;
  } lookup_command_t;

  typedef enum logic [2:0] {
    ROUTE_DROP,
    ROUTE_TCP,
    ROUTE_ROCE,
    ROUTE_ARP,
    ROUTE_DAEMON
  } route_e;

  typedef struct packed {
    route_e       route;
    port_t        port;
    frame_bytes_t length;
  } frame_t;

  typedef struct packed {
    logic  last;
    beat_t data;
  } frame_beat_t;

  // The bytes of a frame to deliver, `first` to `last`.
  typedef struct packed {
    logic         any;
    frame_bytes_t first;
    frame_bytes_t last;
  } extent_t;

  // A received RoCEv2 packet whose ICRC is good. Its whole frame follows as frame_beat_t. The
  // payload is all that lies between the BTH and the ICRC.
  typedef struct packed {
    conn_t        conn;
    logic         congested;
    bth_t         bth;
    logic [31:0]  next_word;  // The four bytes after the BTH, the first one highest.
    lane_count_t  payload_offset;
    frame_bytes_t payload_bytes;
  } rx_packet_t;

  // A RoCEv2 packet to send; dest_qp comes from the path. Its payload, a multiple of 4 bytes and
  // not empty, is the next run of a stream of chunks.
  typedef struct packed {
    conn_t        conn;
    bth_t         bth;
    frame_bytes_t payload_bytes;
  } tx_packet_t;

  // A received segment whose checksums are good. Its whole frame follows as frame_beat_t.
  typedef struct packed {
    conn_t        conn;
    logic [31:0]  seq;
    logic [31:0]  ack;
    tcp_flags_t   flags;
    logic [15:0]  window;
    lane_count_t  payload_offset;
    frame_bytes_t payload_bytes;
  } rx_segment_t;

  // A segment to send. Its payload is the next payload_bytes of a stream of chunks.
  typedef struct packed {
    conn_t        conn;
    logic [31:0]  seq;
    logic [31:0]  ack;
    logic         psh;
    logic [15:0]  window;
    frame_bytes_t payload_bytes;
  } tx_segment_t;

  // A segment's payload has entered a port's transmit FIFO.
  typedef struct packed {
    port_t        port;
    frame_bytes_t payload_bytes;
  } tx_queued_t;

  // Bytes that go out as they are: a segment's headers, or part of a control frame.
  typedef struct packed {
    port_t        port;
    frame_bytes_t payload_bytes;
    chunk_t       chunk;
  } literal_t;

  typedef struct packed {
    logic [15:0] ip;
    logic [15:0] tcp;
  } checksums_t;

  // Releases a stored frame to the MAC. A segment gets these checksums on its way out.
  typedef struct packed {
    logic       is_segment;
    checksums_t checksums;
  } seal_t;

  // The same for a RoCEv2 packet, which gets its ICRC.
  typedef struct packed {
    logic [31:0]  icrc;
    frame_bytes_t offset;  // Two past a multiple of 4.
  } packet_seal_t;

  typedef struct packed {
    logic       last;
    lane_mask_t keep;
    beat_t      data;
  } mac_beat_t;

  // A port has two transmit queues, so that priority flow control can stop one alone.
  localparam int QueueCommon = 0, QueueRoce = 1, TxQueues = 2;

  typedef struct packed {
    logic        honour;
    logic        send;
    logic        pfc;
    logic [2:0]  roce_priority;
    logic [7:0]  quanta;  // In 256 cycles.
    port_level_t resume_level;
    port_level_t stop_level;
  } pause_settings_t;

  typedef struct packed {
    logic accepted;
    logic mac_error;
    logic bad_length;
    logic bad_checksum;
    logic bad_icrc;
    logic pause;
    logic overflow;
  } rx_tally_t;
endpackage
