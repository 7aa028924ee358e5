// Holds each frame until its verdict is in, and passes on the arrivals and their bytes.
module roce_delivery
  import bridge_pkg::*;
  import net_pkg::*;
  import rdma_pkg::*;
  import roce_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  logic        case_valid_i,
  output logic        case_ready_o,
  input  case_t       case_i,

  output logic [1:0]  room_o,  // For four more verdicts from that judge.
  input  logic [1:0]  verdict_valid_i,
  input  verdict_t    verdict_i[2],

  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  frame_beat_t beat_i,

  output logic        arrival_valid_o,
  input  logic        arrival_ready_i,
  output arrival_t    arrival_o,
  output logic        chunk_valid_o,
  input  logic        chunk_ready_i,
  output chunk_t      chunk_o,

  output logic        idle_o
);
  localparam int Depth = 32;

  typedef logic [$clog2(Depth):0] level_t;

  logic       case_valid, decides, judge, extent_room, arrival_room, extent_valid, extent_ready;
  logic       trim_idle;
  logic [1:0] valid, loose, taken, drained;
  case_t      oldest;
  verdict_t   verdicts[2];
  extent_t    new_extent, extent;
  level_t     case_level, arrival_level;

  stream_fifo #(.data_t(case_t), .Depth(Depth)) u_cases (
    .clk_i, .rst_i,
    .in_valid_i(case_valid_i), .in_ready_o(case_ready_o), .in_data_i(case_i),
    .out_valid_o(case_valid), .out_ready_i(decides), .out_data_o(oldest),
    .level_o(case_level)
  );

  for (genvar i = 0; i < 2; i++) begin : g_judge
    level_t level;

    assign loose[i]   = valid[i] && !verdicts[i].of_frame;
    assign drained[i] = level == '0;
    assign taken[i]   = judge == 1'(i) && (loose[i] ? arrival_room : decides && oldest.judged);

    always_ff @(posedge clk_i) room_o[i] <= int'(level) < Depth - 6;

    stream_fifo #(.data_t(verdict_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_verdicts (
      .clk_i, .rst_i,
      .in_valid_i(verdict_valid_i[i]), .in_ready_o(), .in_data_i(verdict_i[i]),
      .out_valid_o(valid[i]), .out_ready_i(taken[i]), .out_data_o(verdicts[i]),
      .level_o(level)
    );
  end

  assign judge   = loose != '0 ? loose[1] : oldest.judge;
  assign decides = case_valid && loose == '0 && (!oldest.judged || valid[oldest.judge]) &&
      extent_room && arrival_room;
  assign idle_o  = case_level == '0 && drained == '1 && arrival_level == '0 && trim_idle;

  always_comb begin
    new_extent     = oldest.extent;
    new_extent.any = oldest.judged && verdicts[oldest.judge].arrives &&
        !verdicts[oldest.judge].arrival.broken;
  end

  stream_fifo #(.data_t(arrival_t), .Depth(Depth), .Bypass(1)) u_arrivals (
    .clk_i, .rst_i,
    .in_valid_i(taken != '0 && verdicts[judge].arrives), .in_ready_o(arrival_room),
    .in_data_i(verdicts[judge].arrival),
    .out_valid_o(arrival_valid_o), .out_ready_i(arrival_ready_i), .out_data_o(arrival_o),
    .level_o(arrival_level)
  );

  stream_fifo #(.data_t(extent_t), .Depth(Depth), .Bypass(1)) u_extents (
    .clk_i, .rst_i,
    .in_valid_i(decides), .in_ready_o(extent_room), .in_data_i(new_extent),
    .out_valid_o(extent_valid), .out_ready_i(extent_ready), .out_data_o(extent),
    .level_o()
  );

  net_trim u_trim (
    .clk_i, .rst_i,
    .extent_valid_i(extent_valid), .extent_ready_o(extent_ready), .extent_i(extent),
    .beat_valid_i, .beat_ready_o, .beat_i,
    .chunk_valid_o, .chunk_ready_i, .chunk_o,
    .idle_o(trim_idle)
  );
endmodule
