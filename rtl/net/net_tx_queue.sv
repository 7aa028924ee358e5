// One of a port's transmit queues. A frame leaves once it is sealed, or known to stay ahead of the
// MAC; so without gaps and with its checksums or ICRC in place, padded to the minimum length.
// Frames for a link that is down are discarded.
module net_tx_queue
  import bridge_pkg::*;
  import header_pkg::*;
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
    // Where the checksums lie: the first from the IP header, the others from the header after it.
    localparam int Ipv4At = 10, TcpAt = 16, IcmpAt = 2;
    localparam int Ipv4 = EthHeaderBytes + Ipv4At, Tcp = EthHeaderBytes + Ipv4HeaderBytes + TcpAt;
    localparam int Icmpv6 = EthHeaderBytes + Ipv6HeaderBytes + IcmpAt;
    localparam int Tcpv6 = EthHeaderBytes + Ipv6HeaderBytes + TcpAt - BeatBytes;

    seal_t seal;
    logic  second_q;

    assign seal = seal_bits;

    always_ff @(posedge clk_i) if (move) second_q <= first_q;

    // The field is zero so far.
    function automatic beat_t with_sum(beat_t beat, int at, logic [15:0] sum);
      beat_t made = beat;
      if (seal.layout.has_tag) made[at+VlanTagBytes+:2] |= {sum[7:0], sum[15:8]};
      else made[at+:2] |= {sum[7:0], sum[15:8]};
      return made;
    endfunction

    always_comb begin
      automatic checksums_t sums = seal.checksums;
      finished = stored;
      if (sealed && first_q) finished.keep |= lanes_below(lane_count_t'(MinFrameBytes));
      if (sealed && seal.summed) begin
        if (!seal.layout.ipv6) begin
          if (first_q) begin
            finished.data = with_sum(with_sum(stored.data, Ipv4, sums.ip), Tcp, sums.transport);
          end
        end else if (seal.icmp) begin
          if (first_q) finished.data = with_sum(stored.data, Icmpv6, sums.transport);
        end else if (second_q && !first_q) begin
          finished.data = with_sum(stored.data, Tcpv6, sums.transport);
        end
      end
    end
  end

  // A count takes less block RAM than a mask.
  typedef struct packed {
    logic        last;
    lane_count_t count;
    beat_t       data;
  } counted_t;

  counted_t counted, kept;

  always_comb begin
    counted = '{last: beat_i.last, count: lane_count_t'(BeatBytes), data: beat_i.data};
    if (beat_valid_i && beat_i.last) counted.count = count_lanes(beat_i.keep);
  end

  assign stored = '{last: kept.last, keep: lanes_below(kept.count), data: kept.data};

  stream_fifo #(.data_t(counted_t), .Depth(PortFifoBeats), .NeverFull(1)) u_beats (
    .clk_i, .rst_i,
    .in_valid_i(beat_valid_i), .in_ready_o(), .in_data_i(counted),
    .out_valid_o(is_stored), .out_ready_i(move), .out_data_o(kept),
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
