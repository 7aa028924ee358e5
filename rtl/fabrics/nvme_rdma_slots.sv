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

  output logic [1:0]  slot_want_o,
  input  slot_offer_t slot_offer_i[2],
  output logic [1:0]  slot_take_o,

  output logic        idle_o
);
  logic        claimed_q, io, held, kinds_cleared, holds_cleared, settles;
  slot_kind_e  kind;
  slot_offer_t offer;

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_kinds (
    .clk_i, .rst_i, .ready_o(kinds_cleared),
    .write_i(options_valid_i), .write_addr_i(options_conn_i), .write_data_i(options_io_i),
    .read_i(claim_valid_i), .read_addr_i(claim_conn_i), .read_data_o(io)
  );

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_holds (
    .clk_i, .rst_i, .ready_o(holds_cleared),
    .write_i(slot_hold_valid_i), .write_addr_i(slot_hold_i.conn), .write_data_i(slot_hold_i.hold),
    .read_i(claim_valid_i), .read_addr_i(claim_conn_i), .read_data_o(held)
  );

  assign kind        = slot_want_o[SLOT_ADMIN] ? SLOT_ADMIN : SLOT_IO;
  assign offer       = slot_offer_i[kind];
  assign settles     = slot_want_o != '0 && (offer.valid || offer.exhausted);
  assign slot_take_o = offer.valid ? slot_want_o : '0;
  assign idle_o      = kinds_cleared && holds_cleared;

  always_ff @(posedge clk_i) begin
    claimed_q     <= claim_valid_i;
    grant_valid_o <= settles || (claimed_q && io && held);
    if (claimed_q) begin
      slot_want_o[SLOT_IO]    <= io && !held;
      slot_want_o[SLOT_ADMIN] <= !io;
      grant_o.granted         <= 1'b0;
    end
    if (settles) begin
      slot_want_o <= '0;
      grant_o <= '{
        granted: offer.valid, tag: offer.tag,
        capacity: message_bytes_t'(HeadBytes + (kind == SLOT_IO ? PageBytes : 2 * PageBytes))
      };
    end
    if (rst_i) {claimed_q, grant_valid_o, slot_want_o} <= '0;
  end
endmodule
