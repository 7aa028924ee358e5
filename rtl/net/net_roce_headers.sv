// Writes the Ethernet, IPv4, UDP and base transport headers of a RoCEv2 packet from its
// connection's path, of which it keeps a copy. One packet per cycle.
module net_roce_headers
  import bridge_pkg::*;
  import net_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,

  input  mac_t       mac_i[EthPorts],

  input  logic       store_i,
  input  conn_t      store_conn_i,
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

  logic                   room_q, accept;
  logic [Stages:1]        valid_q;
  logic [$clog2(Depth):0] level;
  path_t                  path;

  assign packet_ready_o = room_q && !store_i;
  assign accept         = packet_valid_i && packet_ready_o;
  assign idle_o         = valid_q == '0 && level == '0;

  ram #(.data_t(path_t), .Depth(Connections)) u_paths (
    .clk_i,
    .write_i(store_i), .write_addr_i(store_conn_i), .write_data_i(path_i),
    .read_i(accept), .read_addr_i(packet_i.conn), .read_data_o(path)
  );

  function automatic head_t write_headers(path_t its_path, mac_t mac, tx_packet_t packet);
    frame_bytes_t bytes = packet.payload_bytes + frame_bytes_t'(RoceHeaderBytes + IcrcBytes);
    head_t        head = head_for(its_path, mac, ProtocolUdp, bytes);
    roce_ip_t     roce = roce_ip_t'(head.body);
    roce.udp = '{
      source_port: FirstSourcePort | 16'(packet.conn), destination_port: UdpPortRoce,
      length: 16'(bytes) - 16'(IpHeaderBytes), checksum: '0
    };
    roce.bth         = packet.bth;
    roce.bth.dest_qp = its_path.remote_qp;
    head.body        = roce;
    return head;
  endfunction

  function automatic logic [19:0] sum_words(logic [IpHeaderBytes/2-1:0][15:0] words);
    logic [19:0] sum = '0;
    for (int i = 0; i < IpHeaderBytes / 2; i++) sum += 20'(words[i]);
    return sum;
  endfunction

  tx_packet_t   packet_q;
  head_t        head_q[2:3];
  port_t        port_q[2:3];
  frame_bytes_t bytes_q[2:3];
  logic [19:0]  sum_q;
  literal_t     literal_q;

  always_ff @(posedge clk_i) begin
    room_q  <= int'(level) < Depth - Stages - 2;
    valid_q <= rst_i ? '0 : {valid_q[Stages-1:1], accept};
    if (accept) packet_q <= packet_i;
    if (valid_q[1]) begin
      head_q[2]  <= write_headers(path, mac_i[path.key.port], packet_q);
      port_q[2]  <= path.key.port;
      bytes_q[2] <= packet_q.payload_bytes;
    end
    if (valid_q[2]) begin
      head_q[3]  <= head_q[2];
      port_q[3]  <= port_q[2];
      bytes_q[3] <= bytes_q[2];
      sum_q      <= sum_words(head_q[2].body.ip);
    end
    if (valid_q[3]) begin
      automatic head_t head = head_q[3];
      head.body.ip.header_checksum = ~16'(fold(32'(fold(32'(sum_q)))));
      literal_q <= '{
        port: port_q[3],
        payload_bytes: bytes_q[3],
        chunk: '{
          last: 1'b0, lane: '0, data: format_head(head),
          count: ip_offset(is_tagged(head)) + lane_count_t'(RoceHeaderBytes)
        }
      };
    end
  end

  stream_fifo #(.data_t(literal_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_out (
    .clk_i, .rst_i,
    .in_valid_i(valid_q[Stages]), .in_ready_o(), .in_data_i(literal_q),
    .out_valid_o, .out_ready_i, .out_data_o,
    .level_o(level)
  );
endmodule
