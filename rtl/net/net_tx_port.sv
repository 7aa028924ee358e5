// One MAC's transmit FIFO. A frame leaves only once it is whole, so without gaps and with its
// checksums in place, padded to the minimum length. Frames for a link that is down are discarded.
module net_tx_port
  import bridge_pkg::*;
  import net_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  output logic        room_o,
  output port_level_t level_o,
  input  logic        beat_valid_i,
  input  logic        beat_last_i,
  input  lane_mask_t  beat_keep_i,
  input  beat_t       beat_data_i,  // Zero outside beat_keep_i.
  input  logic        seal_valid_i,
  input  seal_t       seal_i,

  input  logic        link_up_i,
  output logic        tx_valid_o,
  input  logic        tx_ready_i,
  output beat_t       tx_data_o,
  output lane_mask_t  tx_keep_o,
  output logic        tx_last_o,

  output logic        sent_o,
  output logic        idle_o
);
  localparam int InFlight = 8;  // Beats of the frame before, on their way here.

  typedef struct packed {
    logic       last;
    lane_mask_t keep;
    beat_t      data;
  } mac_beat_t;

  logic     sealed, first_q, link_up_q, discarding_q, discard, stage_ready, move;
  seal_t    seal;
  mac_beat_t stored, finished;

  assign discard = first_q ? !link_up_q : discarding_q;
  assign move    = sealed && (discard || stage_ready);
  assign idle_o  = level_o == '0 && !tx_valid_o;

  always_ff @(posedge clk_i) begin
    room_o    <= level_o < port_level_t'(PortFifoBeats - MaxFrameBeats - InFlight);
    link_up_q <= link_up_i;
    sent_o    <= move && stored.last && !discard;
    if (move) begin
      first_q      <= stored.last;
      discarding_q <= discard;
    end
    if (rst_i) first_q <= 1'b1;
  end

  // The checksum fields are zero so far, so a head that holds nothing else can be ORed in.
  function automatic beat_t add_checksums(beat_t beat, checksums_t checksums);
    head_t head = '0;
    head.vlan                    = is_tagged(parse_head(beat)) ? {EthertypeVlan, 16'b0} : '0;
    head.body.ip.header_checksum = checksums.ip;
    head.body.tcp.checksum       = checksums.tcp;
    return beat | format_head(head);
  endfunction

  always_comb begin
    finished = stored;
    if (sealed && first_q) begin
      finished.keep |= lanes_below(lane_count_t'(MinFrameBytes));
      if (seal.is_segment) finished.data = add_checksums(stored.data, seal.checksums);
    end
  end

  stream_fifo #(.data_t(mac_beat_t), .Depth(PortFifoBeats), .NeverFull(1)) u_beats (
    .clk_i, .rst_i,
    .in_valid_i(beat_valid_i), .in_ready_o(), .in_data_i('{beat_last_i, beat_keep_i, beat_data_i}),
    .out_valid_o(), .out_ready_i(move), .out_data_o(stored),
    .level_o
  );

  stream_fifo #(.data_t(seal_t), .Depth(PortFifoBeats), .NeverFull(1)) u_seals (
    .clk_i, .rst_i,
    .in_valid_i(seal_valid_i), .in_ready_o(), .in_data_i(seal_i),
    .out_valid_o(sealed), .out_ready_i(move && stored.last), .out_data_o(seal),
    .level_o()
  );

  stream_stage #(.data_t(mac_beat_t)) u_out (
    .clk_i, .rst_i,
    .in_valid_i(sealed && !discard), .in_ready_o(stage_ready), .in_data_i(finished),
    .out_valid_o(tx_valid_o), .out_ready_i(tx_ready_i),
    .out_data_o({tx_last_o, tx_keep_o, tx_data_o})
  );
endmodule
