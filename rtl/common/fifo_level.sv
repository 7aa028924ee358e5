// Counts a queue's items, and says in a register whether there is room for another.
module fifo_level #(
  parameter  int  Depth   = 16,
  localparam type level_t = logic [$clog2(Depth):0]
) (
  input  logic   clk_i,
  input  logic   rst_i,

  input  logic   push_i,
  input  logic   pop_i,
  output level_t level_o,
  output logic   room_o
);
  always_ff @(posedge clk_i) begin
    if (push_i && !pop_i) begin
      level_o <= level_o + 1'b1;
      room_o  <= level_o != level_t'(Depth - 1);
    end else if (pop_i && !push_i) begin
      // Written as a subtraction, this shares an adder, and push and pop then enter its carry chain.
      level_o <= ~(~level_o + 1'b1);
      room_o  <= 1'b1;
    end
    if (rst_i) {level_o, room_o} <= {level_t'(0), 1'b1};
  end
endmodule
