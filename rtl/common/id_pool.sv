// Hands out the numbers First to Count-1, each to one holder at a time, oldest freed first.
// One take and one return per cycle. A return is always accepted.
module id_pool #(
  parameter  int  Count = 1024,
  parameter  int  First = 0,
  localparam type id_t  = logic [$clog2(Count)-1:0]
) (
  input  logic                   clk_i,
  input  logic                   rst_i,

  output logic                   take_valid_o,
  input  logic                   take_ready_i,
  output id_t                    take_id_o,

  input  logic                   return_valid_i,
  input  id_t                    return_id_i,

  output logic [$clog2(Count):0] free_o,  // Climbs to Count-First in the cycles after reset.
  output logic                   ready_o  // That climb is over.
);
  id_t  fresh_q;
  logic room;

  always_ff @(posedge clk_i) begin
    if (!ready_o && !return_valid_i) begin
      fresh_q <= fresh_q + 1'b1;
      ready_o <= fresh_q == id_t'(Count - 1);
    end
    if (rst_i) begin
      fresh_q <= id_t'(First);
      ready_o <= 1'b0;
    end
  end

  stream_fifo #(.data_t(id_t), .Depth(2 ** $clog2(Count))) u_free (
    .clk_i, .rst_i,
    .in_valid_i (return_valid_i || !ready_o),
    .in_ready_o (room),
    .in_data_i  (return_valid_i ? return_id_i : fresh_q),
    .out_valid_o(take_valid_o),
    .out_ready_i(take_ready_i),
    .out_data_o (take_id_o),
    .level_o    (free_o)
  );

`ifndef SYNTHESIS
  nothing_returned_twice: assert property (@(posedge clk_i) disable iff (rst_i)
    return_valid_i |-> room && int'(free_o) < Count - First);
`endif
endmodule
