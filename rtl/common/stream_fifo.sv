// A first-in, first-out queue of at least Depth items (a power of two), one per cycle each way.
// Every output is a register. Up to 64 deep it uses LUT RAM and an item takes two cycles to pass;
// deeper, block RAM and three. level_o counts all items held, the one on the output included.
// With Bypass, an item that has nothing to wait for takes one cycle. That costs a LUT a bit.
module stream_fifo #(
  parameter  type data_t    = logic [7:0],
  parameter  int  Depth     = 16,
  parameter       Style     = Depth <= 64 ? "distributed" : "block",
  parameter  bit  NeverFull = 1'b0,  // The user ignores in_ready_o; simulation checks that it may.
  parameter  bit  Bypass    = 1'b0,
  localparam type level_t   = logic [$clog2(Depth):0]
) (
  input  logic   clk_i,
  input  logic   rst_i,

  input  logic   in_valid_i,
  output logic   in_ready_o,
  input  data_t  in_data_i,

  output logic   out_valid_o,
  input  logic   out_ready_i,
  output data_t  out_data_o,

  output level_t level_o
);
  typedef logic [$clog2(Depth)-1:0] addr_t;

  addr_t write_addr_q, read_addr_q;
  logic  push, pop, advance, stored_q, read, skips;

  assign push    = in_valid_i && in_ready_o;
  assign pop     = out_valid_o && out_ready_i;
  assign advance = !out_valid_o || out_ready_i;

  always_ff @(posedge clk_i) begin
    if (push) write_addr_q <= write_addr_q + 1'b1;
    if (read || skips) read_addr_q <= read_addr_q + 1'b1;
    // Whether the RAM holds an item steers every bit of the output, so it is a register.
    stored_q <= (push && !skips) || (stored_q && !(read && write_addr_q == read_addr_q + 1'b1));
    if (rst_i) {write_addr_q, read_addr_q, stored_q} <= '0;
  end

  fifo_level #(.Depth(Depth)) u_level (
    .clk_i, .rst_i, .push_i(push), .pop_i(pop), .level_o, .room_o(in_ready_o)
  );

  // An item that skips the RAM is written all the same, so the write does not wait for out_ready_i.
  if (Depth <= 64 && Bypass) begin : g_open
    (* ram_style = Style *) logic [$bits(data_t)-1:0] words[Depth];

    assign read  = stored_q && advance;
    assign skips = in_valid_i && !stored_q && advance;

    always_ff @(posedge clk_i) begin
      if (push) words[write_addr_q] <= in_data_i;
      if (read || skips) out_data_o <= stored_q ? data_t'(words[read_addr_q]) : in_data_i;
      out_valid_o <= !rst_i && (stored_q || in_valid_i || !advance);
    end
  end else begin : g_ram
    data_t word;

    ram #(.data_t(data_t), .Depth(Depth), .Style(Style)) u_ram (
      .clk_i,
      .write_i     (push),
      .write_addr_i(write_addr_q),
      .write_data_i(in_data_i),
      .read_i      (read),
      .read_addr_i (read_addr_q),
      .read_data_o (word)
    );

    if (Depth <= 64) begin : g_shallow
      assign read       = stored_q && advance;
      assign skips      = 1'b0;
      assign out_data_o = word;

      always_ff @(posedge clk_i) out_valid_o <= !rst_i && (stored_q || !advance);
    end else begin : g_deep
      logic word_valid_q;

      assign read  = stored_q && (advance || !word_valid_q);
      assign skips = Bypass && in_valid_i && !stored_q && !word_valid_q && advance;

      always_ff @(posedge clk_i) begin
        if ((advance && word_valid_q) || skips) begin
          out_data_o <= word_valid_q || !Bypass ? word : in_data_i;
        end
        word_valid_q <= !rst_i && (stored_q || (word_valid_q && !advance));
        out_valid_o  <= !rst_i && (word_valid_q || !advance || skips);
      end
    end
  end

  if (NeverFull) begin : g_never_full
`ifndef SYNTHESIS
    nothing_lost: assert property (@(posedge clk_i) disable iff (rst_i) in_valid_i |-> in_ready_o);
`endif
  end

  if (Depth < 4 || Depth != 2 ** $clog2(Depth)) begin : g_check
    $fatal(1, "stream_fifo: Depth must be a power of two, at least 4");
  end
endmodule
