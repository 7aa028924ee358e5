// TCP's send queue. It keeps each connection's messages until they are acknowledged, and turns them
// into bytes, with data from the buffer, as often as TCP pulls them. It knows no protocol.
module framer
  import bridge_pkg::*;
  import buffer_pkg::*;
  import byte_stream_pkg::*;
  import framer_pkg::*;
  import framing_pkg::*;
  import tls_pkg::*;
(
  input  logic                 clk_i,
  input  logic                 rst_i,
  output logic                 idle_o,

  input  logic [Protocols-1:0] message_valid_i,
  output logic [Protocols-1:0] message_ready_o,
  input  conn_t                message_conn_i[Protocols],
  input  message_t             message_i[Protocols],
  output logic                 released_valid_o,
  input  logic                 released_ready_i,
  output tag_t                 released_o,

  output logic                 push_valid_o,
  input  logic                 push_ready_i,
  output push_t                push_o,
  input  logic                 pull_valid_i,
  output logic                 pull_ready_o,
  input  pull_t                pull_i,
  output logic                 share_valid_o,
  input  logic                 share_ready_i,
  output share_t               share_o,
  output logic                 chunk_valid_o,
  input  logic                 chunk_ready_i,
  output chunk_t               chunk_o,
  output forecast_t            forecast_o,

  input  rekey_t               rekey_i,
  output sealing_t             sealing_o,

  input  logic                 read_yield_i,  // Leave the read port alone for a cycle, soon.
  output logic                 read_quiet_o,  // A yield that starts within two cycles is in time.
  output logic                 read_steady_o, // No yield may start.
  output logic                 read_valid_o,
  output buffer_addr_t         read_o,
  input  logic                 data_valid_i,
  input  beat_t                data_i,
  input  payload_sum_t         data_sum_i
);
  localparam int Depth = 2 * SharesInSegment;  // A segment's slices wait until its length is known.

  typedef logic [$clog2(Depth):0] level_t;

  logic     room_q, blank_valid, blank_ready, freed_valid, items_ready, item_valid, appender_idle;
  logic     new_push_valid;
  item_id_t blank, freed, item_id;
  item_t    item;
  push_t    new_push;
  level_t   push_level;

  id_pool #(.Count(Items), .First(Connections)) u_blanks (
    .clk_i, .rst_i,
    .take_valid_o(blank_valid), .take_ready_i(blank_ready), .take_id_o(blank),
    .return_valid_i(freed_valid), .return_id_i(freed),
    .free_o(), .ready_o(items_ready)
  );

  framer_appender u_appender (
    .clk_i, .rst_i, .message_valid_i, .message_ready_o, .message_conn_i, .message_i,
    .blank_valid_i(blank_valid), .blank_ready_o(blank_ready), .blank_i(blank),
    .room_i(room_q),
    .item_valid_o(item_valid), .item_id_o(item_id), .item_o(item),
    .push_valid_o(new_push_valid), .push_o(new_push), .rekey_i, .used_o(sealing_o.used),
    .idle_o(appender_idle)
  );

  stream_fifo #(.data_t(push_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_pushes (
    .clk_i, .rst_i,
    .in_valid_i(new_push_valid), .in_ready_o(), .in_data_i(new_push),
    .out_valid_o(push_valid_o), .out_ready_i(push_ready_i), .out_data_o(push_o),
    .level_o(push_level)
  );

  logic     new_slice_valid, new_slice_ready, slice_valid, slice_ready, slicer_idle, emitter_idle;
  logic     wire_valid, wire_ready;
  slice_t   new_slice, wire_slice, slice;
  /* verilator lint_off UNUSEDSIGNAL */
  origin_t  new_origin;
  /* verilator lint_on UNUSEDSIGNAL */
  level_t   slice_level, share_level;
  logic     share_room_q, new_share_valid;
  share_t   new_share;
  logic     walker_idle, piece_room, piece_valid, row_valid, release_valid;
  piece_t   piece;
  row_use_t row_use;
  logic [$clog2(Tags):0] release_level;

  framer_walker u_walker (
    .clk_i, .rst_i,
    .item_valid_i(item_valid), .item_id_i(item_id), .item_i(item),
    .freed_valid_o(freed_valid), .freed_o(freed),
    .pull_valid_i, .pull_ready_o, .pull_i, .rekey_i,
    .slice_valid_o(new_slice_valid), .slice_ready_i(new_slice_ready), .slice_o(new_slice),
    .origin_o(new_origin),
    .share_room_i(share_room_q), .share_valid_o(new_share_valid), .share_o(new_share),
    .idle_o(walker_idle)
  );

  stream_fifo #(.data_t(share_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_shares (
    .clk_i, .rst_i,
    .in_valid_i(new_share_valid), .in_ready_o(), .in_data_i(new_share),
    .out_valid_o(share_valid_o), .out_ready_i(share_ready_i), .out_data_o(share_o),
    .level_o(share_level)
  );

  stream_fifo #(.data_t(slice_t), .Depth(Depth), .Bypass(1)) u_slices (
    .clk_i, .rst_i,
    .in_valid_i(new_slice_valid), .in_ready_o(new_slice_ready), .in_data_i(new_slice),
    .out_valid_o(wire_valid), .out_ready_i(wire_ready), .out_data_o(wire_slice),
    .level_o(slice_level)
  );

  logic      foretells, foretold, plain_foretold, plain_valid, plain_ready, sealer_idle, planning;
  /* verilator lint_off UNUSEDSIGNAL */
  logic      plain_sealed;
  /* verilator lint_on UNUSEDSIGNAL */
  chunk_t    plain;
  forecast_t forecast;

  if (build_pkg::HasTls) begin : g_tls
    origin_t origin;

    stream_fifo #(.data_t(origin_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_origins (
      .clk_i, .rst_i,
      .in_valid_i(new_slice_valid && new_slice_ready), .in_ready_o(), .in_data_i(new_origin),
      .out_valid_o(), .out_ready_i(wire_ready), .out_data_o(origin), .level_o()
    );

    tls_sealer u_sealer (
      .clk_i, .rst_i, .idle_o(sealer_idle), .planning_o(planning),
      .rekey_i, .rekeyed_o(sealing_o.rekeyed),
      .wire_valid_i(wire_valid), .wire_ready_o(wire_ready), .wire_i(wire_slice),
      .wire_origin_i(origin),
      .slice_valid_o(slice_valid), .slice_ready_i(slice_ready), .slice_o(slice),
      .plain_valid_i(plain_valid), .plain_ready_o(plain_ready), .plain_i(plain),
      .plain_sealed_i(plain_sealed), .plain_foretold_i(plain_foretold),
      .chunk_valid_o, .chunk_ready_i, .chunk_o, .foretold_o(foretold)
    );
  end else begin : g_no_tls
    assign {slice_valid, wire_ready, slice} = {wire_valid, slice_ready, wire_slice};
    assign {chunk_valid_o, plain_ready, chunk_o} = {plain_valid, chunk_ready_i, plain};
    assign {foretold, sealer_idle, planning, sealing_o.rekeyed} = {plain_foretold, 3'b100};
  end

  framer_forecast u_forecast (
    .clk_i, .rst_i,
    .at_rest_i(slicer_idle && emitter_idle && sealer_idle),
    .slice_valid_i(slice_valid), .slice_i(slice),
    .starts_o(foretells), .data_valid_i, .data_sum_i, .forecast_o(forecast)
  );

  assign forecast_o =
      '{valid: foretold && forecast.valid, bytes: forecast.bytes, sum: forecast.sum};

  framer_slicer u_slicer (
    .clk_i, .rst_i,
    .slice_valid_i(slice_valid), .slice_ready_o(slice_ready), .slice_i(slice),
    .foretold_i(foretells), .steady_o(read_steady_o),
    .room_i(piece_room && !read_yield_i), .piece_valid_o(piece_valid), .piece_o(piece),
    .row_valid_o(row_valid), .row_o(read_o), .row_use_o(row_use),
    .release_valid_o(release_valid),
    .idle_o(slicer_idle)
  );

  assign read_valid_o = row_valid && !row_use.zeros;

  framer_emitter u_emitter (
    .clk_i, .rst_i,
    .room_o(piece_room), .piece_valid_i(piece_valid), .piece_i(piece),
    .row_valid_i(row_valid), .row_use_i(row_use), .data_valid_i, .data_i,
    .chunk_valid_o(plain_valid), .chunk_ready_i(plain_ready), .chunk_o(plain),
    .foretold_o(plain_foretold), .sealed_o(plain_sealed), .idle_o(emitter_idle)
  );

  stream_fifo #(.data_t(tag_t), .Depth(Tags), .NeverFull(1)) u_releases (
    .clk_i, .rst_i,
    .in_valid_i(release_valid), .in_ready_o(), .in_data_i(read_o.tag),
    .out_valid_o(released_valid_o), .out_ready_i(released_ready_i), .out_data_o(released_o),
    .level_o(release_level)
  );

  always_ff @(posedge clk_i) begin
    room_q       <= int'(push_level) < Depth - 4;
    share_room_q <= int'(share_level) < Depth - 4;
    read_quiet_o <= slicer_idle && !slice_valid;
    idle_o <= items_ready && appender_idle && walker_idle && slicer_idle && emitter_idle &&
        sealer_idle && !planning &&
        {push_level, slice_level, share_level, release_level} == '0 && !rst_i;
  end
endmodule
