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
  output logic       filled_o     // Three cycles later: it made the row whole.
);
  localparam int Rows = 2 ** $bits(page_row_t);
  localparam int PartRows = 2048;

  typedef logic [$clog2(PartRows)-1:0] place_t;
  typedef logic [$bits(page_t)+$bits(page_row_t)-$bits(place_t)-1:0] owner_t;

  // Whether a write completes its row is known late, so that joins `whole` with the page's next.
  typedef struct packed {
    logic [Rows-1:0] begun;
    logic [Rows-1:0] whole;
    page_row_t       last_row;
    logic            last_completed;
  } page_map_t;

  typedef struct packed {
    logic            new_page;
    logic            all_lanes;
    page_row_t       row;
    logic [Rows-1:0] probe;  // The row's bit, unless the page is new.
  } page_op_t;

  typedef struct packed {
    owner_t     owner;  // With its place in the table, this names the row.
    lane_mask_t lanes;
  } part_t;

  logic      valid, pages_idle, parts_idle;
  page_op_t  op;
  page_map_t map, map_d;
  part_t     written, part, part_d;
  owner_t    owner;
  place_t    place;

  assign {owner, place} = {page_i, row_i};

  context_engine #(.ctx_t(page_map_t), .op_t(page_op_t), .Depth(PagesPerPool)) u_pages (
    .clk_i, .rst_i,
    .in_valid_i(valid_i), .in_ready_o(), .in_id_i(page_i),
    .in_op_i('{
      new_page: new_page_i, all_lanes: mask_i == '1, row: row_i, probe: Rows'(!new_page_i) << row_i
    }),
    .valid_o(valid), .id_o(), .op_o(op), .ctx_o(map), .ctx_i(map_d), .done_i(1'b1),
    .idle_o(pages_idle)
  );

  context_engine #(.ctx_t(part_t), .op_t(part_t), .Depth(PartRows)) u_parts (
    .clk_i, .rst_i,
    .in_valid_i(valid_i), .in_ready_o(), .in_id_i(place), .in_op_i('{owner: owner, lanes: mask_i}),
    .valid_o(), .id_o(), .op_o(written), .ctx_o(part), .ctx_i(part_d), .done_i(1'b1),
    .idle_o(parts_idle)
  );

  logic begun, known, completes, was_whole;

  assign begun     = (map.begun & op.probe) != '0;
  assign was_whole = map.whole[op.row] || (map.last_completed && map.last_row == op.row);
  assign known     = part.owner == written.owner;
  assign completes = op.all_lanes || (begun && (!known || (part.lanes | written.lanes) == '1));
  assign begins_o  = valid && !begun;
  assign idle_o    = pages_idle && parts_idle;

  always_comb begin
    map_d = '{
      begun: (op.new_page ? '0 : map.begun) | Rows'(1) << op.row,
      whole: op.new_page ? '0 : map.whole | Rows'(map.last_completed) << map.last_row,
      last_row: op.row, last_completed: completes
    };

    part_d = part;
    if (!begun && !op.all_lanes) part_d = written;
    if (begun && known) part_d.lanes = part.lanes | written.lanes;
  end

  always_ff @(posedge clk_i) begin
    filled_o <= valid && completes && (op.new_page || !was_whole);
  end
endmodule
