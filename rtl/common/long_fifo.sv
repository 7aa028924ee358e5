// A stream_fifo with Bypass, for depths that need a banked_ram. A short queue in front hides the
// RAM's latency, and takes items directly while none waits in the RAM.
module long_fifo
  import bridge_pkg::*;
#(
  parameter  type data_t  = logic [7:0],
  parameter  int  Depth   = 16384,
  localparam type level_t = logic [$clog2(Depth):0]
) (
  input  logic   clk_i,
  input  logic   rst_i,

  input  logic   in_valid_i,
  output logic   in_ready_o,
  input  data_t  in_data_i,

  output logic   out_valid_o,
  input  logic   out_ready_i,
  output data_t  out_data_o,

  output level_t level_o
);
  localparam int FrontDepth = 16;

  logic [$clog2(Depth)-1:0]    write_addr_q, read_addr_q;
  logic [$clog2(FrontDepth):0] front_level;
  logic [BankedLatency:1]      reading_q;
  logic                        push, pop, stored, read, direct, empty_q, room_q, front_ready;
  data_t                       word;

  assign push   = in_valid_i && in_ready_o;
  assign pop    = out_valid_o && out_ready_i;
  assign stored = write_addr_q != read_addr_q;
  assign read   = stored && room_q;
  assign direct = empty_q && front_ready;

  always_ff @(posedge clk_i) begin
    if (push && !direct) write_addr_q <= write_addr_q + 1'b1;
    if (read) read_addr_q <= read_addr_q + 1'b1;
    reading_q <= {reading_q[BankedLatency-1:1], read};
    empty_q   <= !(push && !direct) && !stored && reading_q == '0;
    room_q    <= int'(front_level) < FrontDepth - BankedLatency - 2;
    if (rst_i) begin
      {write_addr_q, read_addr_q, reading_q} <= '0;
      empty_q                                <= 1'b1;
    end
  end

  fifo_level #(.Depth(Depth)) u_level (
    .clk_i, .rst_i, .push_i(push), .pop_i(pop), .level_o, .room_o(in_ready_o)
  );

  // The row at write_addr_q is always free, so the write need not wait for in_valid_i.
  banked_ram #(.data_t(data_t), .Depth(Depth)) u_ram (
    .clk_i,
    .write_i(!direct), .write_lanes_i(1'b1), .write_addr_i(write_addr_q), .write_data_i(in_data_i),
    .read_i(read), .read_addr_i(read_addr_q), .read_data_o(word)
  );

  stream_fifo #(.data_t(data_t), .Depth(FrontDepth), .NeverFull(1), .Bypass(1)) u_front (
    .clk_i, .rst_i,
    .in_valid_i(reading_q[BankedLatency] || (push && direct)), .in_ready_o(front_ready),
    .in_data_i(empty_q ? in_data_i : word),
    .out_valid_o, .out_ready_i, .out_data_o, .level_o(front_level)
  );
endmodule
