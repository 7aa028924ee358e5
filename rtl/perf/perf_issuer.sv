// Makes a command of each turn, four cycles each.
module perf_issuer
  import bridge_pkg::*;
  import fabric_pkg::*;
  import nvme_pkg::*;
  import perf_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  workload_t   workload_i,

  input  logic        turn_valid_i,
  output logic        turn_ready_o,
  input  turn_t       turn_i,

  output logic        cmd_valid_o,
  input  logic        cmd_ready_i,
  output fabric_cmd_t cmd_o,

  output logic        idle_o
);
  logic        cleared, takes, picking_q, scaling_q;
  turn_t       turn_q;
  logic [31:0] cursor, unbounded, random_q, place_q;
  logic [3:0]  blocks_log2_q;
  logic [39:0] slba_q;

  assign turn_ready_o = cleared && !picking_q && !scaling_q && !cmd_valid_o;
  assign takes        = turn_valid_i && turn_ready_o;
  assign idle_o       = turn_ready_o;
  assign unbounded    = workload_i.random ? random_q : turn_q.cid.rewinds ? '0 : cursor;

  state_ram #(.data_t(logic [31:0]), .Depth(Ssds), .Style("distributed")) u_cursors (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(scaling_q), .write_addr_i(turn_q.cid.job), .write_data_i(place_q + 1'b1),
    .read_i(takes), .read_addr_i(turn_i.cid.job), .read_data_o(cursor)
  );

  always_ff @(posedge clk_i) begin
    {picking_q, scaling_q} <= {takes, picking_q};
    cmd_valid_o <= scaling_q || (cmd_valid_o && !cmd_ready_i);
    if (takes) turn_q <= turn_i;
    if (picking_q) begin
      random_q      <= next_random(random_q);
      place_q       <= unbounded & ~({32{1'b1}} << turn_q.cid.span);
      blocks_log2_q <= workload_i.size - (turn_q.cid.block_4k ? 4'd3 : 4'd0);
    end
    if (scaling_q) slba_q <= 40'(place_q) << blocks_log2_q;
    if (rst_i) begin
      {picking_q, scaling_q, cmd_valid_o} <= '0;
      random_q <= 32'h9E37_79B9;
    end
  end

  always_comb begin
    automatic sgl_keyed_t sgl =
        '{identifier: SglKeyedDataBlock, length: 24'd512 << workload_i.size, default: '0};
    automatic target_pkg::io_cdw12_t cdw12 = '{nlb: ~(16'hFFFF << blocks_log2_q), default: '0};
    automatic cid_t cid = turn_q.cid;

    cid.rewinds = 1'b0;
    cmd_o = '{conn: turn_q.conn, status: StatusSuccess, default: '0};
    cmd_o.sqe = '{
      opc: workload_i.writes ? OpcWrite : OpcRead, psdt: 2'b01, cid: cid, nsid: 1, dptr: sgl,
      cdw10: slba_q[31:0], cdw11: 32'(slba_q >> 32), cdw12: cdw12, default: '0
    };
  end

`ifndef SYNTHESIS
  one_turn_at_a_time: assert property (@(posedge clk_i) disable iff (rst_i)
    $onehot0({picking_q, scaling_q, cmd_valid_o}));
  command_is_whole_blocks: assert property (@(posedge clk_i) disable iff (rst_i)
    picking_q && turn_q.cid.block_4k |-> workload_i.size >= 4'd3);
`endif
endmodule
