// Shares nvme_rdma between RoCEv2 and iWARP. Work goes to the one that brought its connection's
// latest bytes. Both see `receive_room`, the grant and the work itself. Only iWARP uses spares.
module rdma_mux
  import bridge_pkg::*;
  import rdma_pkg::*;
  import seam_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  from_carrier_t carriers_i[Carriers],
  output to_carrier_t   carriers_o[Carriers],
  output from_carrier_t nvme_o,
  input  to_carrier_t   nvme_i
);
  // One claim is out at a time, and each carrier has one at most.
  logic [Carriers-1:0] claims, waiting_q;
  conn_t               conn_q[Carriers];
  logic                out_q, claimant_q, next, asks;

  assign next               = waiting_q[!claimant_q] ? !claimant_q : claimant_q;
  assign asks               = waiting_q != '0 && !out_q;
  assign nvme_o.claim_valid = asks;
  assign nvme_o.claim_conn  = conn_q[next];
  assign nvme_o.spare_use   = carriers_i[CarrierIwarp].spare_use;

  always_ff @(posedge clk_i) begin
    waiting_q <= claims | (waiting_q & ~(Carriers'(asks) << next));
    out_q     <= asks || (out_q && !nvme_i.grant_valid);
    if (asks) claimant_q <= next;
    for (int c = 0; c < Carriers; c++) if (claims[c]) conn_q[c] <= carriers_i[c].claim_conn;
    if (rst_i) {waiting_q, out_q, claimant_q} <= '0;
  end

  // An arrival keeps the way only from its first chunk on. Until then its bytes may be queued, in
  // the network block, behind the other carrier's.
  logic [Carriers-1:0] offers;
  logic                source_q, under_way_q, ended, ended_q, ender_q;
  conn_t               ended_conn_q;

  assign nvme_o.arrival_valid = carriers_i[source_q].arrival_valid;
  assign nvme_o.arrival       = carriers_i[source_q].arrival;
  assign nvme_o.chunk_valid   = carriers_i[source_q].chunk_valid;
  assign nvme_o.chunk         = carriers_i[source_q].chunk;
  assign ended                = nvme_o.arrival_valid && nvme_i.arrival_ready;

  always_ff @(posedge clk_i) begin
    if (nvme_o.chunk_valid && nvme_i.chunk_ready) under_way_q <= !nvme_o.chunk.last;
    if (offers[!source_q] && (ended || !(under_way_q || offers[source_q]))) source_q <= !source_q;
    ended_q <= ended && !nvme_o.arrival.empty;
    if (nvme_o.arrival_valid) {ender_q, ended_conn_q} <= {source_q, nvme_o.arrival.conn};
    if (rst_i) {source_q, under_way_q, ended_q} <= '0;
  end

  logic owner, known_q;

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_owners (
    .clk_i, .rst_i, .ready_o(idle_o),
    .write_i(ended_q), .write_addr_i(ended_conn_q), .write_data_i(ender_q),
    .read_i(nvme_i.work_valid && !known_q), .read_addr_i(nvme_i.work.conn), .read_data_o(owner)
  );

  assign nvme_o.work_ready = known_q && carriers_i[owner].work_ready;

  always_ff @(posedge clk_i) known_q <= nvme_i.work_valid && !nvme_o.work_ready && !rst_i;

  for (genvar c = 0; c < Carriers; c++) begin : g_carrier
    assign claims[c] = carriers_i[c].claim_valid;
    assign offers[c] =
        carriers_i[c].arrival_valid && (carriers_i[c].arrival.empty || carriers_i[c].chunk_valid);

    assign carriers_o[c].receive_room  = nvme_i.receive_room;
    assign carriers_o[c].grant_valid   = nvme_i.grant_valid && claimant_q == c;
    assign carriers_o[c].grant         = nvme_i.grant;
    assign carriers_o[c].spare         = nvme_i.spare;
    assign carriers_o[c].arrival_ready = nvme_i.arrival_ready && source_q == c;
    assign carriers_o[c].chunk_ready   = nvme_i.chunk_ready && source_q == c;
    assign carriers_o[c].work_valid    = known_q && owner == c;
    assign carriers_o[c].work          = nvme_i.work;
  end

`ifndef SYNTHESIS
  grant_answers_a_claim: assert property (@(posedge clk_i) disable iff (rst_i)
    nvme_i.grant_valid |-> out_q);
`endif
endmodule
