// How many of each SSD's reads and writes took how long. meter_regs.rdl gives the buckets' bounds.
module meter_histogram
  import bridge_pkg::*;
  import meter_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  logic        add_i,
  input  logic        load_i,    // Not with add_i.
  input  ssd_t        ssd_i,
  input  logic        writes_i,
  input  stamp_us_t   us_i,      // With add_i.
  input  bucket_t     bucket_i,  // With load_i.

  output logic        loaded_valid_o,
  output logic [31:0] loaded_o,
  output logic        idle_o
);
  localparam int FirstOctave = 3, Octaves = 2 ** $bits(bucket_t) / 2 - 1;

  typedef struct packed {
    ssd_t    ssd;
    logic    writes;
    bucket_t bucket;
  } row_t;

  function automatic bucket_t bucket_of(stamp_us_t us);
    bucket_t bucket = '0;
    for (int i = 0; i < Octaves; i++) begin
      if (us[FirstOctave+i]) bucket = bucket_t'(us[FirstOctave+i-1] ? 2 * i + 2 : 2 * i + 1);
    end
    return us >> (FirstOctave + Octaves) != '0 ? '1 : bucket;
  endfunction

  logic       cleared;
  logic [2:1] adds_q, loads_q;
  row_t       row_q[2:1];

  always_ff @(posedge clk_i) begin
    adds_q  <= rst_i ? '0 : {adds_q[1], add_i};
    loads_q <= rst_i ? '0 : {loads_q[1], load_i};
    if (add_i || load_i) begin
      row_q[1] <= '{ssd: ssd_i, writes: writes_i, bucket: add_i ? bucket_of(us_i) : bucket_i};
    end
    if (adds_q[1]) row_q[2] <= row_q[1];
  end

  // The core's die has little block RAM to spare.
  state_ram #(.data_t(logic [31:0]), .Depth(2 ** $bits(row_t)), .Style("distributed")) u_rows (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(adds_q[2]), .write_addr_i(row_q[2]), .write_data_i(loaded_o + 1'b1),
    .read_i(adds_q[1] || loads_q[1]), .read_addr_i(row_q[1]), .read_data_o(loaded_o)
  );

  assign loaded_valid_o = loads_q[2];
  assign idle_o         = cleared && adds_q == '0 && loads_q == '0;
endmodule
