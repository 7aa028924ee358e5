// Packs runs of chunks into beats without holes. A run starts in the lane given with its first
// chunk and ends with a chunk marked last. Lanes outside the mask are zero.
//
// Three cycles of latency, and the output cannot be stalled. It takes a chunk every cycle, but
// pauses for one when a run's last chunk spills into a further beat.
module byte_packer
  import bridge_pkg::*;
#(
  parameter type meta_t = logic
) (
  input  logic       clk_i,
  input  logic       rst_i,

  input  logic       in_valid_i,
  output logic       in_ready_o,
  input  chunk_t     in_chunk_i,
  input  lane_t      in_start_i,
  input  meta_t      in_meta_i,

  output logic       out_valid_o,
  output logic       out_first_o,
  output logic       out_last_o,
  output lane_mask_t out_mask_o,
  output beat_t      out_data_o,
  output meta_t      out_meta_o,  // Of the latest chunk in the beat.

  output logic       idle_o
);
  function automatic beat_t rotate_up(beat_t data, lane_t lanes);
    beat_t by_one, by_four;
    by_one  = beat_t'({data, data} << 8 * lanes[1:0] >> $bits(beat_t));
    by_four = beat_t'({by_one, by_one} << 32 * lanes[3:2] >> $bits(beat_t));
    return beat_t'({by_four, by_four} << 128 * lanes[5:4] >> $bits(beat_t));
  endfunction

  // Stage 1: where the chunk goes.
  logic        accept, in_run_q, placed_q, placed_last_q, spills;
  lane_t       from, from_q, shift_q;
  lane_count_t to_q;
  beat_t       placed_data_q;
  meta_t       placed_meta_q;

  assign spills     = to_q[$bits(lane_t)] && lane_t'(to_q) != '0;
  assign in_ready_o = !(placed_q && placed_last_q && spills);
  assign accept     = in_valid_i && in_ready_o;
  assign from       = in_run_q ? lane_t'(to_q) : in_start_i;

  always_ff @(posedge clk_i) begin
    placed_q <= accept;
    if (accept) begin
      in_run_q      <= !in_chunk_i.last;
      placed_last_q <= in_chunk_i.last;
      from_q        <= from;
      to_q          <= lane_count_t'(from) + in_chunk_i.count;
      shift_q       <= from - in_chunk_i.lane;
      placed_data_q <= in_chunk_i.data;
      placed_meta_q <= in_meta_i;
    end
    if (rst_i) begin
      placed_q <= 1'b0;
      in_run_q <= 1'b0;
    end
  end

  // Stage 2: its bytes in their lanes, for this beat and the next.
  logic       turned_q, turned_last_q, fills_q, spills_q;
  lane_mask_t this_beat_q, next_beat_q;
  beat_t      turned_data_q;
  meta_t      turned_meta_q;

  always_ff @(posedge clk_i) begin
    turned_q <= placed_q && !rst_i;
    if (placed_q) begin
      turned_last_q <= placed_last_q;
      fills_q       <= to_q[$bits(lane_t)];
      spills_q      <= spills;
      this_beat_q   <= lanes_below(to_q) & ~lanes_below(lane_count_t'(from_q));
      next_beat_q   <= spills ? lanes_below(lane_count_t'(lane_t'(to_q))) : '0;
      turned_data_q <= rotate_up(placed_data_q, shift_q);
      turned_meta_q <= placed_meta_q;
    end
  end

  // Stage 3: merged with the bytes that wait for the rest of their beat.
  logic       flush_q, emit, starting_q;
  lane_mask_t held_mask_q, new_mask;
  beat_t      held_q;

  assign emit     = flush_q || (turned_q && (fills_q || turned_last_q));
  assign new_mask = flush_q ? '0 : this_beat_q;
  assign idle_o   = !placed_q && !turned_q && !flush_q && !out_valid_o;

  always_ff @(posedge clk_i) begin
    out_valid_o <= emit;
    flush_q     <= turned_q && turned_last_q && spills_q;
    if (turned_q || flush_q) begin
      automatic beat_t merged =
          keep_lanes(held_q, held_mask_q) | keep_lanes(turned_data_q, new_mask);
      if (emit) begin
        out_first_o <= starting_q;
        out_last_o  <= flush_q || (turned_last_q && !spills_q);
        starting_q  <= flush_q || (turned_last_q && !spills_q);
        out_mask_o  <= held_mask_q | new_mask;
        out_data_o  <= merged;
        out_meta_o  <= turned_meta_q;
      end
      held_q      <= emit ? turned_data_q : merged;
      held_mask_q <= flush_q ? '0 : emit ? next_beat_q : held_mask_q | this_beat_q;
    end
    if (rst_i) begin
      out_valid_o <= 1'b0;
      flush_q     <= 1'b0;
      starting_q  <= 1'b1;
      held_mask_q <= '0;
    end
  end
endmodule
