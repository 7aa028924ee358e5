// A queue between two clocks, one item a cycle each way. Items show at the output only once one
// with in_last_i has followed, and then without a gap; a packet must be shorter than Depth.
// Every output is a register. Up to 64 deep it uses LUT RAM; block RAM takes a cycle more.
module async_fifo
  import crossing_pkg::*;
#(
  parameter type data_t = logic [7:0],
  parameter int  Depth  = 64,  // A power of two. The pointers' round trip takes about 20 of them.
  parameter bit  Block  = Depth > 64,
  /* verilator lint_off UNUSEDPARAM */
  parameter      Style  = Block ? "block" : "distributed"
  /* verilator lint_on UNUSEDPARAM */
) (
  input  logic  in_clk_i,
  input  side_t in_side_i,
  input  logic  in_valid_i,
  output logic  in_ready_o,
  input  data_t in_data_i,
  input  logic  in_last_i,
  input  logic  in_abort_i,  // Forgets the unfinished packet. Only while in_ready_o is low.

  input  logic  out_clk_i,
  input  side_t out_side_i,
  output logic  out_valid_o,
  input  logic  out_ready_i,
  output data_t out_data_o
);
  typedef logic [$clog2(Depth)-1:0] addr_t;

  (* ram_style = Style *) logic [$bits(data_t)-1:0] words[Depth];

  addr_t write_q, whole_q, whole_next, whole, read_q, freed;
  logic  push, more;

  assign push = in_valid_i && in_ready_o;

  always_comb begin
    whole_next = whole_q;
    if (push && in_last_i) whole_next = write_q + 1'b1;
  end

  // in_ready_o lags by one item, and one word stays empty to tell full from empty.
  always_ff @(posedge in_clk_i) begin
    in_ready_o <= addr_t'(write_q - freed) < addr_t'(Depth - 2) && !in_side_i.hold;
    if (push) words[write_q] <= in_data_i;
    if (push) write_q <= write_q + 1'b1;
    whole_q <= whole_next;
    if (in_abort_i) write_q <= whole_q;
    if (in_side_i.clear) {write_q, whole_q} <= '0;
  end

  sync_word #(.data_t(addr_t)) u_whole (
    .in_clk_i, .in_clear_i(in_side_i.clear), .in_data_i(whole_next),
    .out_clk_i, .out_clear_i(out_side_i.clear), .out_data_o(whole), .changes_o(more)
  );

  sync_word #(.data_t(addr_t)) u_freed (
    .in_clk_i(out_clk_i), .in_clear_i(out_side_i.clear), .in_data_i(read_q),
    .out_clk_i(in_clk_i), .out_clear_i(in_side_i.clear), .out_data_o(freed), .changes_o()
  );

  data_t word_q;
  logic  stored, advance, read;

  // The pointer only ever moves on, so the news of a change is enough to read one item.
  assign stored  = read_q != whole || more;
  assign advance = !out_valid_o || out_ready_i;

  always_ff @(posedge out_clk_i) begin
    if (read) word_q <= data_t'(words[read_q]);
    if (read) read_q <= read_q + 1'b1;
    if (out_side_i.clear) read_q <= '0;
  end

  if (Block) begin : g_block
    logic word_valid_q;

    assign read = stored && (advance || !word_valid_q);

    always_ff @(posedge out_clk_i) begin
      if (advance && word_valid_q) out_data_o <= word_q;
      word_valid_q <= !out_side_i.hold && (stored || (word_valid_q && !advance));
      out_valid_o  <= !out_side_i.hold && (word_valid_q || !advance);
    end
  end else begin : g_luts
    assign read       = stored && advance;
    assign out_data_o = word_q;

    always_ff @(posedge out_clk_i) out_valid_o <= !out_side_i.hold && (stored || !advance);
  end

`ifndef SYNTHESIS
  abort_takes_no_item: assert property (@(posedge in_clk_i) !(in_abort_i && push));
`endif

  if (Depth < 4 || Depth != 2 ** $clog2(Depth)) begin : g_check
    $fatal(1, "async_fifo: Depth must be a power of two, at least 4");
  end
endmodule
