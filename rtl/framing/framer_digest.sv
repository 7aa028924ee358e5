// Computes digests from rows that start at lane 0 and are zero past the data's end, one row
// per cycle. The register runs over those zeros too, and is then moved back.
//
// A chain's register is kept by tag, from the first time that each of its messages is sent. So a
// resend of the digest needs only the last message's rows. A cycle without a row must follow each
// message that carries its digest on.
module framer_digest
  import bridge_pkg::*;
  import framer_pkg::*;
  import framing_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  output logic        ready_o,

  input  logic        valid_i,
  input  logic        next_valid_i,  // valid_i and use_i, a cycle early.
  /* verilator lint_off UNUSEDSIGNAL */
  input  row_use_t    use_i,
  input  row_use_t    next_use_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  beat_t       data_i,

  output logic        valid_o,
  output logic [31:0] digest_o
);
  localparam int Steps = $bits(use_i.unused_dwords);

  logic             sums, summed_q, first_q, last_q;
  logic [31:0]      contribution, contribution_q, seed_q, advanced, rewound[Steps], crc_q[Steps+1];
  logic [Steps:0]   valid_q;
  logic [Steps-1:0] unused_dwords_q, back_q[Steps];

  assign sums = valid_i && use_i.digested;

  crc_step u_row (.enable_i(sums), .data_i, .crc_o(contribution));

  crc_step #(.Bytes(4), .Zeros(BeatBytes - 4)) u_advance (
    .enable_i(summed_q), .data_i(first_q ? seed_q : crc_q[0]), .crc_o(advanced)
  );

  for (genvar i = 0; i < Steps; i++) begin : g_rewind
    crc_step #(.Bytes(4), .Zeros(-4 - (4 << i))) u_back (
      .enable_i(valid_q[i] && back_q[i][i]), .data_i(crc_q[i]), .crc_o(rewound[i])
    );
  end

  typedef struct packed {
    part_t       parts;  // So many messages are in the register.
    logic [31:0] crc;
  } carry_t;

  carry_t carried, carry;
  logic   carries_q, is_new_q, forgets_q;
  part_t  parts_q;
  tag_t   tag_q;

  assign carry = '{parts: parts_q, crc: advanced ^ contribution_q};

  state_ram #(.data_t(carry_t), .Depth(Tags)) u_carries (
    .clk_i, .rst_i, .ready_o,
    .write_i(forgets_q || (summed_q && last_q && carries_q && is_new_q)),
    .write_addr_i(tag_q), .write_data_i(carry),
    .read_i(next_valid_i && next_use_i.chained), .read_addr_i(next_use_i.tag),
    .read_data_o(carried)
  );

  always_ff @(posedge clk_i) begin
    summed_q  <= sums && !rst_i;
    forgets_q <= valid_i && use_i.forgets && !rst_i;
    valid_q   <= rst_i ? '0 : {valid_q[Steps-1:0], summed_q && last_q && !carries_q};
    if (valid_i) begin
      tag_q   <= use_i.tag;
      parts_q <= use_i.forgets ? '0 : use_i.part + 1'b1;
    end
    if (sums) begin
      contribution_q  <= contribution;
      seed_q          <= use_i.chained && use_i.part != '0 ? carried.crc : use_i.seed;
      carries_q       <= use_i.carries;
      is_new_q        <= carried.parts == use_i.part;
      first_q         <= use_i.first;
      last_q          <= use_i.last;
      unused_dwords_q <= use_i.unused_dwords;
    end
    if (summed_q) begin
      crc_q[0]  <= carry.crc;
      back_q[0] <= unused_dwords_q;
    end
    for (int i = 0; i < Steps; i++) begin
      if (valid_q[i]) crc_q[i+1] <= back_q[i][i] ? rewound[i] : crc_q[i];
    end
    for (int i = 1; i < Steps; i++) if (valid_q[i-1]) back_q[i] <= back_q[i-1];
  end

  assign valid_o  = valid_q[Steps];
  assign digest_o = ~crc_q[Steps];

`ifndef SYNTHESIS
  chain_is_summed_in_order: assert property (@(posedge clk_i) disable iff (rst_i)
    sums && use_i.chained |-> carried.parts >= use_i.part);
`endif
endmodule
