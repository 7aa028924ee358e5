// Holds received bytes until the parsers take them, one chunk a cycle each way.
//
// Bytes in order wait in one queue. Small commands can arrive four times as fast as they are
// parsed, as when every host fills its queues at once, and here they hold up no ACK. Bytes beyond a
// gap are parked in pages. When a segment closes the gap, they leave behind it in its delivery.
// When the queue is nearly full, all but the start of a long segment takes that way too.
module tcp_store
  import bridge_pkg::*;
  import tcp_pkg::*;
#(
  parameter int OrdersAhead = 18  // That may be given after spare_o has fallen to 0.
) (
  input  logic         clk_i,
  input  logic         rst_i,

  output park_chunks_t spare_o,    // Rows that are free for parking.
  output logic         crowded_o,  // The queue is three quarters full.
  output logic         roomy_o,    // It is under half full.
  input  logic         order_valid_i,
  output logic         order_ready_o,
  input  store_order_t order_i,
  input  logic         in_valid_i,
  output logic         in_ready_o,
  input  chunk_t       in_i,

  output logic         out_valid_o,
  input  logic         out_ready_i,  // Shallow.
  output chunk_t       out_o,

  output logic         idle_o
);
  localparam int QueueChunks = 16384;
  localparam int SpillLevel = QueueChunks * 3 / 4;
  localparam int PagesPerFrame = MaxFrameBytes / BeatBytes / ParkPageChunks + 1;
  localparam int ReservedPages = OrdersAhead * PagesPerFrame;

  typedef struct packed {
    logic       used;
    park_page_t head;
    page_end_t  tail;
  } list_t;

  typedef list_t [Runs-1:0] ctx_t;

  typedef struct packed {
    logic   joins;  // The next play goes on from it.
    chunk_t chunk;
  } queued_t;

  logic         valid, done, engine_idle;
  /* verilator lint_off UNUSEDSIGNAL */
  store_order_t order;
  /* verilator lint_on UNUSEDSIGNAL */
  ctx_t         ctx, ctx_d;

  context_engine #(.ctx_t(ctx_t), .op_t(store_order_t), .Depth(Connections)) u_runs (
    .clk_i, .rst_i,
    .in_valid_i(order_valid_i), .in_ready_o(order_ready_o), .in_id_i(order_i.conn),
    .in_op_i(order_i),
    .valid_o(valid), .id_o(), .op_o(order), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(done),
    .idle_o(engine_idle)
  );

  // Parking takes a cycle to fetch the list that it adds to, and one to store it.
  logic       drops, passes, to_pages, parks, moves, turns_page, plays, queue_room, blank_valid;
  logic       parking_q, closing_q, room_q, may_spill_q, spills, spilling_q;
  logic [1:0] chunks_q;  // Of this segment so far, up to 2. A short one would waste its page.
  run_id_t    dropping_q, chosen;
  park_page_t blank;
  list_t      list_q, longer, run;
  /* verilator lint_off UNUSEDSIGNAL */
  list_t      next;
  /* verilator lint_on UNUSEDSIGNAL */
  play_t      play;

  assign drops      = order.kind == STORE_DROP;
  assign chosen     = drops ? dropping_q : order.run;
  assign run        = ctx[chosen];
  assign next       = ctx[order.next];
  assign to_pages   = parking_q || spilling_q;
  assign passes     = order.kind inside {STORE_PASS, STORE_JOIN} && !spilling_q;
  assign turns_page = !list_q.used || list_q.tail.row == '1;
  assign in_ready_o = to_pages ? blank_valid : valid && passes && queue_room;
  assign moves      = in_valid_i && in_ready_o;
  assign parks      = moves && to_pages;
  assign spills     = order.kind == STORE_PASS && may_spill_q && !in_i.last;
  assign plays      = drops ? valid && run.used : moves && in_i.last && order.kind == STORE_JOIN;
  assign done       = drops ? dropping_q == '1 : closing_q || (moves && in_i.last && !parking_q);
  assign longer = '{
    used: 1'b1,
    head: list_q.used ? list_q.head : blank,
    tail: turns_page ? '{page: blank, row: '0} : '{page: list_q.tail.page, row: list_q.tail.row + 1'b1}
  };
  assign play = spilling_q ? '{head: longer.head, tail: longer.tail, discards: 1'b0}
                           : '{head: run.head, tail: run.tail, discards: drops};

  always_comb begin
    ctx_d = ctx;
    if (plays) ctx_d[chosen].used = 1'b0;
    if (closing_q) begin
      if (order.precedes) ctx_d[order.next].used = 1'b0;
      ctx_d[order.run] =
          '{used: 1'b1, head: list_q.head, tail: order.precedes ? next.tail : list_q.tail};
    end
  end

  always_ff @(posedge clk_i) begin
    closing_q <= parking_q && moves && in_i.last;
    if (valid && drops) dropping_q <= dropping_q + 1'b1;
    if (valid && order.kind == STORE_PARK && !parking_q && !closing_q) begin
      parking_q <= 1'b1;
      list_q    <= '{used: order.follows, head: run.head, tail: run.tail};
    end
    if (moves) begin
      chunks_q    <= in_i.last ? '0 : chunks_q + 2'(!chunks_q[1]);
      may_spill_q <= crowded_o && room_q && chunks_q[1] && !in_i.last;
      spilling_q  <= spills || (spilling_q && !in_i.last);
      parking_q   <= parking_q && !in_i.last;
      list_q      <= longer;
      list_q.used <= to_pages;
    end
    if (rst_i) {chunks_q, may_spill_q, spilling_q, parking_q, closing_q, dropping_q} <= '0;
  end

  logic                       freed_valid, pages_ready, park_idle, played_valid, played_ready;
  park_page_t                 freed;
  chunk_t                     played;
  logic [$clog2(ParkPages):0] free_pages;

  id_pool #(.Count(ParkPages)) u_pages (
    .clk_i, .rst_i,
    .take_valid_o(blank_valid), .take_ready_i(parks && turns_page), .take_id_o(blank),
    .return_valid_i(freed_valid), .return_id_i(freed),
    .free_o(free_pages), .ready_o(pages_ready)
  );

  tcp_reorder_buffer u_reorder_buffer (
    .clk_i, .rst_i,
    .write_i(parks), .write_page_i(longer.tail.page), .write_row_i(longer.tail.row),
    .write_chunk_i(in_i),
    .link_i(closing_q ? order.precedes : parks && turns_page && list_q.used),
    .link_from_i(list_q.tail), .link_to_i(closing_q ? next.head : blank),
    .play_valid_i(plays || (spilling_q && moves && in_i.last)), .play_i(play),
    .freed_valid_o(freed_valid), .freed_o(freed),
    .chunk_valid_o(played_valid), .chunk_ready_i(played_ready), .chunk_o(played),
    .idle_o(park_idle)
  );

  logic                         queued_valid, playing_q;
  queued_t                      queued;
  logic [$clog2(QueueChunks):0] level;

  long_fifo #(.data_t(queued_t), .Depth(QueueChunks)) u_queue (
    .clk_i, .rst_i,
    .in_valid_i(in_valid_i && valid && passes),
    .in_ready_o(queue_room),
    .in_data_i('{joins: spills || (in_i.last && order.kind == STORE_JOIN), chunk: in_i}),
    .out_valid_o(queued_valid), .out_ready_i(out_ready_i && !playing_q), .out_data_o(queued),
    .level_o(level)
  );

  assign out_valid_o  = playing_q ? played_valid : queued_valid;
  assign played_ready = playing_q && out_ready_i;
  assign idle_o       = engine_idle && pages_ready && park_idle && level == '0;

  always_comb begin
    out_o      = playing_q ? played : queued.chunk;
    out_o.last = playing_q ? played.last : queued.chunk.last && !queued.joins;
  end

  always_ff @(posedge clk_i) begin
    room_q    <= int'(free_pages) > ReservedPages;
    spare_o   <= int'(free_pages) > ReservedPages
                 ? park_chunks_t'((int'(free_pages) - ReservedPages) * ParkPageChunks) : '0;
    crowded_o <= int'(level) >= SpillLevel;
    roomy_o   <= int'(level) < QueueChunks / 2;
    if (out_valid_o && out_ready_i) playing_q <= playing_q ? !played.last : queued.joins;
    if (rst_i) playing_q <= 1'b0;
  end
endmodule
