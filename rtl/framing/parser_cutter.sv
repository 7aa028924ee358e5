// Cuts a stream of chunks where a parser wants, as chunk_cutter does. But a piece may go on into
// the next chunk, so that a field costs no more cycles for lying across two beats. Such a piece
// wraps around from the last lane to the first. Two cycles of latency.
module parser_cutter
  import bridge_pkg::*;
#(
  parameter int WantBits  = 14,
  parameter int HeadBytes = 8
) (
  input  logic                      clk_i,
  input  logic                      rst_i,

  input  logic                      in_valid_i,
  output logic                      in_ready_o,  // Depends on take_i and want_i.
  input  chunk_t                    in_data_i,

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
  // The next chunk waits here, so that `joined_q` can be a register.
  chunk_t      chunk_q, next_q;
  lane_count_t want, reach;
  logic        next_valid_q, open_q, opens, joined_q, wants_many, fits_beat, exhausts, advance;

  assign opens        = next_valid_q && !next_q.last && lane_t'(next_q.lane + next_q.count) == '0;
  assign reach        = joined_q ? lane_count_t'(BeatBytes) : chunk_q.count;
  assign want         = lane_count_t'(want_i);
  assign wants_many   = want_i >> $bits(lane_count_t) != '0;
  assign fits_beat    = at_most(want, lane_count_t'(BeatBytes));
  assign exhausts     = wants_many || at_most(chunk_q.count, want);
  assign fills_o      = !wants_many && (joined_q ? fits_beat : at_most(want, chunk_q.count));
  assign unfilled_o   = want_i - WantBits'(reach);
  assign advance      = !valid_o || (take_i && exhausts);
  assign in_ready_o   = advance || !next_valid_q;
  assign head_whole_o = valid_o && (joined_q || at_most(lane_count_t'(HeadBytes), chunk_q.count));

  always_comb begin
    piece_o       = chunk_q;
    piece_o.last  = chunk_q.last && exhausts;
    piece_o.count = fills_o ? want : reach;
    if (joined_q) begin
      automatic lane_mask_t wrapped = lanes_below(lane_count_t'(chunk_q.lane));
      piece_o.data = keep_lanes(chunk_q.data, ~wrapped) | keep_lanes(next_q.data, wrapped);
    end
  end

  // Three choices among four, a LUT each.
  logic [BeatBytes+HeadBytes-2:0][7:0] both;
  logic [HeadBytes+14:0][7:0]          by_sixteen;
  logic [HeadBytes+2:0][7:0]           by_four;

  assign both = {next_q.data[HeadBytes-2:0], chunk_q.data};

  always_comb begin
    {by_sixteen, by_four, head_o} = '0;
    for (int i = 0; i < 4; i++) if (chunk_q.lane[5:4] == 2'(i)) by_sixteen = both[16*i+:HeadBytes+15];
    for (int i = 0; i < 4; i++) if (chunk_q.lane[3:2] == 2'(i)) by_four = by_sixteen[4*i+:HeadBytes+3];
    for (int i = 0; i < 4; i++) if (chunk_q.lane[1:0] == 2'(i)) head_o = by_four[i+:HeadBytes];
  end

  always_ff @(posedge clk_i) begin
    if (in_ready_o) begin
      next_valid_q <= in_valid_i;
      joined_q     <= (advance ? opens : open_q) && in_valid_i && in_data_i.count[$bits(lane_t)];
      if (in_valid_i) next_q <= in_data_i;
    end
    if (advance) begin
      {valid_o, open_q} <= {next_valid_q, opens};
      if (next_valid_q) {chunk_q.last, chunk_q.data} <= {next_q.last, next_q.data};
    end
    // A piece of a whole beat leaves the lane and the count as they are, in the next chunk.
    if (advance && !joined_q) begin
      {chunk_q.lane, chunk_q.count} <= {next_q.lane, next_q.count};
    end else if (take_i && want_i >> $bits(lane_t) == '0) begin
      chunk_q.lane  <= chunk_q.lane + lane_t'(want);
      chunk_q.count <= chunk_q.count - want + (exhausts ? lane_count_t'(BeatBytes) : '0);
    end
    if (rst_i) {valid_o, next_valid_q, open_q, joined_q} <= '0;
  end

`ifndef SYNTHESIS
  piece_is_a_chunk: assert property (@(posedge clk_i) disable iff (rst_i)
    valid_o |-> chunk_q.count != '0 && int'(chunk_q.lane) + int'(chunk_q.count) <= BeatBytes);
`endif
endmodule
