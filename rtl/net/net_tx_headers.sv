// Writes the Ethernet, IPv4 and TCP headers of a segment from its connection's path, with both
// checksums left at zero. One segment per cycle; the daemon's commands go first.
module net_tx_headers
  import bridge_pkg::*;
  import net_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  mac_t        mac_i[EthPorts],

  input  logic        command_valid_i,
  input  logic        command_load_i,
  input  conn_t       command_conn_i,
  input  path_t       path_i,
  output logic        command_done_o,
  output logic        path_valid_o,
  output path_t       path_o,

  input  logic        segment_valid_i,
  output logic        segment_ready_o,
  input  tx_segment_t segment_i,

  output logic        out_valid_o,
  input  logic        out_ready_i,
  output literal_t    out_data_o,

  output logic        idle_o
);
  localparam int Depth = 8;

  logic                   room_q, accept, read_q;
  tx_segment_t            segment_q;
  logic [$clog2(Depth):0] level;
  literal_t               literal;

  assign segment_ready_o = room_q && !command_valid_i;
  assign accept          = segment_valid_i && segment_ready_o;
  assign idle_o          = !read_q && level == '0;

  ram #(.data_t(path_t), .Depth(Connections)) u_paths (
    .clk_i,
    .write_i     (command_valid_i && !command_load_i),
    .write_addr_i(command_conn_i),
    .write_data_i(path_i),
    .read_i      (accept || (command_valid_i && command_load_i)),
    .read_addr_i (command_valid_i ? command_conn_i : segment_i.conn),
    .read_data_o (path_o)
  );

  always_ff @(posedge clk_i) begin
    room_q         <= int'(level) < Depth - 3;
    read_q         <= accept && !rst_i;
    command_done_o <= command_valid_i;
    path_valid_o   <= command_valid_i && command_load_i;
    if (accept) segment_q <= segment_i;
  end

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic literal_t write_headers(path_t path, mac_t mac, tx_segment_t segment);
  /* verilator lint_on UNUSEDSIGNAL */
    head_t head = head_for(
      path, mac, ProtocolTcp, segment.payload_bytes + frame_bytes_t'(IpHeaderBytes + TcpHeaderBytes)
    );
    head.body.tcp = '{
      source_port: path.key.local_port, destination_port: path.key.remote_port,
      seq: segment.seq, ack: segment.ack, data_offset: 4'(TcpHeaderBytes / 4),
      flags: tcp_flags_t'{ack: 1'b1, psh: segment.psh, default: '0},
      window: segment.window, default: '0
    };
    return '{
      port: path.key.port,
      payload_bytes: segment.payload_bytes,
      chunk: '{
        last: segment.payload_bytes == '0, lane: '0, data: format_head(head),
        count: ip_offset(is_tagged(head)) + lane_count_t'(IpHeaderBytes + TcpHeaderBytes)
      }
    };
  endfunction

  assign literal = write_headers(path_o, mac_i[path_o.key.port], segment_q);

  stream_fifo #(.data_t(literal_t), .Depth(Depth), .NeverFull(1)) u_out (
    .clk_i, .rst_i,
    .in_valid_i(read_q), .in_ready_o(), .in_data_i(literal),
    .out_valid_o, .out_ready_i, .out_data_o,
    .level_o(level)
  );
endmodule
