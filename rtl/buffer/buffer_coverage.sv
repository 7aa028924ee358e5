// Maps what an SSD has written of each page, since it may write in any order and size, and twice.
// One write a cycle.
//
// Each row has a bit for being begun and one for being whole. The lanes of a row in between are in
// a smaller table. If another row has taken its place there, a row's next write counts as its last.
// That can miss a hole, but a row's first write also clears the rest of it, so the hole is zeros.
module buffer_coverage
  import bridge_pkg::*;
  import page_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,
  output logic       idle_o,

  input  logic       valid_i,
  input  page_t      page_i,
  input  page_row_t  row_i,
  input  lane_mask_t mask_i,
  input  logic       new_page_i,  // Forget the page's earlier writes.

  output logic       begins_o,    // Two cycles later, and late: this is the row's first write.
  output logic       filled_o     // Four cycles later: it made the row whole.
);
  localparam int Rows = 2 ** $bits(page_row_t);
  localparam int PartRows = 2048;

  typedef logic [$clog2(PartRows)-1:0] place_t;
  typedef logic [$bits(page_t)+$bits(page_row_t)-$bits(place_t)-1:0] owner_t;

  typedef logic [Rows-1:0] rows_t;

  // Whether a write completes its row is known late, so that joins `whole` with the page's next.
  typedef struct packed {
    rows_t     whole;
    page_row_t last_row;
    logic      last_completed;
  } whole_map_t;

  typedef struct packed {
    logic      new_page;
    logic      all_lanes;
    page_row_t row;
  } page_op_t;

  typedef struct packed {
    owner_t     owner;  // With its place in the table, this names the row.
    lane_mask_t lanes;
  } part_t;

  // Which rows are begun.
  logic       first_valid, valid_q, begun, begun_q;
  logic [2:0] idle;
  page_op_t   asked, op_q;
  /* verilator lint_off UNUSEDSIGNAL */
  page_op_t   first;
  /* verilator lint_on UNUSEDSIGNAL */
  rows_t      begun_map;
  page_t      page_q;
  lane_mask_t mask_q;

  assign asked = '{new_page: new_page_i, all_lanes: mask_i == '1, row: row_i};

  context_engine #(.ctx_t(rows_t), .op_t(page_op_t), .Depth(PagesPerPool)) u_begun (
    .clk_i, .rst_i,
    .in_valid_i(valid_i), .in_ready_o(), .in_id_i(page_i), .in_op_i(asked),
    .valid_o(first_valid), .id_o(), .op_o(first), .ctx_o(begun_map),
    .ctx_i((first.new_page ? '0 : begun_map) | rows_t'(1) << first.row), .done_i(1'b1),
    .idle_o(idle[0])
  );

  assign begun    = !first.new_page && begun_map[first.row];
  assign begins_o = first_valid && !begun;

  always_ff @(posedge clk_i) begin
    valid_q <= valid_i && !rst_i;
    begun_q <= begun;
    if (valid_i) {op_q, page_q, mask_q} <= {asked, page_i, mask_i};
  end

  // Which are whole. This runs a cycle behind, since `begun` is late and selects a whole part.
  logic       valid, known, completes, was_whole;
  page_op_t   op;
  whole_map_t map, map_d;
  part_t      written, part, part_d;
  owner_t     owner;
  place_t     place;

  assign {owner, place} = {page_q, op_q.row};

  context_engine #(.ctx_t(whole_map_t), .op_t(page_op_t), .Depth(PagesPerPool)) u_whole (
    .clk_i, .rst_i,
    .in_valid_i(valid_q), .in_ready_o(), .in_id_i(page_q), .in_op_i(op_q),
    .valid_o(valid), .id_o(), .op_o(op), .ctx_o(map), .ctx_i(map_d), .done_i(1'b1),
    .idle_o(idle[1])
  );

  context_engine #(.ctx_t(part_t), .op_t(part_t), .Depth(PartRows)) u_parts (
    .clk_i, .rst_i,
    .in_valid_i(valid_q), .in_ready_o(), .in_id_i(place), .in_op_i('{owner: owner, lanes: mask_q}),
    .valid_o(), .id_o(), .op_o(written), .ctx_o(part), .ctx_i(part_d), .done_i(1'b1),
    .idle_o(idle[2])
  );

  assign was_whole = map.whole[op.row] || (map.last_completed && map.last_row == op.row);
  assign known     = part.owner == written.owner;
  assign completes = op.all_lanes || (begun_q && (!known || (part.lanes | written.lanes) == '1));
  assign idle_o    = idle == '1;

  always_comb begin
    map_d = '{
      whole: op.new_page ? '0 : map.whole | rows_t'(map.last_completed) << map.last_row,
      last_row: op.row, last_completed: completes
    };

    part_d = part;
    if (!begun_q && !op.all_lanes) part_d = written;
    if (begun_q && known) part_d.lanes = part.lanes | written.lanes;
  end

  always_ff @(posedge clk_i) begin
    filled_o <= valid && completes && (op.new_page || !was_whole);
  end
endmodule
