// Nothing is assumed: an input may withdraw its item, and then loses its place.
module stream_arbiter_proof #(
  parameter int Inputs = 3
) (
  input logic                   clk_i,
  input logic                   reset_i,
  input logic                   follow_i,
  input logic [Inputs-1:0]      in_valid_i,
  input logic [Inputs-1:0][1:0] in_data_i,
  input logic                   out_ready_i
);
  logic              rst, out_valid;
  logic [Inputs-1:0] in_ready, taken, starved, served_q;
  logic [1:0]        in_data[Inputs], taken_data, out_data, held;

  assign taken = in_valid_i & in_ready;

  always_comb begin
    taken_data = '0;
    for (int i = 0; i < Inputs; i++) if (taken[i]) taken_data = in_data_i[i];
  end

  any_reset u_reset (.clk_i, .again_i(reset_i), .rst_o(rst));

  stream_arbiter #(.data_t(logic [1:0]), .Inputs(Inputs)) u_arbiter (
    .clk_i, .rst_i(rst),
    .in_valid_i, .in_ready_o(in_ready), .in_data_i(in_data),
    .out_valid_o(out_valid), .out_ready_i, .out_data_o(out_data)
  );

  queue_model #(.data_t(logic [1:0]), .Capacity(2), .Latency(0)) u_model (
    .clk_i, .rst_i(rst), .follow_i,
    .push_i(taken != '0), .in_data_i(taken_data),
    .out_valid_i(out_valid), .out_ready_i, .out_data_i(out_data),
    .held_o(held)
  );

  for (genvar i = 0; i < Inputs; i++) begin : g_input
    assign in_data[i] = in_data_i[i];

    patience #(.Cycles(Inputs - 1)) u_passed_over (
      .clk_i, .restart_i(rst || !in_valid_i[i] || taken[i]), .count_i(taken != '0),
      .over_o(starved[i])
    );
  end

  always_ff @(posedge clk_i) served_q <= rst || in_valid_i != '1 ? '0 : served_q | taken;

  always_comb begin
    if (!rst) begin
      one_at_a_time: assert ((taken & (taken - 1'b1)) == '0);
      takes_until_full: assert (in_valid_i == '0 || taken != '0 || held == 2'd2);
      nobody_starves: assert (starved == '0);
      serves_all_while_all_wait: cover (served_q == '1);
      fills: cover (held == 2'd2);
    end
  end
endmodule
