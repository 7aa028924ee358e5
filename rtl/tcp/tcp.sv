// TCP for established connections, between the network block and a framer. It knows no NVMe.
module tcp
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import net_pkg::*;
  import tcp_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  time_us_t    now_us_i,
  input  reg_req_t    reg_req_i,
  output reg_rsp_t    reg_rsp_o,
  output logic        irq_o,
  output logic        idle_o,
  output logic        broken_valid_o,  // A connection was reset, finished by its peer or given up.
  output conn_t       broken_o,
  output logic        backed_up_o,     // Bytes arrive faster than the parsers take them.

  input  logic        rx_segment_valid_i,
  output logic        rx_segment_ready_o,
  input  rx_segment_t rx_segment_i,
  input  logic        rx_beat_valid_i,
  output logic        rx_beat_ready_o,
  input  frame_beat_t rx_beat_i,

  // The payload of these segments goes from the framer straight to the network block.
  output logic        tx_segment_valid_o,
  input  logic        tx_segment_ready_i,
  output tx_segment_t tx_segment_o,
  input  logic        tx_queued_valid_i,
  input  tx_queued_t  tx_queued_i,
  input  port_level_t tx_level_i[EthPorts],

  output logic        delivery_valid_o,
  input  logic        delivery_ready_i,
  output delivery_t   delivery_o,
  output logic        chunk_valid_o,
  input  logic        chunk_ready_i,
  output chunk_t      chunk_o,
  input  logic        receipt_valid_i,
  output logic        receipt_ready_o,
  input  receipt_t    receipt_i,
  input  logic        window_cap_valid_i,
  input  window_cap_t window_cap_i,

  input  logic        push_valid_i,
  output logic        push_ready_o,
  input  push_t       push_i,
  output logic        pull_valid_o,
  input  logic        pull_ready_i,
  output pull_t       pull_o,
  input  logic        share_valid_i,
  output logic        share_ready_o,
  input  share_t      share_i
);
  localparam int RxDepth = 16;
  localparam int DeliveryDepth = 8192;
  localparam int PullDepth = 256;
  localparam int BurstDepth = 32;
  // Enough to keep the framer busy. Beyond it, waiting lets small responses share a segment.
  localparam int BurstsAhead = 6;

  localparam burst_bytes_t LargestMss = burst_bytes_t'(2 ** $bits(mss_t) - 1);

  // Receiving.
  logic                     order_valid, order_ready, rx_room_q, out_of_order, parked, bad_ack;
  logic                     bounds_read;
  conn_t                    bounds_conn;
  bounds_t                  bounds;
  receiver_order_t          order;
  logic                     new_extent_valid, extent_valid, extent_ready;
  extent_t                  new_extent, extent;
  logic                     new_delivery_valid, new_ack_valid, receiver_idle, trim_idle;
  delivery_t                new_delivery;
  sender_request_t          new_ack;
  logic [$clog2(RxDepth):0] extent_level, ack_level, store_order_level;
  logic                     new_store_order_valid, store_order_valid, store_order_ready;
  store_order_t             new_store_order, store_order;
  logic                     trimmed_valid, trimmed_ready, store_idle;
  chunk_t                   trimmed;
  park_chunks_t             spare_rows;
  logic                     query_valid, query_ready, answered;
  run_query_t               query;
  run_t                     listed;
  logic [$clog2(DeliveryDepth):0] delivery_level;

  tcp_receiver u_receiver (
    .clk_i, .rst_i,
    .segment_valid_i(rx_segment_valid_i), .segment_ready_o(rx_segment_ready_o),
    .segment_i(rx_segment_i),
    .order_valid_i(order_valid), .order_ready_o(order_ready), .order_i(order),
    .query_valid_i(query_valid), .query_ready_o(query_ready), .query_i(query),
    .listed_o(listed), .answered_o(answered),
    .bounds_read_o(bounds_read), .bounds_conn_o(bounds_conn), .bounds_i(bounds),
    .room_i(rx_room_q), .spare_i(spare_rows),
    .store_order_valid_o(new_store_order_valid), .store_order_o(new_store_order),
    .extent_valid_o(new_extent_valid), .extent_o(new_extent),
    .delivery_valid_o(new_delivery_valid), .delivery_o(new_delivery),
    .request_valid_o(new_ack_valid), .request_o(new_ack),
    .out_of_order_o(out_of_order), .parked_o(parked), .bad_ack_o(bad_ack), .idle_o(receiver_idle)
  );

  stream_fifo #(.data_t(extent_t), .Depth(RxDepth), .NeverFull(1), .Bypass(1)) u_extents (
    .clk_i, .rst_i,
    .in_valid_i(new_extent_valid), .in_ready_o(), .in_data_i(new_extent),
    .out_valid_o(extent_valid), .out_ready_i(extent_ready), .out_data_o(extent),
    .level_o(extent_level)
  );

  stream_fifo #(
    .data_t(delivery_t), .Depth(DeliveryDepth), .NeverFull(1), .Bypass(1)
  ) u_deliveries (
    .clk_i, .rst_i,
    .in_valid_i(new_delivery_valid), .in_ready_o(), .in_data_i(new_delivery),
    .out_valid_o(delivery_valid_o), .out_ready_i(delivery_ready_i), .out_data_o(delivery_o),
    .level_o(delivery_level)
  );

  stream_fifo #(.data_t(store_order_t), .Depth(RxDepth), .NeverFull(1), .Bypass(1)) u_store_orders (
    .clk_i, .rst_i,
    .in_valid_i(new_store_order_valid), .in_ready_o(), .in_data_i(new_store_order),
    .out_valid_o(store_order_valid), .out_ready_i(store_order_ready), .out_data_o(store_order),
    .level_o(store_order_level)
  );

  net_trim u_trim (
    .clk_i, .rst_i,
    .extent_valid_i(extent_valid), .extent_ready_o(extent_ready), .extent_i(extent),
    .beat_valid_i(rx_beat_valid_i), .beat_ready_o(rx_beat_ready_o), .beat_i(rx_beat_i),
    .chunk_valid_o(trimmed_valid), .chunk_ready_i(trimmed_ready), .chunk_o(trimmed),
    .idle_o(trim_idle)
  );

  // The hosts must pause while there is still room for all that is on the cable. The last segment
  // of a burst has nothing behind it, so its loss would cost its host a time-out.
  // A pause lasts 1 ms at most, since those that ignore it would keep the others stopped.
  logic        store_crowded, store_roomy, behind_q;
  logic [18:0] behind_for_q;

  always_ff @(posedge clk_i) begin
    if (store_roomy && int'(delivery_level) < DeliveryDepth / 2) behind_q <= 1'b0;
    if (store_crowded || int'(delivery_level) >= DeliveryDepth * 3 / 4) behind_q <= 1'b1;
    if (rst_i) behind_q <= 1'b0;
    behind_for_q <= !behind_q ? '0 : behind_for_q + 19'(!behind_for_q[18]);
    backed_up_o  <= behind_q && !behind_for_q[18];
  end

  // Beside those in the queue, two orders are in the store, and two on their way.
  tcp_store #(.OrdersAhead(RxDepth + 4)) u_store (
    .clk_i, .rst_i, .spare_o(spare_rows), .crowded_o(store_crowded), .roomy_o(store_roomy),
    .order_valid_i(store_order_valid), .order_ready_o(store_order_ready), .order_i(store_order),
    .in_valid_i(trimmed_valid), .in_ready_o(trimmed_ready), .in_i(trimmed),
    .out_valid_o(chunk_valid_o), .out_ready_i(chunk_ready_i), .out_o(chunk_o),
    .idle_o(store_idle)
  );

  // Everything that has work for the sender.
  localparam int FromAck = 0, FromReceipt = 1, FromPush = 2, FromTimer = 3, FromCommand = 4;
  localparam int FromTurn = 5, Sources = FromTurn + EthPorts;

  function automatic sender_request_t request_for(conn_t conn, sender_op_e kind);
    sender_request_t made = '0;
    made.conn    = conn;
    made.op.kind = kind;
    return made;
  endfunction

  logic [Sources-1:0] source_valid, source_ready;
  sender_request_t    sources[Sources], ack, request;
  logic               request_valid, request_ready;
  conn_t              due_conn, command_conn, turn_conn[EthPorts];
  command_e           command;

  stream_fifo #(.data_t(sender_request_t), .Depth(RxDepth), .NeverFull(1)) u_acks (
    .clk_i, .rst_i,
    .in_valid_i(new_ack_valid), .in_ready_o(), .in_data_i(new_ack),
    .out_valid_o(source_valid[FromAck]), .out_ready_i(source_ready[FromAck]), .out_data_o(ack),
    .level_o(ack_level)
  );

  assign source_valid[FromReceipt] = receipt_valid_i;
  assign source_valid[FromPush]    = push_valid_i;
  assign receipt_ready_o           = source_ready[FromReceipt];
  assign push_ready_o              = source_ready[FromPush];

  always_comb begin
    sources[FromAck]                = ack;
    sources[FromReceipt]            =
        request_for(receipt_i.conn, receipt_i.closed ? DO_RELEASE : DO_RECEIPT);
    sources[FromReceipt].op.taken   = receipt_i.bytes + delivery_bytes_t'(receipt_i.fin);
    sources[FromReceipt].op.bytes   =
        receipt_i.bytes > delivery_bytes_t'(LargestMss) ? LargestMss + 1'b1
                                                        : burst_bytes_t'(receipt_i.bytes);
    sources[FromReceipt].op.fin     = receipt_i.fin;
    sources[FromReceipt].op.refused = receipt_i.refused;
    sources[FromReceipt].op.reopen  = receipt_i.reopen;
    sources[FromReceipt].op.pause   = receipt_i.pause;
    sources[FromPush]               = request_for(push_i.conn, DO_PUSH);
    sources[FromPush].op.bytes      = push_i.bytes;
    sources[FromTimer]              = request_for(due_conn, DO_TIMER);
    sources[FromCommand]            = request_for(command_conn, DO_COMMAND);
    sources[FromCommand].op.command = command;
    for (int p = 0; p < EthPorts; p++) sources[FromTurn+p] = request_for(turn_conn[p], DO_TURN);
  end

  stream_arbiter #(.data_t(sender_request_t), .Inputs(Sources)) u_requests (
    .clk_i, .rst_i,
    .in_valid_i(source_valid), .in_ready_o(source_ready), .in_data_i(sources),
    .out_valid_o(request_valid), .out_ready_i(request_ready), .out_data_o(request)
  );

  // Sending.
  time_us_t                    now_q;
  settings_t                   settings;
  opening_t                    opening;
  logic                        tx_room_q, pipeline_room_q;
  logic [EthPorts-1:0]         port_room, port_vacant;
  logic                        new_pull_valid, new_burst_valid, burst_valid, burst_ready;
  pull_t                       new_pull;
  burst_t                      new_burst, burst;
  logic                        ask_valid, new_order_valid, event_valid, timers_valid;
  receiver_order_t             new_order;
  event_t                      new_event;
  timers_t                     timers;
  standing_t                   standing;
  logic                        bounds_idle;
  conn_t                       conn;
  port_t                       port;
  logic                        command_done, loaded_valid, may_warn;
  sender_t                     loaded;
  sender_tally_t               tally;
  logic                        sender_idle, timers_idle, scheduler_idle, segmenter_idle;
  logic [$clog2(PullDepth):0]  pull_level;
  logic [$clog2(BurstDepth):0] burst_level;
  logic [$clog2(Connections)+2:0] order_level;

  tcp_sender u_sender (
    .clk_i, .rst_i, .settings_i(settings), .now_i(now_q),
    .request_valid_i(request_valid), .request_ready_o(request_ready), .request_i(request),
    .opening_i(opening), .window_cap_valid_i, .window_cap_i, .may_warn_i(may_warn),
    .room_i(tx_room_q), .port_room_i(port_room), .port_vacant_i(port_vacant),
    .pull_valid_o(new_pull_valid), .pull_o(new_pull),
    .burst_valid_o(new_burst_valid), .burst_o(new_burst),
    .turn_valid_o(ask_valid),
    .order_valid_o(new_order_valid), .order_o(new_order),
    .event_valid_o(event_valid), .event_o(new_event),
    .timers_valid_o(timers_valid), .timers_o(timers), .standing_o(standing),
    .conn_o(conn), .port_o(port),
    .command_done_o(command_done), .loaded_o(loaded), .loaded_valid_o(loaded_valid),
    .tally_o(tally), .idle_o(sender_idle)
  );

  tcp_bounds u_bounds (
    .clk_i, .rst_i,
    .standing_valid_i(timers_valid), .standing_conn_i(conn), .standing_i(standing),
    .read_i(bounds_read), .read_conn_i(bounds_conn), .bounds_o(bounds),
    .idle_o(bounds_idle)
  );

  // The receiver may itself be waiting for the sender, so this queue must never push back. A
  // connection has at most an opening, one rewind and two closings in it.
  stream_fifo #(.data_t(receiver_order_t), .Depth(4 * Connections), .NeverFull(1)) u_orders (
    .clk_i, .rst_i,
    .in_valid_i(new_order_valid), .in_ready_o(), .in_data_i(new_order),
    .out_valid_o(order_valid), .out_ready_i(order_ready), .out_data_o(order),
    .level_o(order_level)
  );

  stream_fifo #(.data_t(pull_t), .Depth(PullDepth), .NeverFull(1), .Bypass(1)) u_pulls (
    .clk_i, .rst_i,
    .in_valid_i(new_pull_valid), .in_ready_o(), .in_data_i(new_pull),
    .out_valid_o(pull_valid_o), .out_ready_i(pull_ready_i), .out_data_o(pull_o),
    .level_o(pull_level)
  );

  stream_fifo #(.data_t(burst_t), .Depth(BurstDepth), .NeverFull(1), .Bypass(1)) u_bursts (
    .clk_i, .rst_i,
    .in_valid_i(new_burst_valid), .in_ready_o(), .in_data_i(new_burst),
    .out_valid_o(burst_valid), .out_ready_i(burst_ready), .out_data_o(burst),
    .level_o(burst_level)
  );

  logic               aligned_valid, aligned_ready;
  burst_t             aligned;
  port_t              surplus_port;
  logic signed [15:0] surplus;

  tcp_aligner u_aligner (
    .clk_i, .rst_i,
    .in_valid_i(burst_valid), .in_ready_o(burst_ready), .in_data_i(burst),
    .share_valid_i, .share_ready_o, .share_i,
    .out_valid_o(aligned_valid), .out_ready_i(aligned_ready), .out_data_o(aligned),
    .port_o(surplus_port), .surplus_o(surplus)
  );

  tcp_segmenter u_segmenter (
    .clk_i, .rst_i,
    .burst_valid_i(aligned_valid), .burst_ready_o(aligned_ready), .burst_i(aligned),
    .query_valid_o(query_valid), .query_ready_i(query_ready), .query_o(query),
    .listed_i(listed), .answered_i(answered),
    .segment_valid_o(tx_segment_valid_o), .segment_ready_i(tx_segment_ready_i),
    .segment_o(tx_segment_o),
    .idle_o(segmenter_idle)
  );

  // The other half is for the last burst granted, for headers and for control frames.
  net_tx_scheduler #(.LimitBytes(PortFifoBeats * BeatBytes / 2)) u_tx_scheduler (
    .clk_i, .rst_i,
    .ask_valid_i(ask_valid), .ask_conn_i(conn),
    .granted_valid_i(new_burst_valid), .port_i(port),
    .granted_bytes_i(new_burst.bytes + (new_burst.whole ? WithheldCharge : '0)),
    .surplus_i(surplus), .surplus_port_i(surplus_port),
    .queued_valid_i(tx_queued_valid_i), .queued_i(tx_queued_i), .level_i(tx_level_i),
    .pipeline_room_i(pipeline_room_q), .room_o(port_room), .vacant_o(port_vacant),
    .turn_valid_o(source_valid[FromTurn+:EthPorts]),
    .turn_ready_i(source_ready[FromTurn+:EthPorts]),
    .turn_conn_o(turn_conn),
    .idle_o(scheduler_idle)
  );

  deadline_sweep u_timers (
    .clk_i, .rst_i, .now_i(now_q),
    .write_i(timers_valid), .write_conn_i(conn), .write_timers_i(timers),
    .due_valid_o(source_valid[FromTimer]), .due_ready_i(source_ready[FromTimer]),
    .due_conn_o(due_conn),
    .idle_o(timers_idle)
  );

  assign broken_valid_o = event_valid && new_event.kind != EVENT_BLACK_HOLE;
  assign broken_o       = new_event.conn;

  tcp_control u_control (
    .clk_i, .rst_i, .reg_req_i, .reg_rsp_o, .irq_o,
    .settings_o(settings), .opening_o(opening),
    .command_valid_o(source_valid[FromCommand]), .command_ready_i(source_ready[FromCommand]),
    .command_conn_o(command_conn), .command_o(command), .command_done_i(command_done),
    .loaded_valid_i(loaded_valid), .loaded_i(loaded),
    .event_valid_i(event_valid), .event_i(new_event), .may_warn_o(may_warn), .tally_i(tally),
    .out_of_order_i(out_of_order), .parked_i(parked), .bad_ack_i(bad_ack)
  );

  always_ff @(posedge clk_i) begin
    now_q           <= now_us_i;
    rx_room_q       <= int'(extent_level) < RxDepth - 3 &&
        int'(delivery_level) < DeliveryDepth - 3 &&
        int'(ack_level) < RxDepth - 3 && int'(store_order_level) < RxDepth - 3;
    tx_room_q       <= int'(pull_level) < PullDepth - 8;
    pipeline_room_q <= int'(burst_level) < BurstsAhead;
    idle_o <= receiver_idle && trim_idle && sender_idle && timers_idle && scheduler_idle &&
        segmenter_idle && !request_valid && delivery_level == '0 && ack_level == '0 &&
        order_level == '0 && pull_level == '0 && burst_level == '0 && store_idle &&
        store_order_level == '0 && bounds_idle && !rst_i;
  end
endmodule
