// Turns each slice into its pieces, one per cycle: header, rows, data digest and response, or the
// parts of them that the slice covers. When it covers any of the data digest, all the PDU's rows
// are read, also those that are not sent.
module nvme_tcp_slicer
  import bridge_pkg::*;
  import buffer_pkg::*;
  import nvme_tcp_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         slice_valid_i,
  output logic         slice_ready_o,
  input  slice_t       slice_i,

  input  logic         room_i,  // For four more pieces.
  output logic         piece_valid_o,
  output piece_t       piece_o,
  output logic         row_valid_o,
  output buffer_addr_t row_o,
  output row_use_t     row_use_o,
  output logic         release_valid_o,  // Of row_o.tag.

  output logic         idle_o
);
  localparam int Header = 0, Data = 1, Digest = 2, Response = 3, Parts = 4;
  localparam int Release = Parts;
  localparam int RowBits = $clog2(MaxC2hBytes / BeatBytes);

  typedef logic [RowBits-1:0] pdu_row_t;

  // The first and last byte of a part that the slice covers, from the part's start.
  typedef struct packed {
    logic        any;
    item_bytes_t first;
    item_bytes_t last;
  } span_t;

  // Stage 1: where the parts start.
  logic        laid_q, spanned_q, spanned_ready, laid_ready, finishes;
  slice_t      laid_slice_q;
  item_bytes_t starts_q[Parts+1];

  assign laid_ready    = !spanned_q || spanned_ready;
  assign slice_ready_o = !laid_q;

  always_ff @(posedge clk_i) begin
    if (laid_q) begin
      laid_q <= !laid_ready;
    end else if (slice_valid_i) begin
      /* verilator lint_off UNUSEDSIGNAL */
      automatic item_t item = slice_i.item;
      /* verilator lint_on UNUSEDSIGNAL */
      automatic item_bytes_t header =
          item.has_data || item.is_r2t ? item_bytes_t'(short_pdu_bytes(item.hdgst)) : '0;
      automatic item_bytes_t data = item.has_data ? item_bytes_t'(item.length) : '0;
      laid_q             <= 1'b1;
      laid_slice_q       <= slice_i;
      starts_q[Header]   <= '0;
      starts_q[Data]     <= header;
      starts_q[Digest]   <= header + data;
      starts_q[Response] <=
          item.size - (item.has_response ? item_bytes_t'(short_pdu_bytes(item.hdgst)) : '0);
      starts_q[Parts]    <= item.size;
    end
    if (rst_i) laid_q <= 1'b0;
  end

  // Stage 2: what the slice covers of each.
  /* verilator lint_off UNUSEDSIGNAL */
  span_t  spans_q[Parts], plan_q[Parts];
  slice_t spanned_slice_q;
  item_t  item_q;
  /* verilator lint_on UNUSEDSIGNAL */

  always_ff @(posedge clk_i) begin
    if (laid_ready) spanned_q <= laid_q;
    if (laid_ready && laid_q) begin
      automatic item_bytes_t from = laid_slice_q.from;
      automatic item_bytes_t to = laid_slice_q.to;
      spanned_slice_q <= laid_slice_q;
      for (int i = 0; i < Parts; i++) begin
        spans_q[i] <= '{
          any: !laid_slice_q.release_only && from < starts_q[i+1] && to > starts_q[i] &&
               starts_q[i] != starts_q[i+1],
          first: from > starts_q[i] ? from - starts_q[i] : '0,
          last: (to < starts_q[i+1] ? to : starts_q[i+1]) + ~starts_q[i]
        };
      end
    end
    if (rst_i) spanned_q <= 1'b0;
  end

  // Stage 3: one piece after another.
  logic [Release:0] todo_q, current;
  pdu_row_t         row_q, first_row, last_row;
  logic             steps, at_last_row, reached_q, sent;

  assign first_row     = pdu_row_t'(plan_q[Data].first >> $bits(lane_t));
  assign last_row      = pdu_row_t'(plan_q[Data].last >> $bits(lane_t));
  assign current       = todo_q & -todo_q;
  assign at_last_row   = row_q == last_row;
  assign steps         = room_i && todo_q != '0;
  assign finishes      = room_i && todo_q == current && (!todo_q[Data] || at_last_row);
  assign spanned_ready = todo_q == '0 || finishes;
  assign sent          = plan_q[Data].any && (reached_q || row_q == first_row);

  always_ff @(posedge clk_i) begin
    if (steps && current[Data]) begin
      row_q     <= row_q + 1'b1;
      reached_q <= sent;
    end
    if (steps && (!current[Data] || at_last_row)) todo_q <= todo_q & ~current;
    if (spanned_ready && spanned_q) begin
      todo_q <= {
        spanned_slice_q.release_only, spans_q[Response].any, spans_q[Digest].any,
        spans_q[Data].any || spans_q[Digest].any, spans_q[Header].any
      };
      plan_q    <= spans_q;
      item_q    <= spanned_slice_q.item;
      reached_q <= 1'b0;
      row_q     <= spans_q[Digest].any ? '0 : pdu_row_t'(spans_q[Data].first >> $bits(lane_t));
    end
    if (rst_i) todo_q <= '0;
  end

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic short_header_t header_for(item_t item, logic is_response);
    logic [7:0]    length = 8'(short_pdu_bytes(item.hdgst));
    short_header_t header = '0;
    data_header_t  psh = '{cccid: item.cqe.cid, datal: 32'(item.length), default: '0};

    header.ch.hlen         = 8'(ShortHeaderBytes);
    header.ch.flags.hdgstf = item.hdgst;
    header.ch.plen         = 32'(length);
    if (is_response) begin
      header.ch.pdu_type = PduCapsuleResp;
    end else if (item.is_r2t) begin
      header.ch.pdu_type = PduR2t;
      psh.ttag           = item.ttag;
    end else begin
      header.ch.pdu_type       = PduC2hData;
      header.ch.flags.ddgstf   = item.ddgst;
      header.ch.flags.last_pdu = item.releases;
      header.ch.flags.success  = item.releases && !item.has_response;
      header.ch.pdo            = length;
      header.ch.plen           = 32'(item.size) - (item.has_response ? 32'(length) : '0);
      psh.datao                = 32'(item.part) * MaxC2hBytes;
    end
    header.psh = is_response ? item.cqe : psh;
    return header;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // Stage 4: the header digest. The register starts at all ones, and its complement is sent.
  logic          cut_q;
  piece_e        kind_q;
  lane_t         first_q, last_q;
  short_header_t header_q;
  logic [31:0]   crc;

  crc_step #(.Bytes(ShortHeaderBytes)) u_hdgst (
    .enable_i(cut_q && kind_q == PIECE_HEADER),
    .data_i  (header_q ^ short_header_t'(32'hFFFF_FFFF)),
    .crc_o   (crc)
  );

  assign piece_valid_o = cut_q;
  assign piece_o = '{
    kind: kind_q, lane: first_q, count: lane_count_t'(last_q) - lane_count_t'(first_q) + 1'b1,
    hdgst: ~crc, header: header_q
  };
  assign idle_o =
      !laid_q && !spanned_q && todo_q == '0 && !cut_q && !row_valid_o && !release_valid_o;

  always_ff @(posedge clk_i) begin
    cut_q           <= steps && !current[Release] && (!current[Data] || sent);
    row_valid_o     <= steps && current[Data];
    release_valid_o <= steps && current[Release];
    if (steps) begin
      row_o <= '{tag: item_q.ttag.tag, row: {item_q.part, row_q}};
      row_use_o <= '{
        zeros: item_q.zeros, sent: sent, digested: todo_q[Digest], first: row_q == '0,
        last: at_last_row, unused_dwords: at_last_row && todo_q[Digest] ? -item_q.length[5:2] : '0
      };
      if (current[Data]) begin
        kind_q  <= PIECE_ROW;
        first_q <= reached_q ? '0 : lane_t'(plan_q[Data].first);
        last_q  <= at_last_row ? lane_t'(plan_q[Data].last) : '1;
      end else begin
        /* verilator lint_off UNUSEDSIGNAL */
        automatic span_t span =
            current[Header] ? plan_q[Header] : current[Digest] ? plan_q[Digest] : plan_q[Response];
        /* verilator lint_on UNUSEDSIGNAL */
        kind_q   <= current[Digest] ? PIECE_DIGEST : PIECE_HEADER;
        first_q  <= lane_t'(span.first);
        last_q   <= lane_t'(span.last);
        header_q <= header_for(item_q, !todo_q[Header]);
      end
    end
    if (rst_i) {cut_q, row_valid_o, release_valid_o} <= '0;
  end
endmodule
