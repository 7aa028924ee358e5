// Does whatever stream_fifo_proof leaves a stream_fifo free to do: it may offer an item at any
// later time. In its place, this spares a larger proof the FIFO's addresses.
module any_fifo #(
  parameter type data_t    = logic,
  parameter int  Depth     = 4,
  parameter bit  NeverFull = 1'b0,
  parameter bit  Bypass    = 1'b0
) (
  input  logic                   clk_i,
  input  logic                   rst_i,
  input  logic                   in_valid_i,
  output logic                   in_ready_o,
  input  data_t                  in_data_i,
  output logic                   out_valid_o,
  input  logic                   out_ready_i,
  output data_t                  out_data_o,
  output logic [$clog2(Depth):0] level_o
);
  (* anyseq *) logic                     offers;
  (* anyseq *) logic [$bits(data_t)-1:0] noise;

  data_t [Depth-1:0] items_q, items;
  logic  [Depth-1:0] full_q, full;  // One bit for each item held, from bit 0 up.
  logic              stalled_q;

  assign in_ready_o  = !full_q[Depth-1];
  assign out_valid_o = full_q[0] && (offers || stalled_q);
  assign out_data_o  = out_valid_o ? items_q[0] : data_t'(noise);
  assign level_o     = $countones(full_q);

  always_comb begin
    {items, full} = {items_q, full_q};
    if (in_valid_i && in_ready_o) begin
      for (int i = 0; i < Depth; i++) if (!full_q[i]) items[i] = in_data_i;
      full = full << 1 | 1'b1;
    end
    if (out_valid_o && out_ready_i) {items, full} = {items >> $bits(data_t), full >> 1};
  end

  always_ff @(posedge clk_i) begin
    items_q   <= items;
    full_q    <= rst_i ? '0 : full;
    stalled_q <= !rst_i && out_valid_o && !out_ready_i;
  end

  always_comb begin
    if (!rst_i) begin
      never_full: assert (!NeverFull || !in_valid_i || in_ready_o);
      holds_an_item_back: cover (full_q[0] && !out_valid_o);
    end
  end
endmodule
