// Keeps frames for the daemon, which reads the oldest through a window. Never stalls its input:
// a frame that might not fit is dropped. Chatter gets only a part of the room, so that a flood of
// it keeps no connection from opening.
module net_inbox
  import bridge_pkg::*;
  import net_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         in_valid_i,
  input  logic         in_first_i,
  input  frame_t       in_frame_i,
  input  frame_beat_t  in_beat_i,
  output logic         dropped_o,
  output logic         chatter_dropped_o,

  output logic         head_valid_o,
  output frame_t       head_o,
  input  logic         pop_i,

  input  logic         read_i,
  input  logic [11:0]  read_word_i,  // Within the oldest frame.
  output logic         read_done_o,
  output logic [31:0]  read_data_o,

  output logic         idle_o
);
  localparam int Rows = 1024;
  localparam int Frames = 512;
  localparam int ChatterRows = 256, ChatterFrames = 64;

  typedef logic [$clog2(Rows)-1:0] row_t;

  row_t                   head_row_q, tail_row_q, used_rows_q, read_row_q;
  logic                   room_q, chatter_room_q, is_chatter, fits, keeping_q, keep;
  logic [$clog2(Frames):0] frames;
  logic [2:0]             reading_q;
  logic [3:0]             word_q;
  logic [15:0][31:0]      row;

  assign is_chatter  = in_frame_i.route != ROUTE_DAEMON;
  assign fits        = is_chatter ? chatter_room_q : room_q;
  assign keep        = in_valid_i && (in_first_i ? fits : keeping_q);
  assign read_done_o = reading_q[2];
  assign idle_o      = head_valid_o || frames == '0;

  always_ff @(posedge clk_i) begin
    used_rows_q <= tail_row_q - head_row_q;
    room_q      <= used_rows_q < row_t'(Rows - MaxFrameBeats - 4) && int'(frames) < Frames - 2;
    dropped_o   <= in_valid_i && in_first_i && !is_chatter && !room_q;

    chatter_room_q    <= int'(used_rows_q) < ChatterRows && int'(frames) < ChatterFrames;
    chatter_dropped_o <= in_valid_i && in_first_i && is_chatter && !chatter_room_q;

    if (in_valid_i) keeping_q <= keep;
    if (keep) tail_row_q <= tail_row_q + 1'b1;
    if (pop_i && head_valid_o) head_row_q <= head_row_q + row_t'(beats_for(head_o.length));

    reading_q <= {reading_q[1:0], read_i};
    if (read_i) begin
      read_row_q <= head_row_q + row_t'(read_word_i[11:4]);
      word_q     <= read_word_i[3:0];
    end
    if (reading_q[1]) read_data_o <= row[word_q];

    if (rst_i) begin
      head_row_q <= '0;
      tail_row_q <= '0;
      reading_q  <= '0;
    end
  end

  ram #(.data_t(beat_t), .Depth(Rows), .Style(ShallowStyle)) u_rows (
    .clk_i,
    .write_i(keep), .write_addr_i(tail_row_q), .write_data_i(in_beat_i.data),
    .read_i(reading_q[0]), .read_addr_i(read_row_q), .read_data_o(row)
  );

  stream_fifo #(.data_t(frame_t), .Depth(Frames), .NeverFull(1)) u_frames (
    .clk_i, .rst_i,
    .in_valid_i(keep && in_beat_i.last), .in_ready_o(), .in_data_i(in_frame_i),
    .out_valid_o(head_valid_o), .out_ready_i(pop_i), .out_data_o(head_o),
    .level_o(frames)
  );
endmodule
