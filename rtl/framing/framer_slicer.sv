// Turns each slice into its pieces, one per cycle: lead, rows, digest and trail, or the parts of
// them that the slice covers. When it covers any of the digest, all the message's rows are read,
// also those that are not sent. The same holds when it ends a message whose digest goes on in the
// next.
module framer_slicer
  import bridge_pkg::*;
  import buffer_pkg::*;
  import framer_pkg::*;
  import framing_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         slice_valid_i,
  output logic         slice_ready_o,
  input  slice_t       slice_i,
  input  logic         foretold_i,  // With a slice that finds this stage idle.
  output logic         steady_o,    // From then until its last row is read.

  input  logic         room_i,  // For four more pieces.
  output logic         piece_valid_o,
  output piece_t       piece_o,
  output logic         row_valid_o,
  output buffer_addr_t row_o,
  output row_use_t     row_use_o,
  output logic         release_valid_o,  // Of row_o.tag.

  output logic         idle_o
);
  localparam int Lead = 0, Data = 1, Digest = 2, Trail = 3, Parts = 4;
  localparam int Release = Parts;
  localparam int RowBits = $clog2(MaxDataBytes / BeatBytes);

  typedef logic [RowBits-1:0] data_row_t;

  // The first and last byte of a part that the slice covers, from the part's start.
  typedef struct packed {
    logic        any;
    item_bytes_t first;
    item_bytes_t last;
  } span_t;

  // Stage 1: where the parts start.
  logic        laid_q, spanned_q, spanned_ready, laid_ready, finishes, sending_q;
  slice_t      laid_slice_q;
  item_bytes_t starts_q[Parts+1];

  assign laid_ready    = !spanned_q || spanned_ready;
  // A release keeps stage 3 for one cycle, which is known early. So releases follow without a gap.
  assign slice_ready_o = !laid_q || !spanned_q || (room_i && !sending_q);

  always_ff @(posedge clk_i) begin
    if (laid_ready) laid_q <= 1'b0;
    if (slice_valid_i && slice_ready_o) begin
      automatic dwords_t lead = dwords_t'(slice_i.message.lead);
      automatic dwords_t data = slice_i.message.data;
      laid_q           <= 1'b1;
      laid_slice_q     <= slice_i;
      starts_q[Lead]   <= '0;
      starts_q[Data]   <= in_bytes(lead);
      starts_q[Digest] <= in_bytes(lead + data);
      starts_q[Trail]  <= in_bytes(lead + data + dwords_t'(slice_i.message.digested));
      starts_q[Parts]  <= in_bytes(slice_i.message.size);
    end
    if (rst_i) laid_q <= 1'b0;
  end

  // Stage 2: what the slice covers of each.
  /* verilator lint_off UNUSEDSIGNAL */
  span_t    spans_q[Parts], plan_q[Parts];
  slice_t   spanned_slice_q;
  message_t message_q;
  /* verilator lint_on UNUSEDSIGNAL */
  lane_t    trail_lane_q;  // Where the trail starts in the text.

  always_ff @(posedge clk_i) begin
    if (laid_ready) spanned_q <= laid_q;
    if (laid_ready && laid_q) begin
      automatic item_bytes_t from = laid_slice_q.from;
      automatic item_bytes_t to = laid_slice_q.to;
      spanned_slice_q <= laid_slice_q;
      trail_lane_q    <= lane_t'(TextBytes) - lane_t'(starts_q[Parts] - starts_q[Trail]);
      for (int i = 0; i < Parts; i++) begin
        spans_q[i] <= '{
          any: !laid_slice_q.release_only && from < starts_q[i+1] && to > starts_q[i] &&
               starts_q[i] != starts_q[i+1],
          first: from > starts_q[i] ? from - starts_q[i] : '0,
          last: (to < starts_q[i+1] ? to : starts_q[i+1]) + ~starts_q[i]
        };
      end
      // Such a digest makes no piece, but its step is the pause that framer_digest needs.
      if (laid_slice_q.message.chained && !laid_slice_q.message.digested) begin
        spans_q[Digest].any <= !laid_slice_q.release_only && to == starts_q[Digest];
      end
    end
    if (rst_i) spanned_q <= 1'b0;
  end

  // Stage 3: one piece after another.
  logic [Release:0] todo_q, current, later;
  data_row_t        row_q, first_row, last_row;
  logic             steps, at_last_row, reached_q, sent, sealing_q;

  // The lowest bit, without the carry chain that `todo_q & -todo_q` would take.
  for (genvar i = 0; i <= Release; i++) begin : g_current
    assign current[i] = todo_q[i:0] == (i + 1)'(1) << i;
  end

  assign first_row     = data_row_t'(plan_q[Data].first >> $bits(lane_t));
  assign last_row      = data_row_t'(plan_q[Data].last >> $bits(lane_t));
  assign at_last_row   = row_q == last_row;
  assign steps         = room_i && todo_q != '0;
  assign finishes      = room_i && todo_q == current && (!todo_q[Data] || at_last_row);
  assign spanned_ready = todo_q == '0 || finishes;
  assign later         = todo_q & ~current;
  assign sent          = plan_q[Data].any && (reached_q || row_q == first_row);

  always_ff @(posedge clk_i) begin
    if (steps && current[Data]) begin
      row_q     <= row_q + 1'b1;
      reached_q <= sent;
    end
    if (steps && (!current[Data] || at_last_row)) todo_q <= later;
    if (spanned_ready && spanned_q) begin
      todo_q <= {
        spanned_slice_q.release_only, spans_q[Trail].any, spans_q[Digest].any,
        spans_q[Data].any || spans_q[Digest].any, spans_q[Lead].any
      };
      sending_q           <= !spanned_slice_q.release_only;
      sealing_q           <= spanned_slice_q.sealed && build_pkg::HasTls;
      plan_q              <= spans_q;
      plan_q[Trail].first <= spans_q[Trail].first + item_bytes_t'(trail_lane_q);
      plan_q[Trail].last  <= spans_q[Trail].last + item_bytes_t'(trail_lane_q);

      message_q <= spanned_slice_q.message;
      reached_q <= 1'b0;
      row_q     <= spans_q[Digest].any ? '0 : data_row_t'(spans_q[Data].first >> $bits(lane_t));
    end
    if (rst_i) todo_q <= '0;
  end

  // Stage 4: the piece's lanes.
  logic   cut_q, foretold_q, sealed_q, ends_q;
  piece_e kind_q;
  lane_t  first_q, last_q;
  text_t  text_q;

  assign piece_valid_o = cut_q;
  assign piece_o = '{
    kind: kind_q, foretold: foretold_q, sealed: sealed_q, last: ends_q, lane: first_q,
    count: lane_count_t'(last_q) - lane_count_t'(first_q) + 1'b1, text: text_q
  };
  assign idle_o =
      !laid_q && !spanned_q && todo_q == '0 && !cut_q && !row_valid_o && !release_valid_o;

  always_ff @(posedge clk_i) begin
    cut_q <= steps && !current[Release] && (!current[Data] || sent) &&
        (!current[Digest] || message_q.digested);
    row_valid_o     <= steps && (current[Data] || (current[Release] && message_q.chained));
    release_valid_o <= steps && current[Release];
    steady_o        <= foretold_i || (steady_o && !(steps && finishes));
    if (steps) begin
      foretold_q <= steady_o && (plan_q[Data].any ? current[Data] && !reached_q : finishes);
      sealed_q <= sealing_q;
      ends_q <= sealing_q && !later[Data] && !(later[Digest] && message_q.digested) &&
          !later[Trail] && (!current[Data] || at_last_row);
      row_o.tag <= message_q.tag;
      row_o.row <= row_t'(int'(message_q.start) * (DataUnitBytes / BeatBytes)) + row_t'(row_q);
      row_use_o <= '{
        zeros: message_q.zeros || !sending_q, sent: sent, digested: todo_q[Digest],
        first: row_q == '0, last: at_last_row,
        unused_dwords: at_last_row && todo_q[Digest] ? -message_q.data[3:0] : '0,
        seed: message_q.seed, chained: message_q.chained, carries: !message_q.digested,
        forgets: !sending_q, tag: message_q.tag,
        part: part_t'(int'(message_q.start) / (PartBytes / DataUnitBytes))
      };
      if (current[Data]) begin
        kind_q  <= PIECE_ROW;
        first_q <= reached_q ? '0 : lane_t'(plan_q[Data].first);
        last_q  <= at_last_row ? lane_t'(plan_q[Data].last) : '1;
      end else begin
        /* verilator lint_off UNUSEDSIGNAL */
        automatic span_t span =
            current[Lead] ? plan_q[Lead] : current[Digest] ? plan_q[Digest] : plan_q[Trail];
        /* verilator lint_on UNUSEDSIGNAL */
        kind_q  <= current[Digest] ? PIECE_DIGEST : PIECE_TEXT;
        first_q <= lane_t'(span.first);
        last_q  <= lane_t'(span.last);
        text_q  <= message_q.text;
      end
    end
    if (rst_i) {cut_q, row_valid_o, release_valid_o, steady_o} <= '0;
  end
endmodule
