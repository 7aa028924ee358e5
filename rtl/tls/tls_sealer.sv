// Lies around the framer's slicer and emitter, and makes a record of each message of a connection
// with TLS. It keeps nothing between slices: one that has any of a tag seals its whole record again.
module tls_sealer
  import bridge_pkg::*;
  import framer_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_i,
  output logic    idle_o,     // But for slices that the slicer has yet to take.
  output logic    planning_o, // It has such slices.

  /* verilator lint_off UNUSEDSIGNAL */
  input  rekey_t  rekey_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic    rekeyed_o,

  input  logic    wire_valid_i,
  output logic    wire_ready_o,
  input  slice_t  wire_i,
  input  origin_t wire_origin_i,
  output logic    slice_valid_o,
  input  logic    slice_ready_i,
  output slice_t  slice_o,

  input  logic    plain_valid_i,
  output logic    plain_ready_o,
  input  chunk_t  plain_i,  // If sealed, the last of its slice is marked.
  input  logic    plain_sealed_i,
  input  logic    plain_foretold_i,
  output logic    chunk_valid_o,
  input  logic    chunk_ready_i,
  output chunk_t  chunk_o,
  output logic    foretold_o
);
  localparam int Cuts = 16, Rows = 32, Sealed = 64;

  logic load_valid, load_ready, job_valid, job_ready, cut_room, new_cut_valid, new_ends;
  job_t job;
  cut_t new_cut, cut;

  tls_planner u_planner (
    .clk_i, .rst_i, .busy_o(planning_o),
    .wire_valid_i, .wire_ready_o, .wire_i, .wire_origin_i,
    .slice_valid_o, .slice_ready_i, .slice_o,
    .load_valid_o(load_valid), .load_ready_i(load_ready),
    .job_valid_o(job_valid), .job_ready_i(job_ready), .job_o(job),
    .room_i(cut_room), .cut_valid_o(new_cut_valid), .cut_o(new_cut), .ends_o(new_ends)
  );

  logic                  cut_valid, cut_ready, ends, packs, pack_ready, text_done;
  logic [$clog2(Cuts):0] cut_level;

  assign cut_room = int'(cut_level) < Cuts - 2;

  stream_fifo #(.data_t(cut_t), .Depth(Cuts), .NeverFull(1)) u_cuts (
    .clk_i, .rst_i,
    .in_valid_i(new_cut_valid), .in_ready_o(), .in_data_i(new_cut),
    .out_valid_o(cut_valid), .out_ready_i(cut_ready), .out_data_o(cut), .level_o(cut_level)
  );

  stream_fifo #(.data_t(logic), .Depth(Cuts), .NeverFull(1)) u_ends (
    .clk_i, .rst_i,
    .in_valid_i(new_cut_valid), .in_ready_o(), .in_data_i(new_ends),
    .out_valid_o(), .out_ready_i(text_done), .out_data_o(ends), .level_o()
  );

  // The text in rows. A slice that reaches the end of its message gets the trailer.
  logic                  row_room_q, trails_q, takes, new_row_valid, row_valid, row_ready;
  beat_t                 new_row, row;
  chunk_t                text;
  logic [$clog2(Rows):0] row_level;

  assign packs     = row_room_q && (trails_q || (plain_valid_i && plain_sealed_i));
  assign takes     = packs && pack_ready && !trails_q;
  assign text_done = takes && plain_i.last;

  always_comb begin
    text      = plain_i;
    text.last = plain_i.last && !ends;
    if (trails_q) begin
      {text.last, text.lane, text.count} = {1'b1, lane_t'(0), lane_count_t'(TrailerBytes)};
      text.data[TrailerBytes-1:0]        = (8 * TrailerBytes)'(ApplicationData);
    end
  end

  byte_packer u_packer (
    .clk_i, .rst_i,
    .in_valid_i(packs && pack_ready), .in_ready_o(pack_ready), .in_chunk_i(text), .in_start_i('0),
    .in_meta_i('0), .out_valid_o(new_row_valid), .out_data_o(new_row),
    .out_first_o(), .out_last_o(), .out_mask_o(), .out_meta_o(), .idle_o()
  );

  stream_fifo #(.data_t(beat_t), .Depth(Rows), .NeverFull(1)) u_rows (
    .clk_i, .rst_i,
    .in_valid_i(new_row_valid), .in_ready_o(), .in_data_i(new_row),
    .out_valid_o(row_valid), .out_ready_i(row_ready), .out_data_o(row), .level_o(row_level)
  );

  logic   new_sealed_valid, new_sealed_ready, sealed_valid, sealed_ready, tag_valid, tag_ready;
  logic   gcm_idle;
  beat_t  new_sealed, sealed;
  block_t tag;

  gcm u_gcm (
    .clk_i, .rst_i, .idle_o(gcm_idle),
    .load_valid_i(load_valid), .load_ready_o(load_ready), .load_conn_i(rekey_i.conn),
    .load_key_i(rekey_i.key),
    .job_valid_i(job_valid), .job_ready_o(job_ready), .job_i(job),
    .in_valid_i(row_valid), .in_ready_o(row_ready), .in_i(row),
    .out_valid_o(new_sealed_valid), .out_ready_i(new_sealed_ready), .out_o(new_sealed),
    .tag_valid_o(tag_valid), .tag_ready_i(tag_ready), .tag_o(tag)
  );

  // The next record's rows gather here while this one's tag is made.
  stream_fifo #(.data_t(beat_t), .Depth(Sealed)) u_sealed (
    .clk_i, .rst_i,
    .in_valid_i(new_sealed_valid), .in_ready_o(new_sealed_ready), .in_data_i(new_sealed),
    .out_valid_o(sealed_valid), .out_ready_i(sealed_ready), .out_data_o(sealed), .level_o()
  );

  // Chunks without TLS go round all that, once the records before them have left. Its header waits
  // for a record's first row, so no record starts before the chunks ahead of it have gone.
  logic                  piece_valid, out_ready, passes, clear_q;
  chunk_t                piece;
  logic [$clog2(Cuts):0] inside_q;

  tls_trimmer u_trimmer (
    .clk_i, .rst_i,
    .cut_valid_i(cut_valid), .cut_ready_o(cut_ready), .cut_i(cut),
    .row_valid_i(sealed_valid), .row_ready_o(sealed_ready), .row_i(sealed),
    .tag_valid_i(tag_valid), .tag_ready_o(tag_ready), .tag_i(tag),
    .chunk_valid_o(piece_valid), .chunk_ready_i(out_ready), .chunk_o(piece)
  );

  assign passes        = plain_valid_i && !plain_sealed_i && clear_q;
  assign plain_ready_o = takes || (passes && out_ready);

  stream_stage #(.data_t(logic [$bits(chunk_t):0])) u_chunks (
    .clk_i, .rst_i,
    .in_valid_i(piece_valid || passes), .in_ready_o(out_ready),
    .in_data_i(piece_valid ? {1'b0, piece} : {plain_foretold_i, plain_i}),
    .out_valid_o(chunk_valid_o), .out_ready_i(chunk_ready_i), .out_data_o({foretold_o, chunk_o})
  );

  always_ff @(posedge clk_i) begin
    row_room_q <= int'(row_level) < Rows - 8;
    trails_q   <= trails_q ? !(row_room_q && pack_ready) : text_done && ends;
    inside_q   <= inside_q + $bits(inside_q)'(text_done) - $bits(inside_q)'(cut_ready);
    clear_q    <= inside_q == '0 && !text_done && !piece_valid;
    rekeyed_o  <= load_valid && load_ready;
    if (rst_i) {trails_q, inside_q, rekeyed_o} <= '0;
  end

  assign idle_o = gcm_idle && cut_level == '0 && !piece_valid && !chunk_valid_o;

`ifndef SYNTHESIS
  // Other bytes under one keystream would break GCM, so each row is remembered by its keystream.
  logic [63:0] streams[2 ** 12], sums[2 ** 12];
  beat_t       texts[256];
  logic [7:0]  put_q, got_q;

  always_ff @(posedge clk_i) begin
    if (row_valid && row_ready) {texts[put_q], put_q} <= {row, put_q + 1'b1};
    if (new_sealed_valid && new_sealed_ready && !rst_i) begin
      automatic logic [7:0][63:0] words = texts[got_q];
      automatic logic [63:0] stream = words[0] ^ new_sealed[7:0], sum = '0;
      for (int i = 0; i < 8; i++) sum = sum * 64'd1099511628211 + words[i];
      resend_is_the_same_bytes: assert (streams[stream[11:0]] != stream || sums[stream[11:0]] == sum);
      {streams[stream[11:0]], sums[stream[11:0]], got_q} <= {stream, sum, got_q + 1'b1};
    end
    if (rst_i) {put_q, got_q} <= '0;
  end

  one_source_of_chunks: assert property (@(posedge clk_i) disable iff (rst_i)
    !(piece_valid && passes));
`endif
endmodule
