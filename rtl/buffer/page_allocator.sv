// Keeps a pool's free pages. It gives and takes back one page per cycle, both at once.
module page_allocator
  import bridge_pkg::*;
  import page_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,
  output logic       idle_o,

  input  allocate_t  allocate_i,
  output logic       allocated_o,  // A lookup that starts after this cycle finds the pages.
  input  free_t      free_i,

  output page_line_t line_o
);
  typedef struct packed {
    page_t       first;
    page_count_t pages;
  } chain_t;

  logic        filled, page_valid, taking_q, take, last;
  page_t       page, previous_q;
  page_count_t taken_q;

  logic        freed_q, chain_valid, walking_q, at_first_q;
  chain_t      freed, chain;
  page_t       first_q, link, returned;
  page_count_t left_q;

  logic [$clog2(PagesPerPool):0] chains;

  assign take     = page_valid && (allocate_i.valid || taking_q);
  assign last     = taken_q + 1'b1 == allocate_i.pages;
  assign returned = at_first_q ? first_q : link;
  assign idle_o   = filled && !allocate_i.valid && !taking_q && !line_o.valid
                    && !free_i.valid && !freed_q && chains == '0 && !walking_q;

  always_ff @(posedge clk_i) begin
    taking_q     <= (allocate_i.valid || taking_q) && !(take && last);
    allocated_o  <= take && last;
    line_o.valid <= take;
    if (take) begin
      taken_q      <= last ? '0 : taken_q + 1'b1;
      previous_q   <= line_o.page;
      line_o.tag   <= allocate_i.tag;
      line_o.index <= page_index_t'(taken_q);
      line_o.page  <= page;
      if (taken_q == '0) line_o.first <= page;
    end

    freed_q    <= free_i.valid;
    at_first_q <= !walking_q;
    if (walking_q) begin
      left_q    <= left_q - 1'b1;
      walking_q <= left_q != page_count_t'(1);
    end else if (chain_valid) begin
      first_q   <= chain.first;
      left_q    <= chain.pages;
      walking_q <= 1'b1;
    end

    if (rst_i) begin
      taking_q     <= 1'b0;
      taken_q      <= '0;
      allocated_o  <= 1'b0;
      line_o.valid <= 1'b0;
      freed_q      <= 1'b0;
      walking_q    <= 1'b0;
    end
  end

  id_pool #(.Count(PagesPerPool)) u_free (
    .clk_i, .rst_i,
    .take_valid_o  (page_valid),
    .take_ready_i  (take),
    .take_id_o     (page),
    .return_valid_i(walking_q),
    .return_id_i   (returned),
    .free_o        (),
    .ready_o       (filled)
  );

  // Looked up as soon as the tag is freed, so that the tag can be reused before the walk.
  ram #(.data_t(chain_t), .Depth(Tags)) u_chain_of_tag (
    .clk_i,
    .write_i     (allocated_o),
    .write_addr_i(line_o.tag),
    .write_data_i(chain_t'{first: line_o.first, pages: page_count_t'(line_o.index) + 1'b1}),
    .read_i      (free_i.valid),
    .read_addr_i (free_i.tag),
    .read_data_o (freed)
  );

  // Never full: every chain has a page.
  stream_fifo #(.data_t(chain_t), .Depth(PagesPerPool), .NeverFull(1)) u_freed (
    .clk_i, .rst_i,
    .in_valid_i (freed_q),
    .in_ready_o (),
    .in_data_i  (freed),
    .out_valid_o(chain_valid),
    .out_ready_i(!walking_q),
    .out_data_o (chain),
    .level_o    (chains)
  );

  ram #(.data_t(page_t), .Depth(PagesPerPool)) u_links (
    .clk_i,
    .write_i     (line_o.valid && line_o.index != '0),
    .write_addr_i(previous_q),
    .write_data_i(line_o.page),
    .read_i      (walking_q),
    .read_addr_i (returned),
    .read_data_o (link)
  );

`ifndef SYNTHESIS
  one_allocation_at_a_time: assert property (@(posedge clk_i) disable iff (rst_i)
    allocate_i.valid |-> !taking_q && allocate_i.pages != '0);
  no_chain_is_empty: assert property (@(posedge clk_i) disable iff (rst_i)
    freed_q |-> freed.pages != '0);
`endif
endmodule
