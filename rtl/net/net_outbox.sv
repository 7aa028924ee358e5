// Makes one stream of the control frames: net_responder's, and what the daemon writes.
module net_outbox
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         write_i,
  input  logic [11:0]  write_word_i,
  input  logic [31:0]  write_data_i,

  input  logic         send_i,
  input  port_t        send_port_i,
  input  frame_bytes_t send_length_i,
  output logic         send_done_o,
  output logic         bad_length_o,

  input  logic         reply_valid_i,
  output logic         reply_ready_o,
  input  literal_t     reply_i,

  output logic         out_valid_o,
  input  logic         out_ready_i,
  output literal_t     out_data_o,

  output logic         idle_o
);
  localparam int Depth = 8;

  logic                  sending_q, room_q, fetch, fetched_q, ends, bad_length;
  logic                  replying_q, replies;
  port_t                 port_q;
  frame_bytes_t          left_q;
  logic [7:0]            row_q;
  lane_count_t           count_q;
  beat_t                 row;
  logic [$clog2(Depth):0] level;
  literal_t              literal;

  assign bad_length =
      send_length_i == '0 || send_length_i > frame_bytes_t'(MaxFrameBytes + VlanTagBytes);
  assign fetch         = sending_q && room_q && !replying_q;
  assign ends          = left_q <= frame_bytes_t'(BeatBytes);
  assign reply_ready_o = (!sending_q || replying_q) && !fetched_q && room_q;
  assign replies       = reply_valid_i && reply_ready_o;
  assign idle_o        = !sending_q && !fetched_q && level == '0;

  always_ff @(posedge clk_i) begin
    room_q       <= int'(level) < Depth - 4;
    fetched_q    <= fetch;
    bad_length_o <= send_i && bad_length;
    send_done_o  <= (send_i && bad_length) || (fetch && ends);
    if (send_i) begin
      sending_q <= !bad_length;
      port_q    <= send_port_i;
      left_q    <= send_length_i;
      row_q     <= '0;
    end else if (fetch) begin
      sending_q <= !ends;
      left_q    <= left_q - frame_bytes_t'(BeatBytes);
      row_q     <= row_q + 1'b1;
      count_q   <= ends ? lane_count_t'(left_q) : lane_count_t'(BeatBytes);
    end
    if (replies) replying_q <= !reply_i.chunk.last;
    if (rst_i) {sending_q, fetched_q, replying_q} <= '0;
  end

  ram #(.data_t(beat_t), .Depth(256), .Lanes(16), .Style(ShallowStyle)) u_rows (
    .clk_i,
    .write_i     (16'(write_i) << write_word_i[3:0]),
    .write_addr_i(write_word_i[11:4]),
    .write_data_i({16{write_data_i}}),
    .read_i      (fetch),
    .read_addr_i (row_q),
    .read_data_o (row)
  );

  always_comb begin
    literal = reply_i;
    if (fetched_q) begin
      literal = '{
        port: port_q, chunk: '{last: !sending_q, lane: '0, count: count_q, data: row}, default: '0
      };
    end
  end

  stream_fifo #(.data_t(literal_t), .Depth(Depth), .NeverFull(1)) u_out (
    .clk_i, .rst_i,
    .in_valid_i(fetched_q || replies), .in_ready_o(), .in_data_i(literal),
    .out_valid_o, .out_ready_i, .out_data_o,
    .level_o(level)
  );
endmodule
