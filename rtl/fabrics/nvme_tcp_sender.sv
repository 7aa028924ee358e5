// Turns the target's operations into messages for the framer, three cycles each: an R2T, a C2HData
// PDU, a CapsuleResp, or the last two together. A read is always one PDU, but takes a message for
// each PartBytes, and one more for its header if that is padded.
module nvme_tcp_sender
  import bridge_pkg::*;
  import fabric_pkg::*;
  import framing_pkg::*;
  import nvme_tcp_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         op_valid_i,
  output logic         op_ready_o,
  input  fabric_op_t   op_i,

  input  logic         command_valid_i,
  output logic         command_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  command_t     command_i,
  /* verilator lint_on UNUSEDSIGNAL */

  output logic         message_valid_o,
  input  logic         message_ready_i,
  output conn_t        message_conn_o,
  output message_t     message_o,

  input  logic         room_i,  // For two more transfers.
  output logic         transfer_valid_o,
  output transfer_op_t transfer_o,

  output logic         idle_o
);
  // Where the header digests and the response lie in a message's text, when there are digests.
  localparam int LeadDigest = ShortHeaderBytes;
  localparam int TrailDigest = TextBytes - DigestBytes;
  localparam int Response = TrailDigest - ShortHeaderBytes;

  typedef struct packed {
    logic       sets_options;
    command_e   kind;
    options_t   options;
    fabric_op_t fabric;
  } op_t;

  typedef enum logic [1:0] {
    MEASURE,
    WRITE,
    DIGEST
  } step_e;

  logic     valid, done, engine_idle;
  conn_t    conn;
  /* verilator lint_off UNUSEDSIGNAL */
  op_t      op;
  options_t options;
  /* verilator lint_on UNUSEDSIGNAL */

  assign op_ready_o = command_ready_o && !command_valid_i;

  context_engine #(.ctx_t(options_t), .op_t(op_t), .Depth(Connections)) u_options (
    .clk_i, .rst_i,
    .in_valid_i(command_valid_i || op_valid_i), .in_ready_o(command_ready_o),
    .in_id_i(command_valid_i ? command_i.conn : op_i.conn),
    .in_op_i('{
      sets_options: command_valid_i, kind: command_i.kind, options: command_i.options, fabric: op_i
    }),
    .valid_o(valid), .id_o(conn), .op_o(op), .ctx_o(options),
    .ctx_i(op.sets_options ? options_after(op.kind, op.options, options) : options),
    .done_i(done), .idle_o(engine_idle)
  );

  // The bytes from a C2HData PDU's start to its data. Constants only, so that it is a table.
  function automatic logic [7:0] data_offset(logic hdgst, logic [4:0] hpda);
    logic [7:0] pdo = '0;
    for (int i = 0; i < 2 ** ($bits(hpda) + 1); i++) begin
      int unit = 4 * (i / 2 + 1);
      if ({hpda, hdgst} == 6'(i)) pdo = 8'((short_pdu_bytes(i[0]) + unit - 1) / unit * unit);
    end
    return pdo;
  endfunction

  step_e                    step_q;
  logic                     is_send, is_fetch, writes;
  logic                     led_q;   // The header has gone, in an earlier message.
  logic                     pads_q;  // This message's data is the padding.
  logic                     last_q, implied_q, responds, digested;
  part_t                    part_q;
  transfer_bytes_t          offset, plen;
  logic [15-$bits(tag_t):0] generation_q;
  logic [7:0]               header_bytes, lead_bytes, framing, pdo_q, overhead_q;
  logic [14:0]              data_bytes_q;
  ttag_t                    ttag;

  assign is_send      = op.fabric.kind == OP_SEND;
  assign is_fetch     = op.fabric.kind == OP_FETCH;
  assign offset       = transfer_bytes_t'(int'(part_q) * PartBytes);
  assign header_bytes = 8'(short_pdu_bytes(options.hdgst));
  assign lead_bytes   = (is_send || is_fetch) && !led_q ? header_bytes : '0;
  assign responds     = last_q && !is_fetch && !implied_q;
  assign digested     = last_q && is_send && options.ddgst;
  assign framing = lead_bytes + (digested ? 8'(DigestBytes) : '0) + (responds ? header_bytes : '0);
  assign plen         = transfer_bytes_t'(overhead_q) + (is_send ? op.fabric.length : '0);
  assign ttag         = '{generation: generation_q, tag: op.fabric.tag};
  assign writes       = step_q == WRITE && (!message_valid_o || message_ready_i) && room_i;
  assign done         = op.sets_options || (step_q == DIGEST && last_q);
  assign idle_o       = engine_idle && !message_valid_o;

  function automatic text_t text();
    text_t         made = '0;
    short_header_t lead, response;
    data_header_t  psh = '{
      cccid: op.fabric.cqe.cid, ttag: is_fetch ? ttag : '0, datal: 32'(op.fabric.length),
      default: '0
    };

    lead.psh = psh;
    lead.ch = '{
      pdu_type: is_fetch ? PduR2t : PduC2hData,
      flags: '{
        hdgstf: options.hdgst, ddgstf: is_send && options.ddgst, last_pdu: is_send,
        success: implied_q, default: '0
      },
      hlen: 8'(ShortHeaderBytes), pdo: is_send ? pdo_q : '0, plen: 32'(plen)
    };
    response.psh = op.fabric.cqe;
    response.ch = '{
      pdu_type: PduCapsuleResp, flags: '{hdgstf: options.hdgst, default: '0},
      hlen: 8'(ShortHeaderBytes), pdo: '0, plen: 32'(header_bytes)
    };

    made[0+:ShortHeaderBytes] = lead;
    if (options.hdgst) made[Response+:ShortHeaderBytes] = response;
    else made[TextBytes-1-:ShortHeaderBytes] = response;
    return made;
  endfunction

  // The register starts at all ones, and its complement is sent.
  logic        digests;
  logic [31:0] lead_crc, trail_crc;

  assign digests = step_q == DIGEST && options.hdgst;

  crc_step #(.Bytes(ShortHeaderBytes)) u_lead_digest (
    .enable_i(digests), .crc_o(lead_crc),
    .data_i(message_o.text[0+:ShortHeaderBytes] ^ short_header_t'(32'hFFFF_FFFF))
  );

  crc_step #(.Bytes(ShortHeaderBytes)) u_trail_digest (
    .enable_i(digests), .crc_o(trail_crc),
    .data_i(message_o.text[Response+:ShortHeaderBytes] ^ short_header_t'(32'hFFFF_FFFF))
  );

  always_ff @(posedge clk_i) begin
    message_valid_o  <= (options.hdgst ? digests : writes) || (message_valid_o && !message_ready_i);
    transfer_valid_o <= writes && is_fetch;

    if (valid && !op.sets_options && step_q == MEASURE) begin
      automatic transfer_bytes_t rest = op.fabric.length - offset;
      automatic logic [7:0] pdo = data_offset(options.hdgst, options.hpda);
      automatic logic pads = is_send && !led_q && pdo != header_bytes;
      automatic logic fits = rest <= transfer_bytes_t'(PartBytes);
      step_q     <= WRITE;
      pads_q     <= pads;
      last_q     <= !is_send || (fits && !pads);
      pdo_q      <= pdo;
      overhead_q <= !is_send ? header_bytes : options.ddgst ? pdo + 8'(DigestBytes) : pdo;
      implied_q <= is_send && options.success &&
          {op.fabric.cqe.status, op.fabric.cqe.dw1, op.fabric.cqe.dw0} == '0;
      if (!is_send) data_bytes_q <= '0;
      else if (pads) data_bytes_q <= 15'(pdo) - 15'(header_bytes);
      else data_bytes_q <= fits ? 15'(rest) : 15'(PartBytes);
    end

    if (writes) begin
      step_q         <= DIGEST;
      led_q          <= !last_q;
      part_q         <= last_q || pads_q ? '0 : part_q + 1'b1;
      generation_q   <= generation_q + $bits(generation_q)'(is_fetch);
      message_conn_o <= conn;
      message_o <= '{
        size: in_dwords(data_bytes_q + 15'(framing)),
        lead: 3'(lead_bytes / 4), data: in_dwords(data_bytes_q), digested: digested,
        chained: options.ddgst && !pads_q && (!last_q || part_q != '0),
        zeros: op.fabric.zeros || pads_q, releases: last_q && !is_fetch,
        tag: op.fabric.tag, start: data_units_t'(int'(offset) / DataUnitBytes),
        seed: '1, text: text()
      };
      transfer_o <= '{
        kind: TRANSFER_BEGIN, conn: conn, ttag: ttag, cid: op.fabric.cqe.cid,
        length: op.fabric.length, default: '0
      };
    end

    if (step_q == DIGEST) step_q <= MEASURE;
    if (digests) begin
      message_o.text[LeadDigest+:DigestBytes]  <= ~lead_crc;
      message_o.text[TrailDigest+:DigestBytes] <= ~trail_crc;
    end

    if (rst_i) begin
      step_q <= MEASURE;
      {led_q, part_q, generation_q, message_valid_o, transfer_valid_o} <= '0;
    end
  end
endmodule
