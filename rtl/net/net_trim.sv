// Turns each frame's beats into chunks of the bytes that a transport chose, and drops the rest.
module net_trim
  import bridge_pkg::*;
  import net_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  logic        extent_valid_i,
  output logic        extent_ready_o,
  input  extent_t     extent_i,

  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  frame_beat_t beat_i,

  output logic        chunk_valid_o,
  input  logic        chunk_ready_i,
  output chunk_t      chunk_o,

  output logic        idle_o
);
  localparam int Chunks = 16;

  typedef logic [$bits(frame_bytes_t)-$bits(lane_t)-1:0] index_t;

  index_t      index_q, first_index, last_index;
  lane_t       first_lane, last_lane, lane;
  logic        beat_valid, room, move;
  frame_beat_t beat;
  logic [5:0]  beat_level;

  logic [$clog2(Chunks):0] chunk_level;

  // Beats wait here for the transport's verdict.
  stream_fifo #(.data_t(frame_beat_t), .Depth(32)) u_beats (
    .clk_i, .rst_i,
    .in_valid_i(beat_valid_i), .in_ready_o(beat_ready_o), .in_data_i(beat_i),
    .out_valid_o(beat_valid), .out_ready_i(move), .out_data_o(beat),
    .level_o(beat_level)
  );

  assign {first_index, first_lane} = extent_i.first;
  assign {last_index, last_lane}   = extent_i.last;
  assign lane                      = index_q == first_index ? first_lane : '0;
  assign move                      = extent_valid_i && beat_valid && room;
  assign extent_ready_o            = move && beat.last;
  assign idle_o                    = beat_level == '0 && chunk_level == '0;

  always_ff @(posedge clk_i) begin
    if (move) index_q <= beat.last ? '0 : index_q + 1'b1;
    if (rst_i) index_q <= '0;
  end

  stream_fifo #(.data_t(chunk_t), .Depth(Chunks), .Bypass(1)) u_chunks (
    .clk_i, .rst_i,
    .in_valid_i(move && extent_i.any && index_q >= first_index && index_q <= last_index),
    .in_ready_o(room),
    .in_data_i('{
      last:  index_q == last_index,
      lane:  lane,
      count: lane_count_t'(lane_t'((index_q == last_index ? last_lane : '1) - lane)) + 1'b1,
      data:  beat.data
    }),
    .out_valid_o(chunk_valid_o), .out_ready_i(chunk_ready_i), .out_data_o(chunk_o),
    .level_o(chunk_level)
  );
endmodule
