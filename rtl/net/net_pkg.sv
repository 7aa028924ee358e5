// What the parts of the network block exchange, with each other and with the transports.
package net_pkg;
  import bridge_pkg::*;
  import header_pkg::*;

  localparam logic [7:0] Ttl = 8'd64;
  localparam int ChecksumLatency = 7;
  // A RoCEv2 packet is steady if it ends in this many whole rows or more, which come without a
  // pause. It can then start to leave before its ICRC is known.
  /* verilator lint_off UNUSEDPARAM */
  localparam int SteadyRows = 8;
  /* verilator lint_on UNUSEDPARAM */

  // Each of a port's transmit FIFOs holds this many beats.
  localparam int PortFifoBeats = 1024;
  localparam int MaxFrameBeats = MaxFrameBytes / BeatBytes + 1;  // With a VLAN tag.

  typedef logic [13:0] frame_bytes_t;
  typedef logic [$clog2(PortFifoBeats):0] port_level_t;

  typedef struct packed {
    logic        valid;
    logic        ipv6;
    logic [11:0] vid;
    ip_addr_t    ip;
  } address_t;

  // What tells one connection's packets from all others. A queue pair has its number in place of
  // the two ports.
  typedef struct packed {
    logic        ipv6;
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
    logic        has_tag;
    logic [2:0]  pcp;
    logic [7:0]  tos;
    mac_t        next_hop;
    logic [23:0] remote_qp;
  } path_t;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic layout_t layout_for(path_t path);
    return '{has_tag: path.has_tag, ipv6: path.key.ipv6};
  endfunction

  // The Ethernet and IP headers of a packet that has `bytes` bytes after them.
  function automatic head_t head_for(path_t path, mac_t mac, logic [7:0] protocol,
                                     frame_bytes_t bytes);
    layout_t layout = layout_for(path);
    head_t   head = '0;
    head.destination = path.next_hop;
    head.source      = mac;
    if (layout.has_tag) begin
      head.vlan = '{tpid: EthertypeVlan, pcp: path.pcp, dei: 1'b0, vid: path.key.vid};
    end
    if (layout.ipv6) begin
      head.ethertype = EthertypeIpv6;
      head.body.ipv6 = '{
        version: 4'd6, traffic_class: path.tos, flow_label: '0, payload_length: 16'(bytes),
        next_header: protocol, hop_limit: Ttl,
        source: path.key.local_ip, destination: path.key.remote_ip
      };
    end else begin
      head.ethertype = EthertypeIpv4;
      head.body.ipv4.header = '{
        version: 4'd4, ihl: 4'(Ipv4HeaderBytes / 4), tos: path.tos,
        total_length: 16'(bytes) + 16'(Ipv4HeaderBytes), df: 1'b1, ttl: Ttl, protocol: protocol,
        source: ipv4_addr_t'(path.key.local_ip), destination: ipv4_addr_t'(path.key.remote_ip),
        default: '0
      };
    end
    return head;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  localparam int LookupBanks = 4;
  localparam int LookupLatency = 4;

  typedef logic [8:0] lookup_index_t;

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
    ROUTE_DAEMON,
    ROUTE_CHATTER,  // To the daemon too, unless it has much else to do.
    ROUTE_REQUEST   // That, and to net_responder.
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

  typedef struct packed {
    logic [1:0]                   count;
    sack_block_t [SackBlocks-1:0] blocks;  // The first on the wire is the lowest.
  } sack_t;

  // A received segment whose checksums are good. Its whole frame follows as frame_beat_t.
  typedef struct packed {
    conn_t        conn;
    logic [31:0]  seq;
    logic [31:0]  ack;
    tcp_flags_t   flags;
    logic [15:0]  window;
    logic         congested;
    sack_t        sack;
    lane_count_t  payload_offset;
    frame_bytes_t payload_bytes;
  } rx_segment_t;

  // A segment to send. Its payload is the next payload_bytes of a stream of chunks.
  typedef struct packed {
    conn_t        conn;
    logic [31:0]  seq;
    logic [31:0]  ack;
    logic         psh;
    logic         ece;
    logic         cwr;
    logic         ect;
    logic [15:0]  window;
    sack_t        sack;  // Only without payload.
    frame_bytes_t payload_bytes;
  } tx_segment_t;

  // A segment's payload has entered a port's transmit FIFO.
  typedef struct packed {
    port_t        port;
    frame_bytes_t payload_bytes;
  } tx_queued_t;

  // An ARP request or a Neighbor Solicitation.
  typedef struct packed {
    port_t     port;
    vlan_tag_t vlan;
    logic      ipv6;
    mac_t      mac;
    ip_addr_t  source;
    ip_addr_t  target;
  } request_t;

  // Bytes that go out as they are: part of a packet's headers or of a control frame. Headers never
  // end with a beat, so a whole beat of them is followed by more.
  typedef struct packed {
    port_t        port;
    logic         summed;  // The frame is to get its checksums.
    layout_t      layout;  // If so, or if it is RoCEv2.
    frame_bytes_t payload_bytes;
    chunk_t       chunk;
  } literal_t;

  typedef struct packed {
    logic [15:0] ip;
    logic [15:0] transport;  // TCP's, or ICMPv6's.
  } checksums_t;

  // Releases a stored frame to the MAC. If `summed`, it gets these checksums on its way out.
  typedef struct packed {
    logic       summed;
    logic       icmp;
    layout_t    layout;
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

  function automatic lane_count_t count_lanes(lane_mask_t keep);
    lane_mask_t  top = keep & ~(keep >> 1);
    lane_count_t count = '0;
    for (int i = 0; i < BeatBytes; i++) count |= top[i] ? lane_count_t'(i + 1) : '0;
    return count;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_whole(chunk_t chunk);
    return chunk.count[$bits(lane_t)];
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // One of the two chunks of headers that are `bytes` long. The second follows a whole first.
  function automatic chunk_t header_chunk(two_beats_t beats, lane_count_t bytes, logic second,
                                          logic ends_frame);
    logic whole = !second && bytes[$bits(lane_t)];
    return '{
      last: ends_frame && !whole, lane: '0, data: beats[second],
      count: {whole, whole ? '0 : lane_t'(bytes)}
    };
  endfunction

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
