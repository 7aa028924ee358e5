// The holders return only what they hold, in any order and at any time.
module id_pool_proof #(
  parameter  int  Count = 4,
  parameter  int  First = 0,
  localparam type id_t  = logic [$clog2(Count)-1:0]
) (
  input logic clk_i,
  input logic reset_i,
  input logic take_ready_i,
  input logic return_i,
  input id_t  return_id_i
);
  logic                        rst, take_valid, returns, ready, late, ran_dry_q;
  id_t                         take_id;
  logic [$clog2(Count):0]      free, unheld;
  logic [2**$bits(id_t)-1:0]   held_q;

  assign returns = return_i && held_q[return_id_i];

  always_comb begin
    unheld = '0;
    for (int id = First; id < Count; id++) unheld += !held_q[id];
  end

  any_reset u_reset (.clk_i, .again_i(reset_i), .rst_o(rst));

  id_pool #(.Count(Count), .First(First)) u_pool (
    .clk_i, .rst_i(rst),
    .take_valid_o(take_valid), .take_ready_i, .take_id_o(take_id),
    .return_valid_i(returns), .return_id_i,
    .free_o(free), .ready_o(ready)
  );

  patience #(.Cycles(3)) u_offer (
    .clk_i, .restart_i(rst || unheld == '0 || take_valid), .count_i(1'b1), .over_o(late)
  );

  always_ff @(posedge clk_i) begin
    if (returns) held_q[return_id_i] <= 1'b0;
    if (take_valid && take_ready_i) held_q[take_id] <= 1'b1;
    if (unheld == '0) ran_dry_q <= 1'b1;
    if (rst) {held_q, ran_dry_q} <= '0;
  end

  always_comb begin
    if (!rst) begin
      in_range: assert (!take_valid || (int'(take_id) >= First && int'(take_id) < Count));
      nothing_given_twice: assert (!take_valid || !held_q[take_id]);
      nothing_lost: assert (!late && (!ready || free == unheld));
      runs_dry_and_refills: cover (ran_dry_q && int'(free) == Count - First);
      gives_and_takes_at_once: cover (returns && take_valid && take_ready_i);
    end
  end
endmodule
