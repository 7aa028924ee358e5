// A load generator: a transport without a network, on the target's transport seam. Each command in
// flight has a turn, which its completion gives back.
module perf
  import bridge_pkg::*;
  import buffer_pkg::*;
  import entry_pkg::*;
  import fabric_pkg::*;
  import perf_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  reg_req_t      reg_req_i,
  output reg_rsp_t      reg_rsp_o,
  output logic          idle_o,

  output entry_ask_t    entry_ask_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  entry_reply_t  entry_reply_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic          cmd_valid_o,
  input  logic          cmd_ready_i,
  output fabric_cmd_t   cmd_o,
  input  logic          op_valid_i,
  output logic          op_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  fabric_op_t    op_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic          fetched_valid_o,
  input  logic          fetched_ready_i,
  output fetched_t      fetched_o,
  output logic          released_valid_o,
  input  logic          released_ready_i,
  output tag_t          released_o,

  output logic          write_valid_o,
  input  logic          write_ready_i,
  output buffer_write_t write_o
);
  localparam int Turns = Ssds * MaxQueueDepth;

  perf_regs_pkg::perf_regs__in_t  status;
  /* verilator lint_off UNUSEDSIGNAL */
  perf_regs_pkg::perf_regs__out_t regs;
  /* verilator lint_on UNUSEDSIGNAL */

  perf_regs u_regs (
    .clk(clk_i), .rst(rst_i), .req_i(reg_req_i), .rsp_o(reg_rsp_o),
    .hwif_in(status), .hwif_out(regs)
  );

  logic      starting_q, started, fetches, completes, turn_room, turn_valid, turn_ready;
  logic      issuer_idle, spent_q, goes, issuer_ready, retires, tag_valid, tag_ready;
  turn_t     start_q, turn;
  workload_t workload;
  tag_t      tag;

  logic [$clog2(Turns):0] in_flight_q;
  logic [$clog2(Tags):0]  release_level;
  logic [47:0]            cycles_q;
  logic [63:0]            command_cycles_q;

  // While entries are short, the oldest turn asks for one until it has it.
  logic asking_q, has_entry_q, cleared;

  assign cleared     = has_entry_q || (entry_reply_i.plenty && !asking_q);
  assign entry_ask_o = '{valid: asking_q, kind: ASK_MESSAGE, conn: turn.conn};

  always_ff @(posedge clk_i) begin
    asking_q <= asking_q ? !entry_reply_i.valid
                         : turn_valid && issuer_ready && goes && !spent_q && !cleared;
    if (turn_valid && turn_ready) has_entry_q <= 1'b0;
    if (entry_reply_i.valid) has_entry_q <= entry_reply_i.granted;
    if (rst_i) {asking_q, has_entry_q} <= '0;
  end

  assign workload = '{
    writes: regs.workload.writes.value, random: regs.workload.random.value,
    size: regs.workload.size.value
  };
  assign op_ready_o = turn_room || op_i.kind == OP_FETCH;
  assign fetches    = op_valid_i && op_i.kind == OP_FETCH;
  assign completes  = op_valid_i && op_i.kind != OP_FETCH && turn_room;
  assign started    = starting_q && !completes && turn_room;
  assign goes       = !regs.workload.hold.value;
  assign turn_ready = issuer_ready && goes && (cleared || spent_q) && !asking_q;
  assign retires    = turn_valid && turn_ready && spent_q;

  stream_fifo #(.data_t(turn_t), .Depth(Turns)) u_turns (
    .clk_i, .rst_i,
    .in_valid_i(completes || started), .in_ready_o(turn_room),
    .in_data_i(completes ? turn_t'{conn: op_i.conn, cid: op_i.cqe.cid} : start_q),
    .out_valid_o(turn_valid), .out_ready_i(turn_ready), .out_data_o(turn), .level_o()
  );

  // The issuer takes one turn in four cycles, so spent_q is up to date for each.
  perf_issuer u_issuer (
    .clk_i, .rst_i, .workload_i(workload),
    .turn_valid_i(turn_valid && goes && !spent_q && cleared), .turn_ready_o(issuer_ready),
    .turn_i(turn),
    .cmd_valid_o, .cmd_ready_i, .cmd_o, .idle_o(issuer_idle)
  );

  stream_fifo #(.data_t(tag_t), .Depth(Tags), .NeverFull(1)) u_fills (
    .clk_i, .rst_i,
    .in_valid_i(fetches), .in_ready_o(), .in_data_i(op_i.tag),
    .out_valid_o(tag_valid), .out_ready_i(tag_ready), .out_data_o(tag), .level_o()
  );

  perf_filler u_filler (
    .clk_i, .rst_i, .size_i(workload.size),
    .tag_valid_i(tag_valid), .tag_ready_o(tag_ready), .tag_i(tag),
    .write_valid_o, .write_ready_i, .write_o, .fetched_valid_o, .fetched_ready_i, .fetched_o
  );

  stream_fifo #(.data_t(tag_t), .Depth(Tags), .NeverFull(1)) u_releases (
    .clk_i, .rst_i,
    .in_valid_i(completes), .in_ready_o(), .in_data_i(op_i.tag),
    .out_valid_o(released_valid_o), .out_ready_i(released_ready_i), .out_data_o(released_o),
    .level_o(release_level)
  );

  always_comb begin
    status.start.wr_ack           = started;
    status.in_flight.value.next   = 13'(in_flight_q);
    status.completions.value.incr = completes;
    status.failures.value.incr    = completes && op_i.cqe.status != nvme_pkg::StatusSuccess;
    {status.cycles_high.value.next, status.cycles_low.value.next} = 64'(cycles_q);
    {status.command_cycles_high.value.next, status.command_cycles_low.value.next} =
        command_cycles_q;
    status.remaining.value = '{
      we: turn_valid && turn_ready && !spent_q && regs.remaining.value.value != '0,
      next: regs.remaining.value.value - 1'b1
    };
  end

  always_ff @(posedge clk_i) begin
    starting_q <= regs.start.req || (starting_q && !started);
    spent_q    <= regs.remaining.value.value == '0;
    if (started != retires) in_flight_q <= started ? in_flight_q + 1'b1 : in_flight_q - 1'b1;
    if (reg_req_i.valid) begin
      start_q.conn <= regs.start.wr_data.conn;
      start_q.cid <= '{
        unused: '0, rewinds: regs.start.wr_data.rewind, span: regs.start.wr_data.span,
        block_4k: regs.start.wr_data.block_4k, job: regs.start.wr_data.job
      };
    end
    if (in_flight_q != '0) begin
      cycles_q         <= cycles_q + 1'b1;
      command_cycles_q <= command_cycles_q + 64'(in_flight_q);
    end
    if (!goes || rst_i) {cycles_q, command_cycles_q} <= '0;
    // Not idle while it waits for an SSD either, or the virtual card would skip cycles that count.
    idle_o <= issuer_idle && in_flight_q == '0 && release_level == '0 && !rst_i;
    if (rst_i) {starting_q, in_flight_q} <= '0;
  end
endmodule
