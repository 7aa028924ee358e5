// Holds items that wait for something, and shows them in turn for as long as things change: after
// each `stir`, every item once more at least. The user puts back those that must go on waiting.
module target_ring #(
  parameter type item_t = logic [7:0],
  parameter int  Depth  = 256   // Enough for all.
) (
  input  logic  clk_i,
  input  logic  rst_i,
  output logic  idle_o,

  input  logic  stir_i,
  input  logic  add_i,  // It stirs. Never in two cycles running.
  input  item_t added_i,

  output logic  turn_valid_o,
  input  logic  turn_ready_i,
  output item_t turn_o,

  input  logic  back_valid_i,
  output logic  back_ready_o,
  input  item_t back_i,
  input  logic  resting_i  // The user has no item in hand.
);
  logic                   stirred_q, valid, in_round_q, begins;
  logic [$clog2(Depth):0] level, left_q;

  assign back_ready_o = !add_i;
  assign turn_valid_o = valid && in_round_q;
  assign begins       = stirred_q && !in_round_q && resting_i;
  assign idle_o       = resting_i && !in_round_q && !add_i && !(stirred_q && level != '0);

  always_ff @(posedge clk_i) begin
    stirred_q <= stir_i || add_i || (stirred_q && !begins);
    if (begins) {in_round_q, left_q} <= {level != '0, level};
    if (turn_valid_o && turn_ready_i) begin
      left_q     <= left_q - 1'b1;
      in_round_q <= left_q != 1;
    end
    if (rst_i) {stirred_q, in_round_q} <= '0;
  end

  stream_fifo #(.data_t(item_t), .Depth(Depth), .NeverFull(1)) u_items (
    .clk_i, .rst_i,
    .in_valid_i(add_i || back_valid_i), .in_ready_o(), .in_data_i(add_i ? added_i : back_i),
    .out_valid_o(valid), .out_ready_i(turn_ready_i && in_round_q), .out_data_o(turn_o),
    .level_o(level)
  );
endmodule
