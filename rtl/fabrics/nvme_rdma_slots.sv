// Finds a slot for each command that has inline data, or says that there is none now.
module nvme_rdma_slots
  import bridge_pkg::*;
  import fabric_pkg::*;
  import rdma_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  logic        options_valid_i,
  input  conn_t       options_conn_i,
  input  logic        options_io_i,
  input  logic        slot_hold_valid_i,
  input  slot_hold_t  slot_hold_i,

  input  logic        claim_valid_i,
  input  conn_t       claim_conn_i,
  output logic        grant_valid_o,
  output grant_t      grant_o,
  input  spare_use_t  spare_use_i,
  output spare_t      spare_o,

  output logic [1:0]  slot_want_o,
  input  slot_offer_t slot_offer_i[2],
  output logic [1:0]  slot_take_o,

  output logic        idle_o
);
  localparam int Claim = 0, Spare = 1, Readers = 2;

  logic [Readers-1:0] reads, io, held, kinds_cleared, holds_cleared;
  conn_t              conns[Readers];

  assign reads  = {spare_use_i.expects, claim_valid_i};
  assign conns  = '{claim_conn_i, spare_use_i.conn};
  assign idle_o = kinds_cleared == '1 && holds_cleared == '1;

  for (genvar i = 0; i < Readers; i++) begin : g_reader
    state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_kinds (
      .clk_i, .rst_i, .ready_o(kinds_cleared[i]),
      .write_i(options_valid_i), .write_addr_i(options_conn_i), .write_data_i(options_io_i),
      .read_i(reads[i]), .read_addr_i(conns[i]), .read_data_o(io[i])
    );

    state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_holds (
      .clk_i, .rst_i, .ready_o(holds_cleared[i]),
      .write_i(slot_hold_valid_i), .write_addr_i(slot_hold_i.conn), .write_data_i(slot_hold_i.hold),
      .read_i(reads[i]), .read_addr_i(conns[i]), .read_data_o(held[i])
    );
  end

  logic        claimed_q, settles, expected_q, spare_valid_q;
  logic [1:0]  wants_q;
  tag_t        spare_tag_q;
  slot_kind_e  kind;
  slot_offer_t offer;

  assign kind    = wants_q[SLOT_ADMIN] ? SLOT_ADMIN : SLOT_IO;
  assign offer   = slot_offer_i[kind];
  assign settles = wants_q != '0 && (offer.valid || offer.exhausted);

  always_comb begin
    slot_want_o = wants_q;
    slot_take_o = offer.valid ? wants_q : '0;
    slot_want_o[SLOT_IO] |= spare_use_i.expects || expected_q;
    slot_take_o[SLOT_IO] |= spare_use_i.takes;
  end

  always_ff @(posedge clk_i) begin
    claimed_q     <= claim_valid_i;
    grant_valid_o <= settles || (claimed_q && io[Claim] && held[Claim]);
    if (claimed_q) begin
      wants_q[SLOT_IO]    <= io[Claim] && !held[Claim];
      wants_q[SLOT_ADMIN] <= !io[Claim];
      grant_o.granted     <= 1'b0;
    end
    if (settles) begin
      wants_q <= '0;
      grant_o <= '{
        granted: offer.valid, tag: offer.tag,
        capacity: message_bytes_t'(HeadBytes + (kind == SLOT_IO ? PageBytes : 2 * PageBytes))
      };
    end
    if (rst_i) {claimed_q, grant_valid_o, wants_q} <= '0;
  end

  // The spare is the slot on offer, for as long as no claim is about to take that.
  assign spare_o = '{valid: spare_valid_q && spare_use_i.expects, tag: spare_tag_q};

  always_ff @(posedge clk_i) begin
    expected_q    <= spare_use_i.expects && !rst_i;
    spare_valid_q <= spare_use_i.expects && expected_q && io[Spare] && !held[Spare] &&
        slot_offer_i[SLOT_IO].valid && !claim_valid_i && !claimed_q && wants_q == '0;
    if (expected_q) spare_tag_q <= slot_offer_i[SLOT_IO].tag;
  end

`ifndef SYNTHESIS
  spare_is_there: assert property (@(posedge clk_i) disable iff (rst_i) spare_use_i.takes |->
    slot_offer_i[SLOT_IO].valid && slot_offer_i[SLOT_IO].tag == $past(spare_o.tag) && wants_q == '0);
`endif
endmodule
