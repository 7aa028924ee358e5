// One of a port's transmit queues. A frame leaves once it is sealed, or known to stay ahead of the
// MAC; so without gaps and with its checksums or ICRC in place, padded to the minimum length.
// Frames for a link that is down are discarded.
module net_tx_queue
  import bridge_pkg::*;
  import net_pkg::*;
#(
  parameter  bit Roce     = 1'b0,
  localparam int SealBits = Roce ? $bits(packet_seal_t) : $bits(seal_t)
) (
  input  logic                clk_i,
  input  logic                rst_i,

  output logic                room_o,
  output port_level_t         level_o,
  input  logic                beat_valid_i,
  input  mac_beat_t           beat_i,  // Zero outside `keep`, and in the fields that a seal fills.
  input  logic                ahead_i,  // After the seals of all earlier frames, before its own.
  input  logic                seal_valid_i,
  input  logic [SealBits-1:0] seal_i,

  input  logic                link_up_i,
  output logic                out_valid_o,
  input  logic                out_ready_i,
  output mac_beat_t           out_data_o,

  output logic                idle_o
);
  localparam int InFlight = 8;  // Beats of the frame before, on their way here.
  localparam int LongestBeats = Roce ? PageBytes / BeatBytes + 2 : MaxFrameBeats;

  logic                sealed, first_q, link_up_q, discarding_q, discard, stage_ready, move;
  logic                ahead_q, cleared;
  /* verilator lint_off UNUSEDSIGNAL */
  logic                is_stored;
  /* verilator lint_on UNUSEDSIGNAL */
  port_level_t         seals;
  logic [SealBits-1:0] seal_bits;
  mac_beat_t           stored, finished;

  assign discard = first_q ? !link_up_q : discarding_q;
  assign cleared = sealed || ahead_q;
  assign move    = cleared && (discard || stage_ready);
  assign idle_o  = level_o == '0 && !out_valid_o;

  always_ff @(posedge clk_i) begin
    room_o    <= level_o < port_level_t'(PortFifoBeats - LongestBeats - InFlight);
    link_up_q <= link_up_i;
    ahead_q   <= !rst_i && ((ahead_i && seals == '0) || (ahead_q && !sealed));
    if (move) begin
      first_q      <= stored.last;
      discarding_q <= discard;
    end
    if (rst_i) first_q <= 1'b1;
  end

  if (Roce) begin : g_icrc
    localparam int Halves = BeatBytes / 2;

    /* verilator lint_off UNUSEDSIGNAL */
    packet_seal_t seal;
    /* verilator lint_on UNUSEDSIGNAL */
    logic [7:0]   index_q;

    assign seal = seal_bits;

    always_ff @(posedge clk_i) begin
      if (move) index_q <= stored.last ? '0 : index_q + 1'b1;
      if (rst_i) index_q <= '0;
    end

    // The ICRC's upper half is always in the last beat; its lower half may be in the one before.
    function automatic beat_t add_icrc(beat_t beat, logic lower, logic upper);
      logic [Halves-1:0][15:0] halves = beat;
      for (int i = 1; i < Halves; i += 2) begin
        if (int'(seal.offset[5:2]) == i / 2) begin
          if (lower) halves[i] |= seal.icrc[15:0];
          if (upper) halves[(i+1)%Halves] |= seal.icrc[31:16];
        end
      end
      return halves;
    endfunction

    always_comb begin
      finished = stored;
      if (sealed) finished.data = add_icrc(stored.data, index_q == seal.offset[13:6], stored.last);
    end
  end else begin : g_checksums
    seal_t seal;

    assign seal = seal_bits;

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
  end

  stream_fifo #(.data_t(mac_beat_t), .Depth(PortFifoBeats), .NeverFull(1)) u_beats (
    .clk_i, .rst_i,
    .in_valid_i(beat_valid_i), .in_ready_o(), .in_data_i(beat_i),
    .out_valid_o(is_stored), .out_ready_i(move), .out_data_o(stored),
    .level_o
  );

  stream_fifo #(
    .data_t(logic [SealBits-1:0]), .Depth(PortFifoBeats), .NeverFull(1), .Bypass(1)
  ) u_seals (
    .clk_i, .rst_i,
    .in_valid_i(seal_valid_i), .in_ready_o(), .in_data_i(seal_i),
    .out_valid_o(sealed), .out_ready_i(move && stored.last), .out_data_o(seal_bits),
    .level_o(seals)
  );

  stream_stage #(.data_t(mac_beat_t)) u_out (
    .clk_i, .rst_i,
    .in_valid_i(cleared && !discard), .in_ready_o(stage_ready), .in_data_i(finished),
    .out_valid_o, .out_ready_i, .out_data_o
  );

`ifndef SYNTHESIS
  beats_stay_ahead: assert property (@(posedge clk_i) disable iff (rst_i)
    move |-> is_stored && (sealed || !stored.last));
`endif
endmodule
