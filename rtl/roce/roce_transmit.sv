// Everything between the two context engines and the network: turns to send, and packets.
module roce_transmit
  import bridge_pkg::*;
  import buffer_pkg::*;
  import net_pkg::*;
  import rdma_pkg::*;
  import roce_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_i,

  input  logic                work_valid_i,
  input  work_t               work_i,

  input  logic                ask_valid_i,  // For burst_i.conn.
  output logic [EthPorts-1:0] turn_valid_o,
  input  logic [EthPorts-1:0] turn_ready_i,
  output conn_t               turn_conn_o[EthPorts],
  output logic                burst_room_o,  // For four more.
  input  logic                burst_valid_i,
  input  burst_t              burst_i,

  output logic [EthPorts-1:0] port_quiet_o,
  output logic [EthPorts-1:0] port_room_o,
  output logic                reply_room_o,  // For four more.
  input  logic                reply_valid_i,
  input  reply_t              reply_i,

  input  logic                read_quiet_i,
  output logic                read_steady_o,
  output logic                read_valid_o,
  input  logic                read_ready_i,
  output buffer_addr_t        read_o,
  input  logic                data_valid_i,
  input  beat_t               data_i,
  output logic                sent_valid_o,
  input  logic                sent_ready_i,
  output tag_t                sent_o,

  input  port_level_t         level_i[EthPorts],
  output logic                packet_valid_o,
  input  logic                packet_ready_i,
  output tx_packet_t          packet_o,
  output logic                chunk_valid_o,
  input  logic                chunk_ready_i,
  output chunk_t              chunk_o,
  output logic                steady_o,

  output logic                idle_o
);
  localparam int Depth = 32;
  // Three packets of the largest size keep a link busy. Six more turns may be under way by the
  // time that this limit is seen, and replies are not charged at all.
  localparam int TurnLimitBeats = 192;
  localparam int ReplyLimitBeats = PortFifoBeats * 3 / 4;
  localparam int FromWork = 0, FromReply = 1;

  logic       gathered_valid, turns_idle, segmenter_idle, gather_idle, chosen_valid, chosen_ready;
  tx_queued_t gathered;
  logic [1:0] source_valid, source_ready;
  outgoing_t  sources[2], chosen;
  reply_t     reply;

  logic [$clog2(Depth):0] reply_level;

  net_tx_scheduler #(.LimitBytes(TurnLimitBeats * BeatBytes)) u_tx_scheduler (
    .clk_i, .rst_i,
    .ask_valid_i, .ask_conn_i(burst_i.conn), .port_i(burst_i.port),
    .granted_valid_i(burst_valid_i), .granted_bytes_i(15'({burst_i.cost, lane_t'(0)})),
    .surplus_i('0), .surplus_port_i('0),
    .queued_valid_i(gathered_valid), .queued_i(gathered), .level_i,
    .pipeline_room_i(burst_room_o), .room_o(), .vacant_o(),
    .turn_valid_o, .turn_ready_i, .turn_conn_o,
    .idle_o(turns_idle)
  );

  roce_segmenter u_segmenter (
    .clk_i, .rst_i, .work_valid_i, .work_i,
    .room_o(burst_room_o), .burst_valid_i, .burst_i,
    .out_valid_o(source_valid[FromWork]), .out_ready_i(source_ready[FromWork]),
    .out_o(sources[FromWork]),
    .idle_o(segmenter_idle)
  );

  stream_fifo #(.data_t(reply_t), .Depth(Depth), .NeverFull(1)) u_replies (
    .clk_i, .rst_i,
    .in_valid_i(reply_valid_i), .in_ready_o(), .in_data_i(reply_i),
    .out_valid_o(source_valid[FromReply]), .out_ready_i(source_ready[FromReply]),
    .out_data_o(reply), .level_o(reply_level)
  );

  function automatic outgoing_t packet_for(reply_t what);
    outgoing_t packet = '{
      conn: what.conn, opcode: OpCnp, lead_bytes: 5'(CnpReservedBytes), default: '0
    };
    if (!what.is_cnp) begin
      packet.opcode              = OpAcknowledge;
      packet.psn                 = what.psn;
      packet.lead_bytes          = 5'(AethBytes);
      packet.lead[AethBytes-1:0] = {<<8{what.aeth}};
    end
    return packet;
  endfunction

  assign sources[FromReply] = packet_for(reply);

  stream_arbiter #(.data_t(outgoing_t), .Inputs(2)) u_order (
    .clk_i, .rst_i,
    .in_valid_i(source_valid), .in_ready_o(source_ready), .in_data_i(sources),
    .out_valid_o(chosen_valid), .out_ready_i(chosen_ready), .out_data_o(chosen)
  );

  roce_tx_reader u_tx_reader (
    .clk_i, .rst_i,
    .in_valid_i(chosen_valid), .in_ready_o(chosen_ready), .in_i(chosen),
    .read_quiet_i, .read_steady_o, .read_valid_o, .read_ready_i, .read_o, .data_valid_i, .data_i,
    .packet_valid_o, .packet_ready_i, .packet_o, .chunk_valid_o, .chunk_ready_i, .chunk_o,
    .steady_o, .gathered_valid_o(gathered_valid), .gathered_o(gathered),
    .sent_valid_o, .sent_ready_i, .sent_o,
    .idle_o(gather_idle)
  );

  always_ff @(posedge clk_i) begin
    reply_room_o <= int'(reply_level) < Depth - 6;
    for (int p = 0; p < EthPorts; p++) begin
      port_quiet_o[p] <= level_i[p] == '0 && segmenter_idle && reply_level == '0;
      port_room_o[p]  <= int'(level_i[p]) < ReplyLimitBeats;
    end
  end

  assign idle_o = turns_idle && segmenter_idle && reply_level == '0 && !chosen_valid && gather_idle;
endmodule
