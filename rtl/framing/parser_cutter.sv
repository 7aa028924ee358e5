// Cuts a stream of chunks where a parser wants, as chunk_cutter does. But a piece may go on into
// the next chunk, so that a field costs no more cycles for lying across two beats. Such a piece
// wraps around from the last lane to the first.
module parser_cutter
  import bridge_pkg::*;
#(
  parameter int WantBits  = 14,
  parameter int HeadBytes = 8
) (
  input  logic                      clk_i,
  input  logic                      rst_i,

  input  logic                      in_valid_i,  // Shallow, and stays until it is taken.
  output logic                      in_ready_o,  // Depends on take_i and want_i.
  input  chunk_t                    in_data_i,   // From a register.

  input  logic [WantBits-1:0]       want_i,      // Not 0. From a register.
  output logic                      valid_o,
  input  logic                      take_i,
  output chunk_t                    piece_o,     // `last` only with the last byte of a last chunk.
  output logic                      fills_o,     // The piece has all the bytes wanted.
  output logic [WantBits-1:0]       unfilled_o,  // Otherwise, the bytes still wanted after it.

  // The piece's first bytes and those behind them, whatever is wanted.
  output logic [HeadBytes-1:0][7:0] head_o,
  output logic                      head_whole_o  // All of them are bytes of this delivery.
);
  localparam int Step = 8;  // The head is found in two steps: by so many bytes, and by one.
  localparam int WindowBytes = HeadBytes + Step - 1;

  chunk_t      chunk_q;
  lane_count_t want, reach, taken;
  logic        open_q, joined, wants_many, exhausts;

  assign joined       = open_q && in_valid_i && in_data_i.count[$bits(lane_t)];
  assign reach        = joined ? lane_count_t'(BeatBytes) : chunk_q.count;
  assign want         = lane_count_t'(want_i);
  assign wants_many   = want_i >> $bits(lane_count_t) != '0;
  assign exhausts     = wants_many || at_most(chunk_q.count, want);
  assign taken        = fills_o ? want : reach;
  assign unfilled_o   = want_i - WantBits'(reach);
  assign in_ready_o   = !valid_o || (take_i && exhausts);
  assign head_whole_o = valid_o && (joined || at_most(lane_count_t'(HeadBytes), chunk_q.count));
  assign fills_o      = !wants_many &&
      (joined ? at_most(want, lane_count_t'(BeatBytes)) : at_most(want, chunk_q.count));

  always_comb begin
    piece_o = '{last: chunk_q.last && exhausts, lane: chunk_q.lane, count: taken, data: chunk_q.data};
    if (joined) begin
      automatic lane_mask_t wrapped = lanes_below(lane_count_t'(chunk_q.lane));
      piece_o.data = keep_lanes(chunk_q.data, ~wrapped) | keep_lanes(in_data_i.data, wrapped);
    end
  end

  // A flat copy: Verilator 5.052 narrows a packed array before it shifts it.
  logic [$bits(beat_t)+8*(HeadBytes-1)-1:0] both;
  logic [WindowBytes-1:0][7:0]              window;

  assign both   = {in_data_i.data[HeadBytes-2:0], chunk_q.data};
  assign window = (8 * WindowBytes)'(both >> 8 * Step * chunk_q.lane[5:3]);
  assign head_o = window[$clog2(WindowBytes)'(chunk_q.lane[2:0])+:HeadBytes];

  // A piece of a whole beat leaves the lane and the count as they are, in the next chunk.
  logic takes_part;

  assign takes_part = take_i && want_i >> $bits(lane_t) == '0;

  always_ff @(posedge clk_i) begin
    if (in_ready_o) begin
      valid_o <= in_valid_i;
      open_q  <= in_valid_i && !in_data_i.last && lane_t'(in_data_i.lane + in_data_i.count) == '0;
      if (in_valid_i) {chunk_q.last, chunk_q.data} <= {in_data_i.last, in_data_i.data};
    end
    if (in_ready_o && !joined) begin
      {chunk_q.lane, chunk_q.count} <= {in_data_i.lane, in_data_i.count};
    end else if (takes_part) begin
      chunk_q.lane  <= chunk_q.lane + lane_t'(want);
      chunk_q.count <= chunk_q.count - want + (exhausts ? lane_count_t'(BeatBytes) : '0);
    end
    if (rst_i) {valid_o, open_q} <= '0;
  end

`ifndef SYNTHESIS
  piece_is_a_chunk: assert property (@(posedge clk_i) disable iff (rst_i)
    valid_o |-> chunk_q.count != '0 && int'(chunk_q.lane) + int'(chunk_q.count) <= BeatBytes);
`endif
endmodule
