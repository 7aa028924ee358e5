// The pages that hold received records until the parser has taken them, shared by all connections.
module tls_store
  import bridge_pkg::*;
  import tls_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  output free_pages_t  free_o,  // Not reserved.
  input  logic         reserves_i,
  input  page_count_t  reserved_i,
  output record_page_t blank_o,
  input  logic         takes_i,
  input  logic         links_i,
  input  record_page_t link_from_i,
  input  logic         frees_i,
  input  pages_t       freed_i,

  input  logic         write_i,
  input  record_row_t  write_row_i,
  input  lane_mask_t   write_mask_i,
  input  beat_t        write_data_i,

  input  logic         read_i,
  input  record_row_t  read_row_i,
  output beat_t        read_data_o,  // BankedLatency cycles later.
  output record_page_t next_page_o   // Of the row read last.
);
  localparam int Spare = 4;  // Never reserved, so that the pool's head is always ready.

  banked_ram #(
    .data_t(beat_t), .Depth(2 ** $bits(record_row_t)), .Lanes(BeatBytes)
  ) u_rows (
    .clk_i,
    .write_i, .write_lanes_i(write_mask_i), .write_addr_i(write_row_i), .write_data_i,
    .read_i, .read_addr_i(read_row_i), .read_data_o
  );

  // Freeing takes two cycles a page.
  logic         list_valid, returns_q, follows_q, pool_ready, blank_valid, credits;
  pages_t       list;
  page_count_t  left_q, reserved_q, credit_q;
  record_page_t page_q, next;
  free_pages_t  level;

  ram #(.data_t(record_page_t), .Depth(RecordPages)) u_reader_links (
    .clk_i, .write_i(links_i), .write_addr_i(link_from_i), .write_data_i(blank_o),
    .read_i, .read_addr_i(read_row_i.page), .read_data_o(next_page_o)
  );

  ram #(.data_t(record_page_t), .Depth(RecordPages)) u_freer_links (
    .clk_i, .write_i(links_i), .write_addr_i(link_from_i), .write_data_i(blank_o),
    .read_i(returns_q), .read_addr_i(page_q), .read_data_o(next)
  );

  stream_fifo #(.data_t(pages_t), .Depth(RecordPages), .NeverFull(1)) u_lists (
    .clk_i, .rst_i,
    .in_valid_i(frees_i), .in_ready_o(), .in_data_i(freed_i),
    .out_valid_o(list_valid), .out_ready_i(credits), .out_data_o(list), .level_o(level)
  );

  id_pool #(.Count(RecordPages)) u_pages (
    .clk_i, .rst_i,
    .take_valid_o(blank_valid), .take_ready_i(takes_i), .take_id_o(blank_o),
    .return_valid_i(returns_q), .return_id_i(page_q), .free_o(), .ready_o(pool_ready)
  );

  assign credits = returns_q && left_q == 1;
  assign idle_o  = pool_ready && level == '0 && credit_q == '0;

  always_ff @(posedge clk_i) begin
    returns_q <= list_valid && !returns_q;
    follows_q <= returns_q && !credits;
    if (list_valid && !returns_q) begin
      page_q <= follows_q ? next : list.first;
      left_q <= follows_q ? left_q - 1'b1 : list.taken;
    end
    credit_q   <= credits ? list.reserved : '0;
    reserved_q <= reserves_i ? reserved_i : '0;
    free_o     <= free_o + free_pages_t'(credit_q) - free_pages_t'(reserved_q);
    if (rst_i) begin
      {returns_q, follows_q, credit_q, reserved_q} <= '0;
      free_o <= free_pages_t'(RecordPages - Spare);
    end
  end

`ifndef SYNTHESIS
  reserved_page_is_there: assert property (@(posedge clk_i) disable iff (rst_i)
    takes_i |-> blank_valid);
  reservations_add_up: assert property (@(posedge clk_i) disable iff (rst_i)
    int'(free_o) <= RecordPages - Spare);
`endif
endmodule
