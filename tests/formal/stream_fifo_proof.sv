// Nothing is assumed: the sender may even withdraw its item.
module stream_fifo_proof #(
  parameter int Depth  = 4,
  parameter bit Bypass = 1'b0
) (
  input logic clk_i,
  input logic reset_i,
  input logic follow_i,
  input logic in_valid_i,
  input logic in_data_i,
  input logic out_ready_i
);
  logic                       rst, in_ready, out_valid, out_data, was_full_q;
  logic [$clog2(Depth):0]     level;
  logic [$clog2(Depth+2)-1:0] held;

  any_reset u_reset (.clk_i, .again_i(reset_i), .rst_o(rst));

  stream_fifo #(.data_t(logic), .Depth(Depth), .Bypass(Bypass)) u_fifo (
    .clk_i, .rst_i(rst),
    .in_valid_i, .in_ready_o(in_ready), .in_data_i,
    .out_valid_o(out_valid), .out_ready_i, .out_data_o(out_data),
    .level_o(level)
  );

  queue_model #(.data_t(logic), .Capacity(Depth), .Latency(2)) u_model (
    .clk_i, .rst_i(rst), .follow_i,
    .push_i(in_valid_i && in_ready), .in_data_i,
    .out_valid_i(out_valid), .out_ready_i, .out_data_i(out_data),
    .held_o(held)
  );

  always_ff @(posedge clk_i) was_full_q <= !rst && (was_full_q || !in_ready);

  always_comb begin
    if (!rst) begin
      level_is_true: assert (level == held);
      takes_until_full: assert (in_ready == (int'(held) != Depth));
      offers_only_what_it_holds: assert (!out_valid || held != '0);
      fills_and_drains: cover (was_full_q && held == '0);
      moves_both_ways: cover (in_valid_i && in_ready && out_valid && out_ready_i);
    end
  end
endmodule
