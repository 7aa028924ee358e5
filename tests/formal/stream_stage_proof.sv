// Nothing is assumed: the sender may even withdraw its item.
module stream_stage_proof #(
  parameter bit LateValid = 1'b0,
  parameter bit Slots     = 1'b0
) (
  input logic       clk_i,
  input logic       reset_i,
  input logic       follow_i,
  input logic       in_valid_i,
  input logic [1:0] in_data_i,
  input logic       out_ready_i
);
  logic       rst, in_ready, out_valid, was_full_q;
  logic [1:0] out_data, held;

  any_reset u_reset (.clk_i, .again_i(reset_i), .rst_o(rst));

  if (Slots) begin : g_slots
    stream_slots #(.data_t(logic [1:0])) u_stage (
      .clk_i, .rst_i(rst),
      .in_valid_i, .in_ready_o(in_ready), .in_data_i,
      .out_valid_o(out_valid), .out_ready_i, .out_data_o(out_data)
    );
  end else begin : g_stage
    stream_stage #(.data_t(logic [1:0]), .LateValid(LateValid)) u_stage (
      .clk_i, .rst_i(rst),
      .in_valid_i, .in_ready_o(in_ready), .in_data_i,
      .out_valid_o(out_valid), .out_ready_i, .out_data_o(out_data)
    );
  end

  queue_model #(.data_t(logic [1:0]), .Capacity(2), .Latency(0)) u_model (
    .clk_i, .rst_i(rst), .follow_i,
    .push_i(in_valid_i && in_ready), .in_data_i,
    .out_valid_i(out_valid), .out_ready_i, .out_data_i(out_data),
    .held_o(held)
  );

  always_ff @(posedge clk_i) was_full_q <= !rst && (was_full_q || !in_ready);

  always_comb begin
    if (!rst) begin
      takes_until_full: assert (in_ready || held == 2'd2);
      fills_and_drains: cover (was_full_q && held == '0);
      moves_both_ways: cover (in_valid_i && in_ready && out_valid && out_ready_i);
    end
  end
endmodule
