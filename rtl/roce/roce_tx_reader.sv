// Gives the network each packet's header, and gathers its payload from its lead and the buffer. A
// packet takes one cycle, and one more for each row. Work ends here, behind the reads of its pages.
module roce_tx_reader
  import bridge_pkg::*;
  import buffer_pkg::*;
  import net_pkg::*;
  import roce_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         in_valid_i,
  output logic         in_ready_o,
  input  outgoing_t    in_i,

  input  logic         read_quiet_i,   // A steady packet may start.
  output logic         read_steady_o,  // Then read_ready_i must stay high.
  output logic         read_valid_o,
  input  logic         read_ready_i,
  output buffer_addr_t read_o,
  input  logic         data_valid_i,
  input  beat_t        data_i,

  output logic         packet_valid_o,
  input  logic         packet_ready_i,
  output tx_packet_t   packet_o,
  output logic         chunk_valid_o,
  input  logic         chunk_ready_i,
  output chunk_t       chunk_o,
  output logic         steady_o,  // With the first row of a steady packet.

  output logic         gathered_valid_o,
  output tx_queued_t   gathered_o,  // What a burst was charged.
  output logic         sent_valid_o,
  input  logic         sent_ready_i,
  output tag_t         sent_o,

  output logic         idle_o
);
  localparam int Depth = 32;

  // One chunk, before its row has arrived. One that is not a row holds the lead, or zeros.
  typedef struct packed {
    logic                      is_row;
    logic                      steady;
    logic                      last;
    lane_count_t               count;
    logic [LeadBytes-1:0][7:0] lead;
  } piece_t;

  logic                   room_q, packet_room, starts, in_rows_q, zeros_q, takes_row, last_row;
  logic                   new_piece_valid_q, first_row_q, stalled_q, has_room;
  packet_bytes_t          left_q;
  piece_t                 new_piece_q;
  logic [$clog2(Depth):0] level;
  logic [$clog2(Tags):0]  sent_level;

  assign in_ready_o   = !in_rows_q && room_q && packet_room;
  assign starts       = in_valid_i && in_ready_o && !in_i.retires;
  assign has_room     = room_q || stalled_q;  // A read that waits keeps the room that it had.
  assign read_valid_o = in_rows_q && has_room && !zeros_q;
  assign takes_row    = in_rows_q && has_room && (zeros_q || read_ready_i);
  assign last_row     = left_q <= packet_bytes_t'(BeatBytes);

  always_ff @(posedge clk_i) begin
    room_q            <= int'(level) < Depth - 4;
    stalled_q         <= read_valid_o && !read_ready_i;
    new_piece_valid_q <= (starts && in_i.lead_bytes != '0) || takes_row;
    gathered_valid_o  <= (starts && in_i.bytes == '0) || (takes_row && last_row);
    if (starts) begin
      in_rows_q   <= in_i.bytes != '0;
      first_row_q <= 1'b1;
      zeros_q     <= in_i.zeros;
      left_q      <= in_i.bytes;
      read_o      <= '{tag: in_i.tag, row: in_i.row};
      gathered_o  <= '{port: in_i.port, payload_bytes: frame_bytes_t'({in_i.cost, lane_t'(0)})};
      new_piece_q <= '{
        is_row: 1'b0, steady: 1'b0, last: in_i.bytes == '0, count: lane_count_t'(in_i.lead_bytes),
        lead: in_i.lead
      };
      read_steady_o <=
          read_quiet_i && lane_t'(in_i.bytes) == '0 && int'(in_i.bytes) >= SteadyRows * BeatBytes;
    end
    if (takes_row) begin
      if (last_row) read_steady_o <= 1'b0;
      in_rows_q   <= !last_row;
      first_row_q <= 1'b0;
      left_q      <= left_q - packet_bytes_t'(BeatBytes);
      read_o.row  <= read_o.row + 1'b1;
      new_piece_q <= '{
        is_row: !zeros_q, steady: read_steady_o && first_row_q, last: last_row, lead: '0,
        count: last_row ? lane_count_t'(left_q) : lane_count_t'(BeatBytes)
      };
    end
    if (rst_i) {in_rows_q, new_piece_valid_q, gathered_valid_o, read_steady_o} <= '0;
  end

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic tx_packet_t header_for(outgoing_t packet);
  /* verilator lint_on UNUSEDSIGNAL */
    return '{
      conn: packet.conn,
      bth: '{
        opcode: packet.opcode, p_key: DefaultPKey, becn: packet.opcode == OpCnp,
        ack_req: packet.ack_req, psn: packet.psn, default: '0
      },
      payload_bytes: frame_bytes_t'(packet.bytes) + frame_bytes_t'(packet.lead_bytes)
    };
  endfunction

  stream_stage #(.data_t(tx_packet_t)) u_packets (
    .clk_i, .rst_i,
    .in_valid_i(starts), .in_ready_o(packet_room), .in_data_i(header_for(in_i)),
    .out_valid_o(packet_valid_o), .out_ready_i(packet_ready_i), .out_data_o(packet_o)
  );

  stream_fifo #(.data_t(tag_t), .Depth(Tags), .NeverFull(1)) u_sent (
    .clk_i, .rst_i,
    .in_valid_i(in_valid_i && in_ready_o && in_i.retires), .in_ready_o(), .in_data_i(in_i.tag),
    .out_valid_o(sent_valid_o), .out_ready_i(sent_ready_i), .out_data_o(sent_o),
    .level_o(sent_level)
  );

  logic   piece_valid, row_valid, complete, ready;
  piece_t piece;
  beat_t  row;

  assign complete = piece_valid && (!piece.is_row || row_valid);
  assign idle_o   = !in_rows_q && !new_piece_valid_q && level == '0 && sent_level == '0 &&
      !packet_valid_o && !chunk_valid_o;

  // Each row has a piece, so room for the piece is room for the row.
  stream_fifo #(.data_t(piece_t), .Depth(Depth), .NeverFull(1)) u_pieces (
    .clk_i, .rst_i,
    .in_valid_i(new_piece_valid_q), .in_ready_o(), .in_data_i(new_piece_q),
    .out_valid_o(piece_valid), .out_ready_i(complete && ready), .out_data_o(piece),
    .level_o(level)
  );

  stream_fifo #(.data_t(beat_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_rows (
    .clk_i, .rst_i,
    .in_valid_i(data_valid_i), .in_ready_o(), .in_data_i(data_i),
    .out_valid_o(row_valid), .out_ready_i(piece_valid && piece.is_row && ready), .out_data_o(row),
    .level_o()
  );

  chunk_t chunk;

  assign chunk = '{
    last: piece.last, lane: '0, count: piece.count, data: piece.is_row ? row : beat_t'(piece.lead)
  };

  stream_stage #(.data_t(logic [$bits(chunk_t):0])) u_chunks (
    .clk_i, .rst_i,
    .in_valid_i(complete), .in_ready_o(ready), .in_data_i({piece.steady, chunk}),
    .out_valid_o(chunk_valid_o), .out_ready_i(chunk_ready_i), .out_data_o({steady_o, chunk_o})
  );
endmodule
