// Finds a tag's nth page in three cycles, once per cycle.
// A tag leads to its first page, and that page to a row of all its pages: there are half as many
// pages as tags, so this halves the RAM.
module page_table
  import bridge_pkg::*;
  import page_pkg::*;
(
  input  logic        clk_i,

  input  page_line_t  line_i,

  input  logic        valid_i,
  input  tag_t        tag_i,
  input  page_index_t index_i,
  output page_t       page_o
);
  logic [1:0]  valid_q;
  page_index_t index_q;
  page_t       first, page;

  ram #(.data_t(page_t), .Depth(Tags)) u_first (
    .clk_i,
    .write_i     (line_i.valid),
    .write_addr_i(line_i.tag),
    .write_data_i(line_i.first),
    .read_i      (valid_i),
    .read_addr_i (tag_i),
    .read_data_o (first)
  );

  ram #(.data_t(page_t), .Depth(PagesPerPool * MaxTransferPages)) u_pages (
    .clk_i,
    .write_i     (line_i.valid),
    .write_addr_i({line_i.first, line_i.index}),
    .write_data_i(line_i.page),
    .read_i      (valid_q[0]),
    .read_addr_i ({first, index_q}),
    .read_data_o (page)
  );

  always_ff @(posedge clk_i) begin
    valid_q <= {valid_q[0], valid_i};
    if (valid_i) index_q <= index_i;
    if (valid_q[1]) page_o <= page;
  end
endmodule
