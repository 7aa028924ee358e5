// A pool's payload, in URAMs, with a register on every port. Read data follows Latency cycles after
// the address. Synthesis moves the spare stages into the cascade, which is too long for one cycle.
module buffer_rows
  import bridge_pkg::*;
#(
  parameter  int  Depth   = 4096,
  parameter  int  Latency = 3,
  localparam type addr_t  = logic [$clog2(Depth)-1:0]
) (
  input  logic       clk_i,

  input  lane_mask_t write_i,
  input  addr_t      write_addr_i,
  input  beat_t      write_data_i,

  input  logic       read_i,
  input  addr_t      read_addr_i,
  output beat_t      read_data_o
);
  // Indexed by the cycles since the address.
  logic [Latency-1:1] reading_q;
  beat_t              data_q[3:Latency];

  lane_mask_t write_q;
  addr_t      write_addr_q, read_addr_q;
  beat_t      write_data_q, stored;

  always_ff @(posedge clk_i) begin
    write_q      <= write_i;
    write_addr_q <= write_addr_i;
    write_data_q <= write_data_i;
    reading_q    <= {reading_q[Latency-2:1], read_i};
    read_addr_q  <= read_addr_i;
    for (int i = Latency; i > 3; i--) if (reading_q[i-1]) data_q[i] <= data_q[i-1];
    if (reading_q[2]) data_q[3] <= stored;
  end

  ram #(.data_t(beat_t), .Depth(Depth), .Lanes(BeatBytes), .Style("ultra")) u_ram (
    .clk_i,
    .write_i(write_q), .write_addr_i(write_addr_q), .write_data_i(write_data_q),
    .read_i(reading_q[1]), .read_addr_i(read_addr_q), .read_data_o(stored)
  );

  assign read_data_o = data_q[Latency];
endmodule
