// What every queue promises. It follows one item that the solver picks, which stands for all.
module queue_model #(
  parameter  type data_t   = logic [1:0],
  parameter  int  Capacity = 4,  // It never holds more.
  parameter  int  Latency  = 3,  // The most cycles for which it holds items and offers none; -1: any.
  localparam type count_t  = logic [$clog2(Capacity+2)-1:0]
) (
  input  logic   clk_i,
  input  logic   rst_i,
  input  logic   follow_i,  // Picks the item that is being pushed.

  input  logic   push_i,
  input  data_t  in_data_i,

  input  logic   out_valid_i,
  input  logic   out_ready_i,
  input  data_t  out_data_i,

  output count_t held_o
);
  count_t ahead_q, ahead;
  data_t  followed_q, followed, offered_q;
  logic   following_q, following, pop, stalled_q;

  assign pop       = out_valid_i && out_ready_i;
  assign following = following_q || (push_i && follow_i);
  assign ahead     = following_q ? ahead_q : held_o;
  assign followed  = following_q ? followed_q : in_data_i;

  always_ff @(posedge clk_i) begin
    held_o      <= held_o + count_t'(push_i) - count_t'(pop);
    following_q <= following && !(pop && ahead == '0);
    ahead_q     <= ahead - count_t'(pop);
    followed_q  <= followed;
    stalled_q   <= out_valid_i && !out_ready_i;
    offered_q   <= out_data_i;
    if (rst_i) {held_o, following_q, stalled_q} <= '0;
  end

  logic late;

  if (Latency >= 0) begin : g_bound
    patience #(.Cycles(Latency)) u_offer (
      .clk_i, .restart_i(rst_i || held_o == '0 || out_valid_i), .count_i(1'b1), .over_o(late)
    );
  end else begin : g_no_bound
    assign late = 1'b0;
  end

  always_comb begin
    if (!rst_i) begin
      nothing_invented: assert (!out_valid_i || held_o != '0 || push_i);
      order_kept: assert (!(out_valid_i && following && ahead == '0) || out_data_i == followed);
      nothing_lost: assert (!late && held_o <= count_t'(Capacity));
      offer_held: assert (!stalled_q || (out_valid_i && out_data_i == offered_q));
    end
  end
endmodule
