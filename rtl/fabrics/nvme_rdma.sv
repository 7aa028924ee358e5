// NVMe over RDMA, between the seam of rdma_pkg and the target's transport seam. A transport's
// `sent` is the target's `released`, and needs nothing from here.
module nvme_rdma
  import bridge_pkg::*;
  import buffer_pkg::*;
  import fabric_pkg::*;
  import rdma_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  reg_req_t      reg_req_i,
  output reg_rsp_t      reg_rsp_o,
  output logic          idle_o,

  output logic          receive_room_o,
  input  logic          claim_valid_i,
  input  conn_t         claim_conn_i,
  output logic          grant_valid_o,
  output grant_t        grant_o,
  input  spare_use_t    spare_use_i,
  output spare_t        spare_o,
  input  logic          arrival_valid_i,
  output logic          arrival_ready_o,
  input  arrival_t      arrival_i,
  input  logic          chunk_valid_i,
  output logic          chunk_ready_o,
  input  chunk_t        chunk_i,
  output logic          work_valid_o,
  input  logic          work_ready_i,
  output work_t         work_o,

  output logic          cmd_valid_o,
  input  logic          cmd_ready_i,
  output fabric_cmd_t   cmd_o,
  output logic [12:0]   backlog_o,    // Commands that wait here.
  output logic [1:0]    slot_want_o,  // It takes a slot only while it wants one.
  input  slot_offer_t   slot_offer_i[2],
  output logic [1:0]    slot_take_o,
  input  logic          slot_hold_valid_i,
  input  slot_hold_t    slot_hold_i,
  input  logic          op_valid_i,
  output logic          op_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  fabric_op_t    op_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic          fetched_valid_o,
  input  logic          fetched_ready_i,
  output fetched_t      fetched_o,

  output logic          write_valid_o,
  input  logic          write_ready_i,
  output buffer_write_t write_o
);
  // Commands can arrive twice as fast as the target takes them, as when every host fills its queues
  // at once. They wait here, where they hold up no ACK, and beyond this their senders must wait.
  localparam int Commands = 4096;
  localparam int Admitted = Commands - 256;

  nvme_rdma_regs_pkg::nvme_rdma_regs__in_t  status;
  /* verilator lint_off UNUSEDSIGNAL */
  nvme_rdma_regs_pkg::nvme_rdma_regs__out_t regs;
  /* verilator lint_on UNUSEDSIGNAL */

  logic        options_valid_q, io_q, room_q, new_cmd_valid, new_fetched_valid;
  logic        slots_idle, receiver_idle;
  conn_t       options_conn_q;
  fabric_cmd_t new_cmd;
  fetched_t    new_fetched;

  logic [$clog2(Commands):0] cmd_level;
  logic [$clog2(Tags):0]     fetched_level;

  nvme_rdma_regs u_regs (
    .clk(clk_i), .rst(rst_i), .req_i(reg_req_i), .rsp_o(reg_rsp_o),
    .hwif_in(status), .hwif_out(regs)
  );

  assign status.options.wr_ack      = options_valid_q;
  assign status.commands.value.incr = new_cmd_valid && !new_cmd.discard;

  assign status.backlog.entered.value.incr = new_cmd_valid;
  assign status.backlog.left.value.incr    = cmd_valid_o && cmd_ready_i;

  nvme_rdma_slots u_slots (
    .clk_i, .rst_i,
    .options_valid_i(options_valid_q), .options_conn_i(options_conn_q), .options_io_i(io_q),
    .slot_hold_valid_i, .slot_hold_i,
    .claim_valid_i, .claim_conn_i, .grant_valid_o, .grant_o, .spare_use_i, .spare_o,
    .slot_want_o, .slot_offer_i, .slot_take_o,
    .idle_o(slots_idle)
  );

  nvme_rdma_receiver u_receiver (
    .clk_i, .rst_i,
    .arrival_valid_i, .arrival_ready_o, .arrival_i, .chunk_valid_i, .chunk_ready_o, .chunk_i,
    .write_valid_o, .write_ready_i, .write_o,
    .room_i(room_q), .cmd_valid_o(new_cmd_valid), .cmd_o(new_cmd),
    .fetched_valid_o(new_fetched_valid), .fetched_o(new_fetched),
    .idle_o(receiver_idle)
  );

  stream_fifo #(
    .data_t(fabric_cmd_t), .Depth(Commands), .Style("ultra"), .NeverFull(1), .Bypass(1)
  ) u_cmds (
    .clk_i, .rst_i,
    .in_valid_i(new_cmd_valid), .in_ready_o(), .in_data_i(new_cmd),
    .out_valid_o(cmd_valid_o), .out_ready_i(cmd_ready_i), .out_data_o(cmd_o),
    .level_o(cmd_level)
  );

  stream_fifo #(.data_t(fetched_t), .Depth(Tags), .NeverFull(1)) u_fetched (
    .clk_i, .rst_i,
    .in_valid_i(new_fetched_valid), .in_ready_o(), .in_data_i(new_fetched),
    .out_valid_o(fetched_valid_o), .out_ready_i(fetched_ready_i), .out_data_o(fetched_o),
    .level_o(fetched_level)
  );

  assign backlog_o  = cmd_level;
  assign op_ready_o = !work_valid_o;

  always_ff @(posedge clk_i) begin
    options_valid_q <= regs.options.req;
    if (reg_req_i.valid) begin
      options_conn_q <= regs.options.wr_data.conn;
      io_q           <= regs.options.wr_data.io;
    end

    work_valid_o <= !rst_i && (work_valid_o ? !work_ready_i : op_valid_i);
    if (op_valid_i && op_ready_o) begin
      work_o <= '{
        conn: op_i.conn, tag: op_i.tag, is_read: op_i.kind == OP_FETCH, zeros: op_i.zeros,
        invalidates: op_i.remote.identifier == nvme_pkg::SglKeyedDataBlockInvalidate,
        length: op_i.kind == OP_RESPOND ? '0 : op_i.length,
        address: op_i.remote.address, key: op_i.remote.key, reply: op_i.cqe
      };
    end

    receive_room_o <= int'(cmd_level) < Admitted;
    room_q         <= int'(cmd_level) < Commands - 8;
    idle_o <= slots_idle && receiver_idle && cmd_level == '0 && fetched_level == '0 &&
        !work_valid_o && !rst_i;
  end
endmodule
