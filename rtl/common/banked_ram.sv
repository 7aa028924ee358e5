// A deep RAM in UltraRAM, without the cascades that are too slow for one cycle: each bank is one
// UltraRAM deep and has a register behind it, and so has the choice among them. Otherwise it is a
// `ram` whose data follows BankedLatency cycles after the address.
module banked_ram
  import bridge_pkg::*;
#(
  parameter  type data_t = logic [71:0],
  parameter  int  Depth  = 16384,
  parameter  int  Lanes  = 1,
  localparam type addr_t = logic [$clog2(Depth)-1:0]
) (
  input  logic             clk_i,

  input  logic             write_i,
  input  logic [Lanes-1:0] write_lanes_i,
  input  addr_t            write_addr_i,
  input  data_t            write_data_i,

  input  logic             read_i,
  input  addr_t            read_addr_i,
  output data_t            read_data_o
);
  localparam int Rows = Depth < UltraRows ? Depth : UltraRows;
  localparam int Banks = Depth / Rows;

  typedef logic [$clog2(Rows)-1:0] row_t;
  typedef logic [Banks-1:0] banks_t;
  typedef logic [(Banks > 1 ? $clog2(Banks) : 1)-1:0] bank_t;

  // Indexed by the cycles since the address. The enables come straight from registers, so the bank
  // is one-hot for them. For the multiplexer a number takes half the LUTs.
  banks_t reading_q[1:BankedLatency-1];
  bank_t  bank_q[1:BankedLatency-1];

  banks_t           writing_q;
  logic [Lanes-1:0] lanes_q;
  row_t             write_row_q, read_row_q;
  data_t            write_data_q, banked_q[Banks];

  always_ff @(posedge clk_i) begin
    writing_q <= banks_t'(write_i) << int'(write_addr_i) / Rows;
    if (write_i) begin
      {lanes_q, write_row_q} <= {write_lanes_i, row_t'(write_addr_i)};
      write_data_q           <= write_data_i;
    end
    read_row_q   <= row_t'(read_addr_i);
    reading_q[1] <= banks_t'(read_i) << int'(read_addr_i) / Rows;
    bank_q[1]    <= bank_t'(int'(read_addr_i) / Rows);
    for (int i = 2; i < BankedLatency; i++) {reading_q[i], bank_q[i]} <= {reading_q[i-1], bank_q[i-1]};
    if (reading_q[3] != '0) read_data_o <= banked_q[bank_q[3]];
  end

  for (genvar b = 0; b < Banks; b++) begin : g_bank
    data_t stored;

    ram #(.data_t(data_t), .Depth(Rows), .Lanes(Lanes), .Style("ultra")) u_ram (
      .clk_i,
      .write_i(writing_q[b] ? lanes_q : '0), .write_addr_i(write_row_q), .write_data_i(write_data_q),
      .read_i(reading_q[1][b]), .read_addr_i(read_row_q), .read_data_o(stored)
    );

    always_ff @(posedge clk_i) if (reading_q[2][b]) banked_q[b] <= stored;
  end

  if (Banks > 8) begin : g_check
    $fatal(1, "banked_ram: more than 8 banks are too far apart to share one register");
  end
endmodule
