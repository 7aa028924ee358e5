// Turns work into messages for the framer, three cycles each: a Read Request, one FPDU of an RDMA
// Write, a Send, or the last two together. Lengths are multiples of 4, so no FPDU needs padding.
module iwarp_sender
  import bridge_pkg::*;
  import framing_pkg::*;
  import iwarp_pkg::*;
  import rdma_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,

  input  logic     work_valid_i,
  output logic     work_ready_o,
  input  work_t    work_i,

  input  logic     opening_valid_i,
  output logic     opening_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  opening_t opening_i,
  /* verilator lint_on UNUSEDSIGNAL */

  output logic     message_valid_o,
  input  logic     message_ready_i,
  output conn_t    message_conn_o,
  output message_t message_o,

  output logic     idle_o
);
  // An untagged FPDU is a message's trail. Without CRCs the text has zeros before and after a Send,
  // which serve as the CRC field of a Write.
  localparam int SendBytes = UntaggedBytes + ReplyBytes;
  localparam int RequestBytes = UntaggedBytes + $bits(read_request_t) / 8;
  localparam int TrailCrc = TextBytes - DigestBytes;

  typedef struct packed {
    logic        crc;
    logic [1:0]  size;
    logic [31:0] send_msn;
    logic [31:0] request_msn;
  } ctx_t;

  typedef struct packed {
    logic       opens;
    logic       crc;
    logic [1:0] size;
    work_t      work;
  } op_t;

  typedef enum logic [1:0] {
    MEASURE,
    FORMAT,
    SUM
  } step_e;

  logic  valid, done, engine_idle;
  conn_t conn;
  op_t   op;
  /* verilator lint_off UNUSEDSIGNAL */
  work_t work;
  /* verilator lint_on UNUSEDSIGNAL */
  ctx_t  ctx, ctx_d;

  assign work_ready_o = opening_ready_o && !opening_valid_i;

  context_engine #(.ctx_t(ctx_t), .op_t(op_t), .Depth(Connections)) u_contexts (
    .clk_i, .rst_i,
    .in_valid_i(opening_valid_i || work_valid_i), .in_ready_o(opening_ready_o),
    .in_id_i(opening_valid_i ? opening_i.conn : work_i.conn),
    .in_op_i('{opens: opening_valid_i, crc: opening_i.crc, size: opening_i.size, work: work_i}),
    .valid_o(valid), .id_o(conn), .op_o(op), .ctx_o(ctx), .ctx_i(ctx_d), .done_i(done),
    .idle_o(engine_idle)
  );

  step_e           step_q;
  logic            last_q, has_data, formats;
  data_units_t     start_q;
  transfer_bytes_t offset, most;
  logic [14:0]     data_bytes_q;
  logic [6:0]      framing;
  logic [63:0]     to_q;

  assign work     = op.work;
  assign offset   = transfer_bytes_t'(int'(start_q) * DataUnitBytes);
  assign most     = transfer_bytes_t'(DataUnitBytes) << ctx.size;
  assign has_data = !work.is_read && work.length != '0;
  assign formats  = step_q == FORMAT && (!message_valid_o || message_ready_i);
  assign done     = op.opens || (step_q == SUM && last_q);
  assign idle_o   = engine_idle && !message_valid_o;

  always_comb begin
    if (work.is_read) framing = 7'(RequestBytes + DigestBytes);
    else if (!has_data) framing = 7'(SendBytes + DigestBytes);
    else framing = last_q ? 7'(TextBytes) : 7'(TaggedBytes + DigestBytes);

    ctx_d = ctx;
    if (op.opens) ctx_d = '{crc: op.crc, size: op.size, send_msn: 1, request_msn: 1};
    else if (done && work.is_read) ctx_d.request_msn = ctx.request_msn + 1'b1;
    else if (done) ctx_d.send_msn = ctx.send_msn + 1'b1;
  end

  function automatic control_t control_for(opcode_e opcode, logic l, logic [14:0] fpdu_bytes);
    return '{
      ulpdu_length: 16'(fpdu_bytes) - 16'(LengthBytes), t: opcode == RDMA_WRITE, l: l,
      dv: Version, rv: Version, opcode: opcode, default: '0
    };
  endfunction

  function automatic text_t text();
    text_t made = '0;
    tagged_t write = '{
      control: control_for(RDMA_WRITE, last_q, data_bytes_q + 15'(TaggedBytes)),
      stag: work.key, to: to_q
    };
    untagged_t send = '{
      control: control_for(work.invalidates ? SEND_INVALIDATE : SEND, 1'b1, 15'(SendBytes)),
      invalidate_stag: work.invalidates ? work.key : '0, qn: QueueSend, msn: ctx.send_msn, mo: '0
    };
    untagged_t request = '{
      control: control_for(RDMA_READ_REQUEST, 1'b1, 15'(RequestBytes)),
      invalidate_stag: '0, qn: QueueReadRequest, msn: ctx.request_msn, mo: '0
    };
    read_request_t read = '{
      sink_stag: sink_stag(conn, work.tag), sink_to: '0, size: 32'(work.length),
      source_stag: work.key, source_to: work.address
    };

    if (work.is_read) begin
      made[TrailCrc-1-:RequestBytes] = {<<8{request, read}};
    end else begin
      made[0+:TaggedBytes]                    = {<<8{write}};
      made[TrailCrc-SendBytes+:UntaggedBytes] = {<<8{send}};
      made[TrailCrc-1-:ReplyBytes]            = work.reply;
    end
    return made;
  endfunction

  // The register starts at all ones, as if the first dword were inverted. Zeros before that dword
  // change nothing, so a Send is summed as a short Read Request.
  logic                         sums;
  logic [RequestBytes-1:0][7:0] trail;
  logic [31:0]                  lead_crc, trail_crc;

  assign sums = step_q == SUM && ctx.crc;

  always_comb begin
    trail = message_o.text[TrailCrc-1-:RequestBytes];
    if (work.is_read) begin
      trail[0+:4] ^= '1;
    end else begin
      trail[0+:RequestBytes-SendBytes] = '0;
      trail[RequestBytes-SendBytes+:4] ^= '1;
    end
  end

  crc_step #(.Bytes(RequestBytes)) u_trail_crc (.enable_i(sums), .data_i(trail), .crc_o(trail_crc));

  crc_step #(.Bytes(TaggedBytes)) u_lead_crc (
    .enable_i(sums), .data_i(message_o.text[0+:TaggedBytes] ^ tagged_t'(32'hFFFF_FFFF)),
    .crc_o(lead_crc)
  );

  always_ff @(posedge clk_i) begin
    message_valid_o <= step_q == SUM || (message_valid_o && !message_ready_i);

    if (valid && !op.opens && step_q == MEASURE) begin
      automatic transfer_bytes_t rest = work.is_read ? '0 : work.length - offset;
      step_q       <= FORMAT;
      last_q       <= rest <= most;
      data_bytes_q <= 15'(rest <= most ? rest : most);
      to_q         <= work.address + 64'(offset);
    end

    if (formats) begin
      step_q         <= SUM;
      start_q        <= last_q ? '0 : start_q + (data_units_t'(1) << ctx.size);
      message_conn_o <= conn;
      message_o <= '{
        size: in_dwords(data_bytes_q + 15'(framing)),
        lead: has_data ? 3'(TaggedBytes / 4) : '0, data: in_dwords(data_bytes_q),
        digested: has_data && ctx.crc, zeros: work.zeros, releases: last_q && !work.is_read,
        tag: work.tag, start: start_q, seed: '0, chained: 1'b0, text: text()
      };
    end

    if (step_q == SUM) step_q <= MEASURE;
    if (sums) begin
      message_o.seed                        <= lead_crc;
      message_o.text[TrailCrc+:DigestBytes] <= ~trail_crc;
    end

    if (rst_i) begin
      step_q <= MEASURE;
      {start_q, message_valid_o} <= '0;
    end
  end
endmodule
