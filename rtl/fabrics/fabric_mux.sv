// Shares the target's transport seam among NVMe/TCP, NVMe over RDMA and the load generator. An
// operation goes to the one that brought its connection's latest command.
module fabric_mux
  import bridge_pkg::*;
  import fabric_pkg::*;
  import seam_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  input  from_fabric_t fabrics_i[Fabrics],
  output to_fabric_t   fabrics_o[Fabrics],
  output from_fabric_t target_o,
  input  to_fabric_t   target_i
);
  typedef logic [$clog2(Fabrics)-1:0] fabric_t;

  typedef struct packed {
    fabric_t     fabric;
    fabric_cmd_t cmd;
  } sourced_t;

  logic [Fabrics-1:0] cmds_valid, cmds_ready, fetches_valid, fetches_ready;
  logic [Fabrics-1:0] releases_valid, releases_ready, ops_ready;
  sourced_t           cmds[Fabrics], chosen;
  fetched_t           fetches[Fabrics];
  tag_t               releases[Fabrics];
  fabric_op_t         op_q;
  fabric_t            owner;
  logic               cleared, op_held_q, takes_op;
  logic [1:0]         hidden_q, shown_q;

  for (genvar f = 0; f < Fabrics; f++) begin : g_fabric
    assign {cmds_valid[f], cmds[f]} = {fabrics_i[f].cmd_valid, fabric_t'(f), fabrics_i[f].cmd};
    assign {fetches_valid[f], fetches[f]}   = {fabrics_i[f].fetched_valid, fabrics_i[f].fetched};
    assign {releases_valid[f], releases[f]} = {fabrics_i[f].released_valid, fabrics_i[f].released};
    assign ops_ready[f]                     = fabrics_i[f].op_ready;

    assign fabrics_o[f].cmd_ready         = cmds_ready[f];
    assign fabrics_o[f].fetched_ready     = fetches_ready[f];
    assign fabrics_o[f].released_ready    = releases_ready[f];
    assign fabrics_o[f].op_valid          = op_held_q && owner == fabric_t'(f);
    assign fabrics_o[f].op                = op_q;
    assign fabrics_o[f].slot_hold_valid   = target_i.slot_hold_valid;
    assign fabrics_o[f].slot_hold         = target_i.slot_hold;
    assign fabrics_o[f].slot_credit_valid = target_i.slot_credit_valid;
    assign fabrics_o[f].slot_credit       = target_i.slot_credit;

    // NVMe/TCP sees a slot except while NVMe over RDMA wants it, and may take it one cycle late.
    for (genvar kind = 0; kind < 2; kind++) begin : g_slot
      assign fabrics_o[f].slot_offer[kind] = '{
        valid: target_i.slot_offer[kind].valid &&
            (f == FabricRdma ? shown_q[kind] : !hidden_q[kind]),
        exhausted: target_i.slot_offer[kind].exhausted, tag: target_i.slot_offer[kind].tag
      };
    end
  end

  stream_arbiter #(.data_t(sourced_t), .Inputs(Fabrics)) u_cmds (
    .clk_i, .rst_i, .in_valid_i(cmds_valid), .in_ready_o(cmds_ready), .in_data_i(cmds),
    .out_valid_o(target_o.cmd_valid), .out_ready_i(target_i.cmd_ready), .out_data_o(chosen)
  );

  stream_arbiter #(.data_t(fetched_t), .Inputs(Fabrics)) u_fetches (
    .clk_i, .rst_i, .in_valid_i(fetches_valid), .in_ready_o(fetches_ready), .in_data_i(fetches),
    .out_valid_o(target_o.fetched_valid), .out_ready_i(target_i.fetched_ready),
    .out_data_o(target_o.fetched)
  );

  stream_arbiter #(.data_t(tag_t), .Inputs(Fabrics)) u_releases (
    .clk_i, .rst_i, .in_valid_i(releases_valid), .in_ready_o(releases_ready), .in_data_i(releases),
    .out_valid_o(target_o.released_valid), .out_ready_i(target_i.released_ready),
    .out_data_o(target_o.released)
  );

  state_ram #(.data_t(fabric_t), .Depth(Connections), .Style("distributed")) u_owners (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(target_o.cmd_valid && !chosen.cmd.discard), .write_addr_i(chosen.cmd.conn),
    .write_data_i(chosen.fabric),
    .read_i(takes_op), .read_addr_i(target_i.op.conn), .read_data_o(owner)
  );

  assign takes_op           = target_i.op_valid && !op_held_q;
  assign target_o.cmd       = chosen.cmd;
  assign target_o.op_ready  = !op_held_q;
  assign target_o.slot_want = '0;
  assign target_o.slot_take = fabrics_i[FabricTcp].slot_take | fabrics_i[FabricRdma].slot_take;
  assign idle_o = cleared && !op_held_q && !target_o.cmd_valid && !target_o.fetched_valid &&
      !target_o.released_valid;

  always_ff @(posedge clk_i) begin
    hidden_q  <= fabrics_i[FabricRdma].slot_want;
    shown_q   <= fabrics_i[FabricRdma].slot_want & hidden_q;
    op_held_q <= !rst_i && (op_held_q ? !ops_ready[owner] : target_i.op_valid);
    if (takes_op) op_q <= target_i.op;
  end

`ifndef SYNTHESIS
  slot_taken_once: assert property (@(posedge clk_i) disable iff (rst_i)
    (fabrics_i[FabricTcp].slot_take & fabrics_i[FabricRdma].slot_take) == '0);
`endif
endmodule
