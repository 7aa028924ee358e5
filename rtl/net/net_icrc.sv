// Each RoCEv2 frame's ICRC, XORed with what its ICRC field holds: zero for a good frame, and the
// value to fill in for one whose field is zero. It appears ChecksumLatency cycles after the last
// beat, and means nothing for any other frame.
//
// The register runs over whole beats, with zeros around the packet, and is then moved back.
module net_icrc
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  logic        valid_i,
  input  logic        first_i,
  input  logic        last_i,
  input  beat_t       data_i,
  input  layout_t     layout_i,  // With the first beat.

  output logic [31:0] icrc_o
);
  localparam logic [31:0] Polynomial = 32'hEDB88320;
  localparam int Stages = ChecksumLatency - 1;
  // The ICRC starts with eight bytes of ones, of which the register's initial ones cancel four.
  localparam int LeadBytes = 4;
  localparam int SpareBytes = 2;  // A packet ends this far short of a multiple of 4.

  // The lead, and the fields that a router may change.
  function automatic two_beats_t ones_for(layout_t layout);
    transport_t transport = '0;
    body_t      body = '0;
    {transport.roce.udp.checksum, transport.roce.bth.fecn, transport.roce.bth.becn} = '1;
    transport.roce.bth.reserved = '1;
    if (layout.ipv6) {body.ipv6.traffic_class, body.ipv6.flow_label, body.ipv6.hop_limit} = '1;
    else {body.ipv4.header.tos, body.ipv4.header.ttl, body.ipv4.header.header_checksum} = '1;
    return place_transport(layout, transport) | two_beats_t'(reverse_bytes(
      {{LeadBytes{8'hFF}}, body, (8 * (BeatBytes - LeadBytes) - $bits(body))'(0)}
    )) << 8 * (int'(ip_offset(layout.has_tag)) - LeadBytes);
  endfunction

  localparam two_beats_t Ones[4] = '{ones_for(0), ones_for(1), ones_for(2), ones_for(3)};

  logic               is_udp_q, starts_q, second_q, taken_q, counts;
  layout_t            layout_q;
  logic [3:2]         counts_q;
  logic [3:1]         first_q;
  logic [Stages:1]    last_q;
  logic signed [16:0] left_q;  // Bytes from this beat's start to the end of the IP packet.
  logic [3:0]         spare_dwords_q[2:5];
  beat_t              data_q, masked_q;
  logic [31:0]        contribution, contribution_q, advanced, crc_q, halfway_q, rewound_q, field;

  assign counts = taken_q && is_udp_q && left_q > 0;

  crc_step #(.Polynomial(Polynomial)) u_beat (
    .enable_i(counts_q[2]), .data_i(masked_q), .crc_o(contribution)
  );

  crc_step #(.Bytes(4), .Zeros(BeatBytes - 4), .Polynomial(Polynomial)) u_advance (
    .enable_i(counts_q[3]), .data_i(crc_q), .crc_o(advanced)
  );

  // Two bits of the distance in each of two cycles.
  for (genvar step = 0; step < 2; step++) begin : g_rewind
    logic [1:0]  digit;
    logic [31:0] moved[4];

    assign digit    = spare_dwords_q[4+step][2*step+:2];
    assign moved[0] = step == 0 ? crc_q : halfway_q;

    for (genvar i = 1; i < 4; i++) begin : g_distance
      crc_step #(.Bytes(4), .Zeros(-4 - (4 * i << 2 * step)), .Polynomial(Polynomial)) u_back (
        .enable_i(last_q[4+step] && digit == i), .data_i(step == 0 ? crc_q : halfway_q),
        .crc_o(moved[i])
      );
    end
  end

  crc_step #(.Bytes(4), .Zeros(-4 - SpareBytes - IcrcBytes), .Polynomial(Polynomial)) u_field (
    .enable_i(last_q[6]), .data_i(rewound_q), .crc_o(field)
  );

  always_ff @(posedge clk_i) begin
    taken_q  <= valid_i;
    counts_q <= {counts_q[2], counts};
    first_q  <= {first_q[2:1], valid_i && first_i};
    last_q   <= {last_q[Stages-1:2], last_q[1] && is_udp_q, valid_i && last_i};

    if (valid_i && (first_i || is_udp_q)) begin
      data_q   <= data_i;
      left_q   <= left_q - 17'(BeatBytes);
      starts_q <= first_i;
      second_q <= starts_q && !first_i;
      if (first_i) begin
        /* verilator lint_off UNUSEDSIGNAL */
        automatic headers_t headers = parse_headers(data_i, layout_i);
        /* verilator lint_on UNUSEDSIGNAL */
        is_udp_q <= headers.ip.protocol == ProtocolUdp;
        layout_q <= headers.layout;
        left_q   <= 17'(headers.ip.length) + 17'(length_offset(headers.layout));
      end
    end
    if (counts) begin
      automatic lane_mask_t keep = left_q[15:6] != '0 ? '1 : lanes_below({1'b0, left_q[5:0]});
      automatic beat_t      ones = '0;
      if (starts_q) begin
        keep &= ~lanes_below(ip_offset(layout_q.has_tag));
        ones = Ones[layout_q][0];
      end
      if (second_q) ones = Ones[layout_q][1];
      masked_q          <= keep_lanes(data_q, keep) | ones;
      spare_dwords_q[2] <= ~left_q[5:2];
    end
    if (counts_q[2]) begin
      contribution_q    <= contribution;
      spare_dwords_q[3] <= spare_dwords_q[2];
    end
    if (counts_q[3]) begin
      crc_q             <= contribution_q ^ (first_q[3] ? '0 : advanced);
      spare_dwords_q[4] <= spare_dwords_q[3];
    end
    if (last_q[4]) begin
      halfway_q         <= g_rewind[0].moved[g_rewind[0].digit];
      spare_dwords_q[5] <= spare_dwords_q[4];
    end
    if (last_q[5]) rewound_q <= g_rewind[1].moved[g_rewind[1].digit];
    if (last_q[6]) icrc_o <= ~field;
    if (rst_i) {taken_q, counts_q, last_q} <= '0;
  end
endmodule
