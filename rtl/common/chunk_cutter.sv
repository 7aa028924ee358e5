// Cuts a stream of chunks where its user wants. The user says how many bytes it still needs, and
// is shown as many of them as the current chunk has. One piece per cycle, one cycle of latency.
module chunk_cutter
  import bridge_pkg::*;
#(
  parameter int WantBits = 14
) (
  input  logic                clk_i,
  input  logic                rst_i,

  input  logic                in_valid_i,
  output logic                in_ready_o,  // Depends on take_i and want_i.
  input  chunk_t              in_data_i,

  input  logic [WantBits-1:0] want_i,      // Not 0. From a register.
  output logic                valid_o,
  input  logic                take_i,
  output chunk_t              piece_o,     // `last` only with the last byte of a last chunk.
  output logic                fills_o,     // The piece has all the bytes wanted.
  output logic [WantBits-1:0] unfilled_o   // Otherwise, the bytes still wanted after it.
);
  chunk_t      chunk_q;
  lane_count_t want;
  logic        wants_many, exhausts;

  assign want       = lane_count_t'(want_i);
  assign wants_many = want_i >> $bits(lane_count_t) != '0;
  assign fills_o    = !wants_many && at_most(want, chunk_q.count);
  assign exhausts   = wants_many || at_most(chunk_q.count, want);
  assign unfilled_o = want_i - WantBits'(chunk_q.count);
  assign in_ready_o = !valid_o || (take_i && exhausts);
  assign piece_o = '{
    last:  chunk_q.last && exhausts,
    lane:  chunk_q.lane,
    count: exhausts ? chunk_q.count : want,
    data:  chunk_q.data
  };

  always_ff @(posedge clk_i) begin
    if (in_ready_o) begin
      valid_o <= in_valid_i;
      if (in_valid_i) chunk_q <= in_data_i;
    end else if (take_i) begin
      chunk_q.lane  <= chunk_q.lane + lane_t'(want);
      chunk_q.count <= chunk_q.count - want;
    end
    if (rst_i) valid_o <= 1'b0;
  end
endmodule
