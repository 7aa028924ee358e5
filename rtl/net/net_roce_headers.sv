// Writes the Ethernet, IP, UDP and base transport headers of a RoCEv2 packet from its connection's
// path. One packet in two cycles, since its headers may take two beats.
module net_roce_headers
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,

  input  mac_t       mac_i[EthPorts],

  output logic       path_asks_o,
  input  logic       path_granted_i,
  input  path_t      path_i,

  input  logic       packet_valid_i,
  output logic       packet_ready_o,
  input  tx_packet_t packet_i,

  output logic       out_valid_o,
  input  logic       out_ready_i,
  output literal_t   out_data_o,

  output logic       idle_o
);
  localparam int Depth = 16;
  localparam int Stages = 4;
  // Switches spread flows by the source port, so each queue pair has its own.
  localparam logic [15:0] FirstSourcePort = 16'hC000;

  logic                   room_q, accept, second_q, literal_valid_q;
  logic [Stages-1:1]      valid_q;
  logic [$clog2(Depth):0] level;

  assign path_asks_o    = packet_valid_i && room_q;
  assign packet_ready_o = room_q && path_granted_i;
  assign accept         = packet_valid_i && packet_ready_o;
  assign idle_o         = valid_q == '0 && !second_q && !literal_valid_q && level == '0;

  function automatic logic [19:0] sum_words(logic [Ipv4HeaderBytes/2-1:0][15:0] words);
    logic [19:0] sum = '0;
    for (int i = 0; i < Ipv4HeaderBytes / 2; i++) sum += 20'(words[i]);
    return sum;
  endfunction

  typedef struct packed {
    port_t        port;
    layout_t      layout;
    frame_bytes_t payload_bytes;
    head_t        head;
    udp_header_t  udp;
    bth_t         bth;
  } draft_t;

  tx_packet_t   packet_q;
  frame_bytes_t datagram_bytes_q;
  draft_t       draft_q[2:3];
  logic [19:0]  sum_q;
  literal_t     literal_q;

  always_ff @(posedge clk_i) begin
    room_q          <= int'(level) < Depth - Stages - 4 && !accept;
    valid_q         <= {valid_q[Stages-2:1], accept};
    second_q        <= valid_q[3] && draft_q[3].layout.ipv6;
    literal_valid_q <= valid_q[3] || second_q;
    if (accept) begin
      packet_q         <= packet_i;
      datagram_bytes_q <= packet_i.payload_bytes + frame_bytes_t'(RoceHeaderBytes + IcrcBytes);
    end
    if (valid_q[1]) begin
      draft_q[2] <= '{
        port: path_i.key.port, layout: layout_for(path_i), payload_bytes: packet_q.payload_bytes,
        head: head_for(path_i, mac_i[path_i.key.port], ProtocolUdp, datagram_bytes_q),
        // The ICRC makes a checksum needless, over IPv6 too.
        udp: '{
          source_port: FirstSourcePort | 16'(packet_q.conn), destination_port: UdpPortRoce,
          length: 16'(datagram_bytes_q), checksum: '0
        },
        bth: packet_q.bth
      };
      draft_q[2].bth.dest_qp <= path_i.remote_qp;
    end
    if (valid_q[2]) begin
      draft_q[3] <= draft_q[2];
      sum_q      <= sum_words(draft_q[2].head.body.ipv4.header);
    end
    if (valid_q[3] || second_q) begin
      automatic draft_t      draft = draft_q[3];
      automatic roce_start_t roce = '{udp: draft.udp, bth: draft.bth, default: '0};
      if (!draft.layout.ipv6) begin
        draft.head.body.ipv4.header.header_checksum = ~16'(fold(32'(fold(32'(sum_q)))));
      end
      literal_q <= '{
        port: draft.port, summed: 1'b0, layout: draft.layout, payload_bytes: draft.payload_bytes,
        chunk: header_chunk(
          format_headers(draft.head, roce), transport_offset(draft.layout, RoceHeaderBytes),
          second_q, 1'b0
        )
      };
    end
    if (rst_i) {valid_q, second_q, literal_valid_q} <= '0;
  end

  stream_fifo #(.data_t(literal_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_out (
    .clk_i, .rst_i,
    .in_valid_i(literal_valid_q), .in_ready_o(), .in_data_i(literal_q),
    .out_valid_o, .out_ready_i, .out_data_o,
    .level_o(level)
  );
endmodule
