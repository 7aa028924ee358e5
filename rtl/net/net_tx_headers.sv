// Writes the Ethernet, IP and TCP headers of a segment from its connection's path, with the
// checksums left at zero. One segment in two cycles, since its headers may take two beats.
module net_tx_headers
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  mac_t        mac_i[EthPorts],

  output logic        path_asks_o,
  input  logic        path_granted_i,
  input  path_t       path_i,

  input  logic        segment_valid_i,
  output logic        segment_ready_o,
  input  tx_segment_t segment_i,

  output logic        out_valid_o,
  input  logic        out_ready_i,
  output literal_t    out_data_o,

  output logic        idle_o
);
  localparam int Depth = 16;

  logic                   room_q, accept, read_q, second_q, ect_q, is_long, literal_valid_q;
  tcp_start_t             tcp_q;
  frame_bytes_t           payload_bytes_q, segment_bytes_q;
  lane_count_t            header_bytes_q[2**$bits(layout_t)];  // Of the frame, by its layout.
  logic [$clog2(Depth):0] level;
  literal_t               literal_q, rest_q;

  assign path_asks_o     = segment_valid_i && room_q;
  assign segment_ready_o = room_q && path_granted_i;
  assign accept          = segment_valid_i && segment_ready_o;
  assign idle_o          = !read_q && !second_q && !literal_valid_q && level == '0;
  assign is_long         = path_i.key.ipv6 || tcp_q.option.kind != '0;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic lane_count_t header_bytes(sack_t sack);
    return lane_count_t'(TcpHeaderBytes + (sack.count == '0 ? 0 : 4 + 8 * int'(sack.count)));
  endfunction

  // All but the ports.
  function automatic tcp_start_t tcp_for(tx_segment_t segment);
    tcp_start_t tcp = '0;
    tcp.header = '{
      seq: segment.seq, ack: segment.ack, data_offset: 4'(header_bytes(segment.sack) >> 2),
      flags: tcp_flags_t'{
        ack: 1'b1, psh: segment.psh, ece: segment.ece, cwr: segment.cwr, default: '0
      },
      window: segment.window, default: '0
    };
    if (segment.sack.count != '0) begin
      tcp.option.nops   = {2{OptionNop}};
      tcp.option.kind   = OptionSack;
      tcp.option.length = {3'b0, segment.sack.count, 3'd2};
    end
    for (int i = 0; i < SackBlocks; i++) begin
      if (i < int'(segment.sack.count)) tcp.option.blocks[SackBlocks-1-i] = segment.sack.blocks[i];
    end
    return tcp;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic literal_t write_headers(logic second);
    path_t       path = path_i;
    tcp_start_t  tcp = tcp_q;
    head_t       head;
    lane_count_t bytes = header_bytes_q[layout_for(path)];
    path.tos[1:0]               = ect_q ? EcnCapable : '0;
    tcp.header.source_port      = path.key.local_port;
    tcp.header.destination_port = path.key.remote_port;
    head = head_for(path, mac_i[path.key.port], ProtocolTcp, segment_bytes_q);
    return '{
      port: path.key.port, summed: 1'b1, layout: layout_for(path), payload_bytes: payload_bytes_q,
      chunk: header_chunk(format_headers(head, tcp), bytes, second, payload_bytes_q == '0)
    };
  endfunction

  always_ff @(posedge clk_i) begin
    room_q   <= int'(level) < Depth - 7 && !accept;
    read_q   <= accept && !rst_i;
    second_q <= read_q && is_long && !rst_i;

    literal_valid_q <= (read_q || second_q) && !rst_i;
    if (read_q) literal_q <= write_headers(1'b0);
    else if (second_q) literal_q <= rest_q;
    if (read_q && is_long) rest_q <= write_headers(1'b1);

    if (accept) begin
      tcp_q           <= tcp_for(segment_i);
      ect_q           <= segment_i.ect;
      payload_bytes_q <= segment_i.payload_bytes;
      segment_bytes_q <= segment_i.payload_bytes + frame_bytes_t'(header_bytes(segment_i.sack));
      foreach (header_bytes_q[i]) begin
        header_bytes_q[i] <= transport_offset(layout_t'(i)) + header_bytes(segment_i.sack);
      end
    end
  end

  stream_fifo #(.data_t(literal_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_out (
    .clk_i, .rst_i,
    .in_valid_i(literal_valid_q), .in_ready_o(), .in_data_i(literal_q),
    .out_valid_o, .out_ready_i, .out_data_o,
    .level_o(level)
  );

`ifndef SYNTHESIS
  options_leave_the_mss_alone: assert property (@(posedge clk_i) disable iff (rst_i)
    segment_valid_i |-> segment_i.sack.count == '0 || segment_i.payload_bytes == '0);
`endif
endmodule
