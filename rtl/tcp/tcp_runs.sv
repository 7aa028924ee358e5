// Keeps a connection's record of the runs that it has parked. It finds where a segment lies among
// them, or lists them, in steps 0 to 7 of the receiver's operation, one run a cycle.
//
// A segment gives only its first stretch of bytes that no run has. That stretch extends the run
// before it, is put in front of the run behind it, makes one of the two, or starts a run.
module tcp_runs
  import net_pkg::*;
  import tcp_pkg::*;
(
  input  logic         clk_i,
  input  logic         active_i,  // From step 1.
  /* verilator lint_off UNUSEDSIGNAL */
  input  logic [7:0]   step_i,    // One-hot.
  /* verilator lint_on UNUSEDSIGNAL */
  input  place_t       rcv_nxt_i,
  input  place_t       behind_i,  // rcv_nxt less the segment's sequence number, from step 1.
  input  logic         ahead_i,   // That is negative.
  input  frame_bytes_t bytes_i,
  input  park_chunks_t spare_i,   // Rows of the reorder buffer that are free for parking.
  input  parked_t      parked_i,

  // In steps 2 to 5, the most recent first. Both ends count from rcv_nxt.
  output run_t         listed_o,

  // In step 7.
  output placement_t   placement_o,
  output parked_t      after_park_o,
  output parked_t      after_join_o,
  output parked_t      after_repeat_o  // For a segment that starts within a run, and is not parked.
);
  // Places here count from rcv_nxt. The segment is `from_q` to `to_q`, its stretch `first_q` to
  // `last_q`, and that with the runs it touches `low_q` to `high_q`.
  place_t  from_q, to_q, first_q, last_q, low_q, high_q;
  run_id_t visit_q, next_id_q, id_q, left_q, right_q;
  run_t    run_q;
  logic    has_left_q, has_right_q;

  always_ff @(posedge clk_i) begin
    if (step_i[0]) begin
      next_id_q <= parked_i.recent[0];
      visit_q   <= 1;
    end else if (active_i) begin
      automatic run_t run = parked_i.runs[next_id_q];
      run_q     <= '{used: run.used, start: run.start - rcv_nxt_i, stop: run.stop - rcv_nxt_i};
      id_q      <= next_id_q;
      next_id_q <= parked_i.recent[visit_q];
      visit_q   <= visit_q + 1'b1;
    end
  end

  assign listed_o = '{used: run_q.used && step_i[5:2] != '0, start: run_q.start, stop: run_q.stop};

  always_ff @(posedge clk_i) begin
    if (active_i && step_i[1]) begin
      {from_q, first_q, low_q}  <= {3{ahead_i ? -behind_i : place_t'(0)}};
      {to_q, last_q, high_q}    <= {3{place_t'(bytes_i) - behind_i}};
      {has_left_q, has_right_q} <= '0;
    end else if (active_i && listed_o.used) begin
      if (run_q.start <= from_q && from_q <= run_q.stop) begin
        {has_left_q, left_q, first_q, low_q} <= {1'b1, id_q, run_q.stop, run_q.start};
      end
      if (from_q < run_q.start && run_q.start <= last_q) begin
        {has_right_q, right_q, last_q, high_q} <= {1'b1, id_q, run_q.start, run_q.stop};
      end
    end
  end

  // A segment may start and end within a row, and a stretch that extends no run starts a page.
  localparam int RowBits = $clog2(bridge_pkg::BeatBytes);

  run_t         merged_q;
  park_chunks_t cost_q, refund_q;
  logic         is_last_q;

  always_ff @(posedge clk_i) begin
    if (active_i && step_i[6]) begin
      automatic run_id_t vacant = '0;
      automatic logic [Runs-1:0] used;
      for (int i = Runs - 1; i >= 0; i--) begin
        used[i] = parked_i.runs[i].used;
        if (!used[i]) vacant = run_id_t'(i);
      end
      placement_o <= '{
        fits:     first_q < to_q && (has_left_q || has_right_q || used != '1) &&
                  parked_i.charge < spare_i,
        follows:  has_left_q,
        precedes: has_right_q,
        run:      has_left_q ? left_q : has_right_q ? right_q : vacant,
        next:     right_q,
        first:    frame_bytes_t'(first_q + behind_i),
        stop:     frame_bytes_t'(last_q + behind_i),
        reach:    high_q
      };
      merged_q  <= '{used: 1'b1, start: rcv_nxt_i + low_q, stop: rcv_nxt_i + high_q};
      cost_q    <= park_chunks_t'(int'(bytes_i) / 2 ** RowBits + (has_left_q ? 2 : 2 + ParkPageChunks));
      refund_q  <= park_chunks_t'(place_t'(high_q - last_q) >> RowBits);
      is_last_q <= (used & ~(Runs'(1) << right_q)) == '0;
    end
  end

  always_comb begin
    automatic logic found = 1'b0;

    after_repeat_o           = parked_i;
    after_repeat_o.recent[0] = placement_o.run;
    for (int i = 1; i < Runs; i++) begin
      found |= parked_i.recent[i-1] == placement_o.run;
      if (!found) after_repeat_o.recent[i] = parked_i.recent[i-1];
    end

    after_park_o        = after_repeat_o;
    after_park_o.charge = parked_i.charge + cost_q;
    after_join_o        = parked_i;
    after_join_o.charge = is_last_q ? '0 : parked_i.charge - refund_q;
    for (int i = 0; i < Runs; i++) begin
      if (placement_o.precedes && placement_o.next == run_id_t'(i)) begin
        after_park_o.runs[i].used = 1'b0;
        after_join_o.runs[i].used = 1'b0;
      end
      if (placement_o.run == run_id_t'(i)) after_park_o.runs[i] = merged_q;
    end
  end
endmodule
