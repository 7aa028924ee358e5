// The target asks for one tag's pages at a time, never for more than no tag holds, and frees only
// tags that have their pages. It may ask again as soon as it has freed.
module page_allocator_proof
  import bridge_pkg::*;
  import page_pkg::*;
(
  input logic        clk_i,
  input logic        reset_i,
  input logic        ask_i,
  input tag_t        ask_tag_i,
  input page_index_t ask_last_i,
  input logic        free_i,
  input tag_t        free_tag_i
);
  logic                          rst, idle, allocated, asking_q, ran_dry_q;
  allocate_t                     allocate, asked_q;
  free_t                         free;
  page_line_t                    line;
  page_t                         first_q;
  page_count_t                   given_q, wanted;
  logic [Tags-1:0]               live_q;
  logic [PagesPerPool-1:0]       held_q;
  tag_t [PagesPerPool-1:0]       holder_q;
  logic [$clog2(PagesPerPool):0] unheld;

  always_comb begin
    unheld = '0;
    for (int page = 0; page < PagesPerPool; page++) unheld += !held_q[page];
    wanted   = page_count_t'(ask_last_i) + 1'b1;
    allocate = '{valid: 1'b0, tag: asked_q.tag, pages: asked_q.pages};
    if (ask_i && !asking_q && !live_q[ask_tag_i] && wanted <= unheld) begin
      allocate = '{valid: 1'b1, tag: ask_tag_i, pages: wanted};
    end
    free = '{valid: free_i && live_q[free_tag_i], tag: free_tag_i};
  end

  any_reset u_reset (.clk_i, .again_i(reset_i), .rst_o(rst));

  page_allocator u_allocator (
    .clk_i, .rst_i(rst), .idle_o(idle),
    .allocate_i(allocate), .allocated_o(allocated), .free_i(free), .line_o(line)
  );

  always_ff @(posedge clk_i) begin
    if (allocate.valid) {asking_q, asked_q, given_q} <= {1'b1, allocate, page_count_t'(0)};
    if (allocated) {asking_q, live_q[asked_q.tag]} <= 2'b01;
    if (free.valid) begin
      live_q[free.tag] <= 1'b0;
      for (int page = 0; page < PagesPerPool; page++) begin
        if (holder_q[page] == free.tag) held_q[page] <= 1'b0;
      end
    end
    if (line.valid) begin
      held_q[line.page]   <= 1'b1;
      holder_q[line.page] <= line.tag;
      given_q             <= given_q + 1'b1;
      first_q             <= line.first;
    end
    if (unheld == '0) ran_dry_q <= 1'b1;
    if (rst) {asking_q, live_q, held_q, ran_dry_q} <= '0;
  end

  always_comb begin
    if (!rst) begin
      nothing_given_twice: assert (!line.valid || !held_q[line.page]);
      nothing_lost: assert (!idle || (!asking_q && u_allocator.u_free.free_o == unheld));
      lines_are_in_order: assert (!line.valid || (asking_q && line.tag == asked_q.tag
          && page_count_t'(line.index) == given_q
          && line.first == (given_q == '0 ? line.page : first_q)));
      answers_with_the_last_page: assert (
          allocated == (line.valid && given_q + 1'b1 == asked_q.pages));
      runs_dry_and_gives_again: cover (ran_dry_q && allocated && asked_q.pages > 1);
      gives_and_takes_at_once: cover (line.valid && free.valid);
    end
  end
endmodule
