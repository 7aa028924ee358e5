// The ones-complement sums of each frame's IPv4 header, and of its TCP segment or ICMPv6 message
// with the pseudo-header. They are all ones in a good frame, and appear ChecksumLatency cycles
// after its last beat. For a frame without such a header, or with IP options, they mean nothing.
module net_checksums
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,

  input  logic       valid_i,
  input  logic       first_i,
  input  beat_t      data_i,
  input  layout_t    layout_i,  // With the first beat.

  output checksums_t sums_o
);
  localparam int Stages = ChecksumLatency - 1;
  localparam int Ipv4Addresses = 2 * $bits(ipv4_addr_t) / 8;
  localparam int Ipv6Addresses = 2 * $bits(ip_addr_t) / 8;

  logic [Stages:1] valid_q, first_q;

  always_ff @(posedge clk_i) begin
    valid_q <= rst_i ? '0 : {valid_q[Stages-1:1], valid_i};
    first_q <= {first_q[Stages-1:1], valid_i && first_i};
  end

  beat_t                      data_q;
  lane_count_t                skip_q;
  logic signed [16:0]         left_q;  // Bytes from this beat's end to the end of the IP packet.
  ipv4_header_t               ip_q;
  logic [15:0]                length_q;
  logic                       ipv6_q, icmp_q;
  logic [9:0][15:0]           ip_words;
  beat_t                      words_q;
  word_sum_t                  words_sum;
  logic [17:0]                ip_parts_q[3];
  logic [19:0]                ip_total_q;
  logic [15:0]                pseudo_q[2:4], ip_sum_q[5:6];
  logic [28:0]                total_q;
  logic [16:0]                folded_q, ip_folded_q;

  assign ip_words = ip_q;

  beat_sum u_words (.clk_i, .valid_i(valid_q[2]), .data_i(words_q), .sum_o(words_sum));

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      data_q <= data_i;
      skip_q <= '0;
      left_q <= left_q - 17'(BeatBytes);
      if (first_i) begin
        /* verilator lint_off UNUSEDSIGNAL */
        automatic headers_t headers = parse_headers(data_i, layout_i);
        /* verilator lint_on UNUSEDSIGNAL */
        ip_q     <= headers.head.body.ipv4.header;
        length_q <= headers.ip.length;
        ipv6_q   <= layout_i.ipv6;
        icmp_q   <= headers.head.body.ipv6.next_header == ProtocolIcmpv6;
        skip_q <= layout_i.ipv6 ? transport_offset(layout_i, -Ipv6Addresses)
                                : transport_offset(layout_i, -Ipv4Addresses);
        left_q <= 17'(headers.ip.length) + {11'('1), lane_t'(length_offset(layout_i))};
      end
    end

    // The addresses come just before the segment, so one range holds most of the pseudo-header.
    if (valid_q[1]) begin
      automatic lane_mask_t in_packet = !left_q[16] ? '1 :
          left_q[15:6] == '1 ? lanes_below({1'b0, left_q[5:0]}) : '0;
      words_q <= reverse_bytes(keep_lanes(data_q, in_packet & ~lanes_below(skip_q)));
    end
    if (valid_q[4]) total_q <= (first_q[4] ? 29'(pseudo_q[4]) : total_q) + 29'(words_sum);
    if (valid_q[5]) folded_q <= fold(32'(total_q));
    if (valid_q[6]) sums_o.transport <= 16'(fold(32'(folded_q)));

    if (first_q[1]) begin
      pseudo_q[2] <= length_q + (!ipv6_q ? 16'(int'(ProtocolTcp) - Ipv4HeaderBytes)
          : 16'(icmp_q ? ProtocolIcmpv6 : ProtocolTcp));
      ip_parts_q[0] <= 18'(ip_words[0]) + 18'(ip_words[1]) + 18'(ip_words[2]) + 18'(ip_words[3]);
      ip_parts_q[1] <= 18'(ip_words[4]) + 18'(ip_words[5]) + 18'(ip_words[6]);
      ip_parts_q[2] <= 18'(ip_words[7]) + 18'(ip_words[8]) + 18'(ip_words[9]);
    end
    if (first_q[2]) begin
      pseudo_q[3] <= pseudo_q[2];
      ip_total_q  <= 20'(ip_parts_q[0]) + 20'(ip_parts_q[1]) + 20'(ip_parts_q[2]);
    end
    if (first_q[3]) begin
      pseudo_q[4] <= pseudo_q[3];
      ip_folded_q <= fold(32'(ip_total_q));
    end
    if (first_q[4]) ip_sum_q[5] <= 16'(fold(32'(ip_folded_q)));
    if (first_q[5]) ip_sum_q[6] <= ip_sum_q[5];
    if (first_q[6]) sums_o.ip <= ip_sum_q[6];
  end
endmodule
