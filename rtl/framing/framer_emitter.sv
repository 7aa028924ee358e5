// Reads rows from the buffer and joins them, and their digests, to the pieces that wait for them.
module framer_emitter
  import bridge_pkg::*;
  import buffer_pkg::*;
  import framer_pkg::*;
  import framing_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,

  output logic     room_o,
  input  logic     piece_valid_i,
  input  piece_t   piece_i,
  input  logic     row_valid_i,  // The buffer gets the read now, unless it is of zeros.
  input  row_use_t row_use_i,

  input  logic     data_valid_i,
  input  beat_t    data_i,

  output logic     chunk_valid_o,
  input  logic     chunk_ready_i,
  output chunk_t   chunk_o,
  output logic     foretold_o,
  output logic     sealed_o,

  output logic     idle_o
);
  localparam int Depth = 32;

  logic     arrives, row_valid_q, reads_idle;
  row_use_t arriving, use_q;
  beat_t    row_q;

  delay_line #(.data_t(row_use_t), .Cycles(ReadLatency)) u_uses (
    .clk_i, .rst_i,
    .in_valid_i(row_valid_i), .in_data_i(row_use_i), .out_valid_o(arrives), .out_data_o(arriving),
    .idle_o(reads_idle)
  );

  always_ff @(posedge clk_i) begin
    row_valid_q <= arrives && !rst_i;
    if (arrives) begin
      automatic logic [15:0][31:0] dwords = data_i;
      automatic logic [15:0] used = data_valid_i ? 16'hFFFF >> arriving.unused_dwords : '0;
      for (int i = 0; i < 16; i++) if (!used[i]) dwords[i] = '0;
      row_q <= dwords;
      use_q <= arriving;
    end
  end

  logic                   new_digest_valid, piece_valid, row_valid, digest_valid, complete, ready;
  logic                   digest_ready;
  logic [31:0]            new_digest, digest;
  piece_t                 piece;
  beat_t                  row;
  chunk_t                 chunk;
  logic [$clog2(Depth):0] level;

  framer_digest u_digest (
    .clk_i, .rst_i, .ready_o(digest_ready), .next_valid_i(arrives), .next_use_i(arriving),
    .valid_i(row_valid_q), .use_i(use_q), .data_i(row_q),
    .valid_o(new_digest_valid), .digest_o(new_digest)
  );

  // Rows and digests have a piece each, so room for the piece is room for them.
  stream_fifo #(.data_t(piece_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_pieces (
    .clk_i, .rst_i,
    .in_valid_i(piece_valid_i), .in_ready_o(), .in_data_i(piece_i),
    .out_valid_o(piece_valid), .out_ready_i(complete && ready), .out_data_o(piece),
    .level_o(level)
  );

  stream_fifo #(.data_t(beat_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_rows (
    .clk_i, .rst_i,
    .in_valid_i(row_valid_q && use_q.sent), .in_ready_o(), .in_data_i(row_q),
    .out_valid_o(row_valid), .out_ready_i(piece_valid && piece.kind == PIECE_ROW && ready),
    .out_data_o(row), .level_o()
  );

  stream_fifo #(.data_t(logic [31:0]), .Depth(Depth), .NeverFull(1)) u_digests (
    .clk_i, .rst_i,
    .in_valid_i(new_digest_valid), .in_ready_o(), .in_data_i(new_digest),
    .out_valid_o(digest_valid), .out_ready_i(piece_valid && piece.kind == PIECE_DIGEST && ready),
    .out_data_o(digest), .level_o()
  );

  always_ff @(posedge clk_i) room_o <= int'(level) < Depth - 4 && digest_ready;

  always_comb begin
    complete = piece_valid && (piece.kind != PIECE_ROW || row_valid) &&
               (piece.kind != PIECE_DIGEST || digest_valid);
    chunk    = '{last: piece.last, lane: piece.lane, count: piece.count, data: row};
    if (piece.kind != PIECE_ROW) chunk.data[TextBytes-1:0] = piece.text;
    if (piece.kind == PIECE_DIGEST) chunk.data[DigestBytes-1:0] = digest;
  end

  stream_stage #(.data_t(logic [$bits(chunk_t)+1:0])) u_out (
    .clk_i, .rst_i,
    .in_valid_i(complete), .in_ready_o(ready), .in_data_i({piece.foretold, piece.sealed, chunk}),
    .out_valid_o(chunk_valid_o), .out_ready_i(chunk_ready_i),
    .out_data_o({foretold_o, sealed_o, chunk_o})
  );

  assign idle_o = digest_ready && reads_idle && level == '0 && !chunk_valid_o;
endmodule
