// The pages that hold bytes beyond a gap. A run is a linked list of them, and any may be only
// partly used. Runs are played, or just freed, in the order asked, one chunk a cycle; the last chunk
// of each is marked.
module tcp_reorder_buffer
  import bridge_pkg::*;
  import tcp_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,

  input  logic       write_i,
  input  park_page_t write_page_i,
  input  park_row_t  write_row_i,
  input  chunk_t     write_chunk_i,
  input  logic       link_i,
  input  page_end_t  link_from_i,
  input  park_page_t link_to_i,

  input  logic       play_valid_i,
  input  play_t      play_i,
  output logic       freed_valid_o,
  output park_page_t freed_o,

  output logic       chunk_valid_o,
  input  logic       chunk_ready_i,
  output chunk_t     chunk_o,

  output logic       idle_o
);
  localparam int Depth = 16;

  typedef struct packed {
    park_row_t  last_row;
    park_page_t next;
  } link_t;

  logic       link_q;
  page_end_t  link_from_q;
  park_page_t link_to_q;

  always_ff @(posedge clk_i) {link_q, link_from_q, link_to_q} <= {link_i, link_from_i, link_to_i};

  logic                       play_valid, playing_q, room_q, steps, ends, turns, in_tail;
  play_t                      play, play_q;
  park_row_t                  row_q;
  link_t                      link;
  chunk_t                     stored, chunk;
  logic [BankedLatency:1]     read_q, last_q;
  logic [$clog2(ParkPages):0] play_level;
  logic [$clog2(Depth):0]     level;

  // Every run has a page of its own, so there are no more runs than pages.
  stream_fifo #(.data_t(play_t), .Depth(ParkPages), .NeverFull(1)) u_plays (
    .clk_i, .rst_i,
    .in_valid_i(play_valid_i), .in_ready_o(), .in_data_i(play_i),
    .out_valid_o(play_valid), .out_ready_i(!playing_q), .out_data_o(play),
    .level_o(play_level)
  );

  assign steps   = playing_q && room_q;
  assign in_tail = play_q.head == play_q.tail.page;
  assign ends    = in_tail && row_q == play_q.tail.row;
  assign turns   = !in_tail && row_q == link.last_row;
  assign idle_o  = play_level == '0 && !playing_q && read_q == '0 && level == '0;

  banked_ram #(.data_t(chunk_t), .Depth(ParkPages * ParkPageChunks)) u_chunks (
    .clk_i,
    .write_i, .write_lanes_i(1'b1), .write_addr_i({write_page_i, write_row_i}),
    .write_data_i(write_chunk_i),
    .read_i(steps), .read_addr_i({play_q.head, row_q}), .read_data_o(stored)
  );

  // A page's link is read as the page is entered, since its first row may be its last.
  ram #(.data_t(link_t), .Depth(ParkPages)) u_links (
    .clk_i,
    .write_i(link_q), .write_addr_i(link_from_q.page),
    .write_data_i('{last_row: link_from_q.row, next: link_to_q}),
    .read_i(playing_q ? room_q && turns : play_valid),
    .read_addr_i(playing_q ? link.next : play.head), .read_data_o(link)
  );

  always_ff @(posedge clk_i) begin
    room_q        <= int'(level) < Depth - BankedLatency - 2;
    read_q        <= {read_q[BankedLatency-1:1], steps && !play_q.discards};
    last_q        <= {last_q[BankedLatency-1:1], ends};
    freed_valid_o <= steps && (ends || turns);
    if (!playing_q) begin
      playing_q <= play_valid;
      play_q    <= play;
      row_q     <= '0;
    end else if (steps) begin
      playing_q <= !ends;
      row_q     <= turns ? '0 : row_q + 1'b1;
      freed_o   <= play_q.head;
      if (turns) play_q.head <= link.next;
    end
    if (rst_i) {playing_q, read_q, freed_valid_o} <= '0;
  end

  always_comb begin
    chunk      = stored;
    chunk.last = last_q[BankedLatency];
  end

  stream_fifo #(.data_t(chunk_t), .Depth(Depth), .NeverFull(1)) u_played (
    .clk_i, .rst_i,
    .in_valid_i(read_q[BankedLatency]), .in_ready_o(), .in_data_i(chunk),
    .out_valid_o(chunk_valid_o), .out_ready_i(chunk_ready_i), .out_data_o(chunk_o),
    .level_o(level)
  );
endmodule
