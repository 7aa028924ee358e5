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

  logic asks_q, adds_q, valid, adds, engine_idle;
  row_t row_q;

  always_ff @(posedge clk_i) begin
    asks_q <= (add_i || load_i) && !rst_i;
    if (add_i || load_i) begin
      adds_q <= add_i;
      row_q  <= '{ssd: ssd_i, writes: writes_i, bucket: add_i ? bucket_of(us_i) : bucket_i};
    end
  end

  // The core's die has little block RAM to spare.
  context_engine #(
    .ctx_t(logic [31:0]), .op_t(logic), .Depth(2 ** $bits(row_t)), .Style("distributed")
  ) u_rows (
    .clk_i, .rst_i,
    .in_valid_i(asks_q), .in_ready_o(), .in_id_i(row_q), .in_op_i(adds_q),
    .valid_o(valid), .id_o(), .op_o(adds), .ctx_o(loaded_o), .ctx_i(loaded_o + 32'(adds)),
    .done_i(1'b1), .idle_o(engine_idle)
  );

  assign loaded_valid_o = valid && !adds;
  assign idle_o         = engine_idle && !asks_q;
endmodule
