// Gives a MAC whole frames: a pause frame first, and otherwise from the queues that are not paused,
// which share the link evenly by bytes.
module net_tx_port
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_i,

  input  logic [TxQueues-1:0] in_valid_i,
  output logic [TxQueues-1:0] in_ready_o,
  input  mac_beat_t           in_data_i[TxQueues],
  input  logic [TxQueues-1:0] paused_i,

  input  logic                pause_valid_i,
  output logic                pause_sent_o,
  input  beat_t               pause_i,

  output logic                tx_valid_o,
  input  logic                tx_ready_i,
  output beat_t               tx_data_o,
  output lane_mask_t          tx_keep_o,
  output logic                tx_last_o,

  output logic                sent_o,
  output logic                stalled_o  // It has frames, and neither queue could send for 33 us.
);
  localparam int StallCycles = 8192;

  logic                queue_q, in_frame_q, room, may_send, offer, move, switches;
  logic [TxQueues-1:0] wants;
  logic signed [8:0]   lead_q;  // Beats that queue 1 has sent more than queue 0, while both waited.
  mac_beat_t           beat;

  assign wants        = in_valid_i & ~paused_i;
  assign may_send     = in_frame_q || (!pause_valid_i && !paused_i[queue_q]);
  assign offer        = may_send && in_valid_i[queue_q];
  assign move         = offer && room;
  assign in_ready_o   = TxQueues'(may_send && room) << queue_q;
  assign pause_sent_o = pause_valid_i && !in_frame_q && room;
  assign switches     = wants[!queue_q] &&
      (move ? in_data_i[queue_q].last && queue_q == (lead_q >= 0) : !in_frame_q && !wants[queue_q]);

  always_comb begin
    beat = in_data_i[queue_q];
    if (pause_valid_i && !in_frame_q) begin
      beat = '{last: 1'b1, keep: lanes_below(lane_count_t'(MinFrameBytes)), data: pause_i};
    end
  end

  always_ff @(posedge clk_i) begin
    sent_o <= move && beat.last;
    if (move) in_frame_q <= !beat.last;
    if (move && wants[!queue_q]) lead_q <= lead_q + (queue_q ? 9'sd1 : -9'sd1);
    if (switches) queue_q <= !queue_q;
    if (rst_i) {queue_q, in_frame_q, lead_q} <= '0;
  end

  logic                         blocked_q;
  logic [$clog2(StallCycles):0] waited_q;

  assign stalled_o = waited_q[$clog2(StallCycles)];

  always_ff @(posedge clk_i) begin
    blocked_q <= !rst_i && in_valid_i != '0 && (paused_i == '1 || !room);
    waited_q  <= blocked_q ? waited_q + $bits(waited_q)'(!stalled_o) : '0;
  end

  stream_stage #(.data_t(mac_beat_t)) u_out (
    .clk_i, .rst_i,
    .in_valid_i(offer || (pause_valid_i && !in_frame_q)), .in_ready_o(room), .in_data_i(beat),
    .out_valid_o(tx_valid_o), .out_ready_i(tx_ready_i),
    .out_data_o({tx_last_o, tx_keep_o, tx_data_o})
  );
endmodule
