// Keeps all unfinished work, by tag, and turns bursts of it into packets, one per cycle.
module roce_segmenter
  import bridge_pkg::*;
  import rdma_pkg::*;
  import roce_pkg::*;
(
  input  logic      clk_i,
  input  logic      rst_i,

  input  logic      work_valid_i,
  input  work_t     work_i,

  output logic      room_o,  // For four more bursts.
  input  logic      burst_valid_i,
  input  burst_t    burst_i,

  output logic      out_valid_o,
  input  logic      out_ready_i,
  output outgoing_t out_o,

  output logic      idle_o
);
  localparam int Depth = 32;

  // A burst with its own copy of the work, since the tag may have new work before the burst has
  // left. The address and the length are what remains of them.
  typedef struct packed {
    burst_t           burst;
    work_t            work;
    buffer_pkg::row_t row;
  } job_t;

  logic [3:1]             valid_q;
  burst_t                 burst_q[2:1];
  work_t                  stored, work_q;
  transfer_bytes_t        offset_q;
  job_t                   new_job_q, queued;
  /* verilator lint_off UNUSEDSIGNAL */
  job_t                   job_q;
  /* verilator lint_on UNUSEDSIGNAL */
  logic                   queued_valid, starts_q;
  logic [$clog2(Depth):0] level;

  ram #(.data_t(work_t), .Depth(Tags), .Style("ultra")) u_work (
    .clk_i,
    .write_i(work_valid_i), .write_addr_i(work_i.tag), .write_data_i(work_i),
    .read_i(burst_valid_i && !burst_i.retires), .read_addr_i(burst_i.tag), .read_data_o(stored)
  );

  always_ff @(posedge clk_i) begin
    room_o  <= int'(level) < Depth - 10;
    valid_q <= rst_i ? '0 : {valid_q[2:1], burst_valid_i};
    if (burst_valid_i) burst_q[1] <= burst_i;
    if (valid_q[1]) begin
      burst_q[2] <= burst_q[1];
      work_q     <= stored;
      offset_q   <= transfer_bytes_t'(burst_q[1].index) << 7 << burst_q[1].mtu;
    end
    if (valid_q[2]) begin
      new_job_q <= '{
        burst: burst_q[2], work: work_q, row: buffer_pkg::row_t'(offset_q >> $bits(lane_t))
      };
      new_job_q.work.address <= work_q.address + 64'(offset_q);
      new_job_q.work.length  <= work_q.length > offset_q ? work_q.length - offset_q : '0;
    end
  end

  stream_fifo #(.data_t(job_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_jobs (
    .clk_i, .rst_i,
    .in_valid_i(valid_q[3]), .in_ready_o(), .in_data_i(new_job_q),
    .out_valid_o(queued_valid), .out_ready_i(!out_valid_o), .out_data_o(queued),
    .level_o(level)
  );

  logic          ends_burst, ends_write;
  packet_bytes_t mtu_q;
  reth_t         reth;

  assign ends_burst = job_q.burst.retires || job_q.burst.count == 5'd1;
  assign ends_write = job_q.work.length <= transfer_bytes_t'(mtu_q);
  assign reth       = '{job_q.work.address, job_q.work.key, 32'(job_q.work.length)};
  assign idle_o     = valid_q == '0 && level == '0 && !out_valid_o;

  always_ff @(posedge clk_i) begin
    if (!out_valid_o) begin
      out_valid_o <= queued_valid;
      if (queued_valid) begin
        job_q    <= queued;
        mtu_q    <= mtu_bytes(queued.burst.mtu);
        starts_q <= queued.burst.index == '0;
      end
    end else if (out_ready_i) begin
      out_valid_o       <= !ends_burst;
      starts_q          <= 1'b0;
      job_q.burst.psn   <= job_q.burst.psn + 1'b1;
      job_q.burst.count <= job_q.burst.count - 1'b1;
      job_q.work.length <= ends_write ? '0 : job_q.work.length - transfer_bytes_t'(mtu_q);
      job_q.row         <= job_q.row + buffer_pkg::row_t'(mtu_q >> $bits(lane_t));
    end
    if (rst_i) out_valid_o <= 1'b0;
  end

  // Each burst asks for an ACK, so that the time-out never depends on when the next one may go.
  always_comb begin
    out_o = '{
      conn: job_q.burst.conn, retires: job_q.burst.retires, ack_req: ends_burst,
      psn: job_q.burst.psn, tag: job_q.burst.tag, row: job_q.row, zeros: job_q.work.zeros,
      port: job_q.burst.port, cost: ends_burst ? job_q.burst.cost : '0, default: '0
    };
    if (out_valid_o) begin
      if (job_q.work.is_read || job_q.work.length != '0) begin
        out_o.lead[RethBytes-1:0] = {<<8{reth}};
        if (job_q.work.is_read || starts_q) out_o.lead_bytes = 5'(RethBytes);
        if (job_q.work.is_read) begin
          out_o.opcode = OpReadRequest;
        end else begin
          out_o.bytes  = ends_write ? packet_bytes_t'(job_q.work.length) : mtu_q;
          out_o.opcode = starts_q ? (ends_write ? OpWriteOnly : OpWriteFirst)
              : (ends_write ? OpWriteLast : OpWriteMiddle);
        end
      end else if (job_q.work.invalidates) begin
        out_o.opcode                       = OpSendOnlyWithInvalidate;
        out_o.lead_bytes                   = 5'(IethBytes + ReplyBytes);
        out_o.lead[IethBytes-1:0]          = {<<8{job_q.work.key}};
        out_o.lead[IethBytes+:ReplyBytes]  = job_q.work.reply;
      end else begin
        out_o.opcode               = OpSendOnly;
        out_o.lead_bytes           = 5'(ReplyBytes);
        out_o.lead[ReplyBytes-1:0] = job_q.work.reply;
      end
    end
  end
endmodule
