// Builds one root port's completions from their plans and rows. Each waits for all its rows, so it
// leaves without a gap and with a known status. One of 256 aligned bytes takes nine cycles.
module pcie_completer
  import bridge_pkg::*;
  import tlp_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_i,
  output logic               idle_o,

  input  logic               plan_valid_i,
  output logic               plan_ready_o,
  input  completion_header_t plan_i,
  input  logic               plan_last_i,

  output logic               room_o,      // For one more row.
  input  logic               reserve_i,   // It has been asked for.
  input  logic               row_valid_i,
  input  logic               row_last_i,  // Of its completion.
  input  logic               row_refused_i,
  input  beat_t              row_i,

  output logic               beat_valid_o,
  input  logic               beat_ready_i,
  output completion_beat_t   beat_o
);
  localparam int Rows = 32;
  localparam int Plans = 16;

  typedef struct packed {
    logic               last;
    completion_header_t header;
  } plan_t;

  plan_t                  plan;
  payload_t [1:0]         row;
  logic                   finish, pop_row, whole, refused, any_refused_q;
  logic [$clog2(Rows):0]  reserved_q;
  logic [$clog2(Plans):0] plans;

  stream_fifo #(.data_t(plan_t), .Depth(Plans)) u_plans (
    .clk_i, .rst_i,
    .in_valid_i(plan_valid_i), .in_ready_o(plan_ready_o), .in_data_i({plan_last_i, plan_i}),
    .out_valid_o(), .out_ready_i(finish), .out_data_o(plan),
    .level_o(plans)
  );

  stream_fifo #(.data_t(beat_t), .Depth(Rows), .NeverFull(1)) u_rows (
    .clk_i, .rst_i,
    .in_valid_i(row_valid_i), .in_ready_o(), .in_data_i(row_i),
    .out_valid_o(), .out_ready_i(pop_row), .out_data_o(row),
    .level_o()
  );

  stream_fifo #(.data_t(logic), .Depth(Rows), .NeverFull(1), .Bypass(1)) u_verdicts (
    .clk_i, .rst_i,
    .in_valid_i(row_valid_i && row_last_i), .in_ready_o(),
    .in_data_i(any_refused_q || row_refused_i),
    .out_valid_o(whole), .out_ready_i(finish), .out_data_o(refused),
    .level_o()
  );

  assign room_o = !reserved_q[$clog2(Rows)];

  always_ff @(posedge clk_i) begin
    if (reserve_i != pop_row) reserved_q <= reserve_i ? reserved_q + 1'b1 : reserved_q - 1'b1;
    if (row_valid_i) any_refused_q <= !row_last_i && (any_refused_q || row_refused_i);
    if (rst_i) begin
      reserved_q    <= '0;
      any_refused_q <= 1'b0;
    end
  end

  // Each step takes half a row, if any is left. Unless the payload starts with a half, a beat
  // straddles two halves, and the first step yields nothing.
  logic       busy_q, priming_q, upper_q, aborted_q, room, step, last_beat;
  logic [2:0] skip, skip_q;
  logic [3:0] halves_q, beats_q;
  payload_t   half, previous_q, shifted;

  assign skip      = plan.header.lower_address[4:2];
  assign half      = row[upper_q];
  assign step      = busy_q && room;
  assign last_beat = !priming_q && beats_q == 4'd1;
  assign finish    = step && last_beat;
  assign pop_row   = step && halves_q != '0 && (upper_q || halves_q == 4'd1);
  assign idle_o    = plans == '0 && !beat_valid_o;

  always_comb begin
    shifted = half;
    if (skip_q != '0) shifted = payload_t'({half, previous_q} >> 32 * skip_q);
  end

  always_ff @(posedge clk_i) begin
    if (!busy_q && whole) begin
      busy_q    <= 1'b1;
      priming_q <= skip != '0;
      skip_q    <= skip;
      upper_q   <= plan.header.lower_address[5];
      halves_q  <= 4'((plan.header.length + 7'(skip) + 7'(BeatDwords - 1)) >> 3);
      beats_q   <= 4'((plan.header.length + 7'(BeatDwords - 1)) >> 3);
    end else if (step) begin
      busy_q     <= !last_beat;
      priming_q  <= 1'b0;
      upper_q    <= !upper_q;
      previous_q <= half;
      if (halves_q != '0) halves_q <= halves_q - 1'b1;
      if (!priming_q) beats_q <= beats_q - 1'b1;
      // Unsupported Request ends a request, whatever remained of it.
      if (last_beat) aborted_q <= !plan.last && (aborted_q || refused);
    end
    if (rst_i) begin
      busy_q    <= 1'b0;
      skip_q    <= '0;
      aborted_q <= 1'b0;
    end
  end

  stream_stage #(.data_t(completion_beat_t)) u_out (
    .clk_i, .rst_i,
    .in_valid_i (busy_q && !priming_q && !aborted_q && (!refused || last_beat)),
    .in_ready_o (room),
    .in_data_i  ({plan.header, refused, last_beat, shifted}),
    .out_valid_o(beat_valid_o),
    .out_ready_i(beat_ready_i),
    .out_data_o (beat_o)
  );

`ifndef SYNTHESIS
  row_was_reserved: assert property (@(posedge clk_i) disable iff (rst_i)
    row_valid_i |-> reserved_q != '0);
  rows_have_a_plan: assert property (@(posedge clk_i) disable iff (rst_i)
    whole |-> plans != '0);
`endif
endmodule
