// iWARP, between TCP's byte streams and the seam of rdma_pkg. It knows no NVMe. It sends by the
// framer, whose release of a tag is that seam's `sent`.
module iwarp
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import framing_pkg::*;
  import iwarp_pkg::*;
  import rdma_pkg::*;
(
  input  logic      clk_i,
  input  logic      rst_i,
  input  reg_req_t  reg_req_i,
  output reg_rsp_t  reg_rsp_o,
  output logic      irq_o,
  output logic      idle_o,

  input  logic      delivery_valid_i,
  output logic      delivery_ready_o,
  input  delivery_t delivery_i,
  input  logic      chunk_valid_i,
  output logic      chunk_ready_o,
  input  chunk_t    chunk_i,
  output logic      receipt_valid_o,
  input  logic      receipt_ready_i,
  output receipt_t  receipt_o,
  output logic      opened_valid_o,
  output conn_t     opened_o,

  output logic      message_valid_o,
  input  logic      message_ready_i,
  output conn_t     message_conn_o,
  output message_t  message_o,

  output entry_ask_t   entry_ask_o,
  input  entry_reply_t entry_reply_i,

  input  logic      receive_room_i,
  output logic      claim_valid_o,
  output conn_t     claim_conn_o,
  input  logic      grant_valid_i,
  input  grant_t    grant_i,
  output spare_use_t spare_use_o,
  input  spare_t    spare_i,
  output logic      arrival_valid_o,
  input  logic      arrival_ready_i,
  output arrival_t  arrival_o,
  output logic      chunk_valid_o,
  input  logic      chunk_ready_i,
  output chunk_t    chunk_o,
  input  logic      work_valid_i,
  output logic      work_ready_o,
  input  work_t     work_i
);
  localparam int Depth = 32;
  localparam int Slack = 8;

  typedef logic [$clog2(Depth):0] level_t;

  opening_t opening;
  logic     rx_opening_valid, rx_opening_ready, tx_opening_valid, tx_opening_ready;

  assign opened_o = opening.conn;

  // Receiving.
  logic      room_q, payload_room_q, parser_idle, new_receipt_valid, new_reads_op_valid;
  logic      parsed_valid, oldest_valid, payload_valid, summed_valid, summed_ready;
  receipt_t  new_receipt;
  reads_op_t new_reads_op;
  finding_t  parsed;
  inflow_t   oldest;
  chunk_t    piece;
  lane_t     summed_start;
  label_t    summed_label;
  level_t    receipt_level, payload_level, finding_level, reads_op_level;

  iwarp_parser u_parser (
    .clk_i, .rst_i,
    .delivery_valid_i, .delivery_ready_o, .delivery_i, .chunk_valid_i, .chunk_ready_o, .chunk_i,
    .opening_valid_i(rx_opening_valid), .opening_ready_o(rx_opening_ready), .opening_i(opening),
    .opened_o(opened_valid_o),
    .entry_ask_o, .entry_reply_i,
    .receive_room_i, .claim_valid_o, .claim_conn_o, .grant_valid_i, .grant_i,
    .spare_use_o, .spare_i,
    .oldest_valid_i(oldest_valid), .oldest_i(oldest),
    .room_i(room_q), .payload_room_i(payload_room_q),
    .receipt_valid_o(new_receipt_valid), .receipt_o(new_receipt),
    .reads_op_valid_o(new_reads_op_valid), .reads_op_o(new_reads_op),
    .finding_valid_o(parsed_valid), .finding_o(parsed),
    .piece_o(piece), .payload_valid_o(payload_valid),
    .summed_valid_o(summed_valid), .summed_ready_i(summed_ready), .summed_start_o(summed_start),
    .summed_label_o(summed_label),
    .idle_o(parser_idle)
  );

  stream_fifo #(.data_t(receipt_t), .Depth(Depth), .NeverFull(1)) u_receipts (
    .clk_i, .rst_i,
    .in_valid_i(new_receipt_valid), .in_ready_o(), .in_data_i(new_receipt),
    .out_valid_o(receipt_valid_o), .out_ready_i(receipt_ready_i), .out_data_o(receipt_o),
    .level_o(receipt_level)
  );

  stream_fifo #(.data_t(chunk_t), .Depth(Depth), .NeverFull(1)) u_payload (
    .clk_i, .rst_i,
    .in_valid_i(payload_valid), .in_ready_o(), .in_data_i(piece),
    .out_valid_o(chunk_valid_o), .out_ready_i(chunk_ready_i), .out_data_o(chunk_o),
    .level_o(payload_level)
  );

  logic new_verdict_valid, new_wrong, verdict_valid, verdict_ready, wrong;

  iwarp_crc_check u_crc_check (
    .clk_i, .rst_i,
    .valid_i(summed_valid), .ready_o(summed_ready), .piece_i(piece), .start_i(summed_start),
    .label_i(summed_label), .verdict_valid_o(new_verdict_valid), .wrong_o(new_wrong)
  );

  // Each verdict has a finding, so room for that is room for it.
  stream_fifo #(.data_t(logic), .Depth(Depth), .NeverFull(1)) u_verdicts (
    .clk_i, .rst_i,
    .in_valid_i(new_verdict_valid), .in_ready_o(), .in_data_i(new_wrong),
    .out_valid_o(verdict_valid), .out_ready_i(verdict_ready), .out_data_o(wrong), .level_o()
  );

  // A cancelled Read ends behind whatever was found for it. It leaves the queue to the parser.
  logic     cancelled_valid, cancelled_ready, few_findings_q, finding_valid, finding_ready;
  logic     judge_idle, fault_valid;
  work_t    read;
  finding_t new_finding, finding;
  fault_t   fault;

  assign cancelled_ready = few_findings_q && !parsed_valid;

  always_comb begin
    new_finding = parsed;
    if (!parsed_valid) begin
      new_finding = '{cause: CAUSE_NONE, header: parsed.header, arrives: 1'b1, default: '0};
      new_finding.arrival = '{
        conn: read.conn, is_read: 1'b1, has_tag: 1'b1, tag: read.tag,
        empty: 1'b1, ends: 1'b1, broken: 1'b1, default: '0
      };
    end
  end

  stream_fifo #(.data_t(finding_t), .Depth(Depth), .NeverFull(1)) u_findings (
    .clk_i, .rst_i,
    .in_valid_i(parsed_valid || (cancelled_valid && cancelled_ready)), .in_ready_o(),
    .in_data_i(new_finding),
    .out_valid_o(finding_valid), .out_ready_i(finding_ready), .out_data_o(finding),
    .level_o(finding_level)
  );

  iwarp_crc_gate u_crc_gate (
    .clk_i, .rst_i,
    .finding_valid_i(finding_valid), .finding_ready_o(finding_ready), .finding_i(finding),
    .verdict_valid_i(verdict_valid), .verdict_ready_o(verdict_ready), .wrong_i(wrong),
    .arrival_valid_o, .arrival_ready_i, .arrival_o,
    .fault_valid_o(fault_valid), .fault_o(fault), .idle_o(judge_idle)
  );

  // Sending. A Read waits for its turn in its connection's list, where it holds up no Send.
  localparam int FromUser = 0, FromReads = 1;

  logic       reads_op_valid, reads_op_ready, read_ready, reads_idle, sender_idle;
  logic       chosen_valid, chosen_ready;
  logic [1:0] works_valid, works_ready;
  reads_op_t  reads_op;
  work_t      chosen;

  stream_fifo #(.data_t(reads_op_t), .Depth(Depth), .NeverFull(1)) u_reads_ops (
    .clk_i, .rst_i,
    .in_valid_i(new_reads_op_valid), .in_ready_o(), .in_data_i(new_reads_op),
    .out_valid_o(reads_op_valid), .out_ready_i(reads_op_ready), .out_data_o(reads_op),
    .level_o(reads_op_level)
  );

  iwarp_reads u_reads (
    .clk_i, .rst_i,
    .work_valid_i(work_valid_i && work_i.is_read), .work_ready_o(read_ready), .work_i,
    .op_valid_i(reads_op_valid), .op_ready_o(reads_op_ready), .op_i(reads_op),
    .oldest_valid_o(oldest_valid), .oldest_o(oldest),
    .request_valid_o(works_valid[FromReads]), .request_ready_i(works_ready[FromReads]),
    .cancelled_valid_o(cancelled_valid), .cancelled_ready_i(cancelled_ready), .read_o(read),
    .idle_o(reads_idle)
  );

  assign works_valid[FromUser] = work_valid_i && !work_i.is_read;
  assign work_ready_o          = work_i.is_read ? read_ready : works_ready[FromUser];

  stream_arbiter #(.data_t(work_t), .Inputs(2)) u_works (
    .clk_i, .rst_i,
    .in_valid_i(works_valid), .in_ready_o(works_ready), .in_data_i('{work_i, read}),
    .out_valid_o(chosen_valid), .out_ready_i(chosen_ready), .out_data_o(chosen)
  );

  iwarp_sender u_sender (
    .clk_i, .rst_i,
    .work_valid_i(chosen_valid), .work_ready_o(chosen_ready), .work_i(chosen),
    .opening_valid_i(tx_opening_valid), .opening_ready_o(tx_opening_ready), .opening_i(opening),
    .message_valid_o, .message_ready_i, .message_conn_o, .message_o,
    .idle_o(sender_idle)
  );

  iwarp_control u_control (
    .clk_i, .rst_i, .reg_req_i, .reg_rsp_o, .irq_o,
    .opening_o(opening), .tx_valid_o(tx_opening_valid), .tx_ready_i(tx_opening_ready),
    .rx_valid_o(rx_opening_valid), .rx_ready_i(rx_opening_ready), .rx_done_i(opened_valid_o),
    .fault_valid_i(fault_valid), .fault_i(fault)
  );

  always_ff @(posedge clk_i) begin
    room_q <= int'(receipt_level) < Depth - Slack && int'(payload_level) < Depth - Slack &&
        int'(finding_level) < Depth - Slack && int'(reads_op_level) < Depth - Slack;
    payload_room_q <= int'(payload_level) < Depth - Slack;
    few_findings_q <= int'(finding_level) < Slack;
    idle_o <= parser_idle && judge_idle && reads_idle && sender_idle && !chosen_valid &&
        {receipt_level, payload_level, finding_level, reads_op_level} == '0 && !rst_i;
  end
endmodule
