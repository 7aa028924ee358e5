// NVMe/TCP, between TCP's byte streams and the target's transport seam. It sends by the framer,
// which also releases its tags.
module nvme_tcp
  import bridge_pkg::*;
  import buffer_pkg::*;
  import byte_stream_pkg::*;
  import entry_pkg::*;
  import fabric_pkg::*;
  import framing_pkg::*;
  import nvme_tcp_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  reg_req_t      reg_req_i,
  output reg_rsp_t      reg_rsp_o,
  output logic          irq_o,
  output logic          idle_o,

  input  logic          delivery_valid_i,
  output logic          delivery_ready_o,
  input  delivery_t     delivery_i,
  input  logic          chunk_valid_i,
  output logic          chunk_ready_o,
  input  chunk_t        chunk_i,
  output logic          receipt_valid_o,
  input  logic          receipt_ready_i,
  output receipt_t      receipt_o,
  output logic          opened_valid_o,
  output conn_t         opened_o,

  output logic          message_valid_o,
  input  logic          message_ready_i,
  output conn_t         message_conn_o,
  output message_t      message_o,

  output logic          cmd_valid_o,
  input  logic          cmd_ready_i,
  output fabric_cmd_t   cmd_o,
  output entry_ask_t    entry_ask_o,
  input  entry_reply_t  entry_reply_i,
  input  slot_offer_t   slot_offer_i[2],
  output logic [1:0]    slot_take_o,
  input  logic          slot_hold_valid_i,
  input  slot_hold_t    slot_hold_i,
  input  logic          op_valid_i,
  output logic          op_ready_o,
  input  fabric_op_t    op_i,
  output logic          fetched_valid_o,
  input  logic          fetched_ready_i,
  output fetched_t      fetched_o,

  output logic          write_valid_o,
  output buffer_write_t write_o
);
  localparam int Depth = 32;
  localparam int Slack = 16;  // Every cycle of the receive pipeline could hold a closing.

  typedef logic [$clog2(Depth):0] level_t;

  command_t command;
  logic     rx_command_valid, rx_command_ready, rx_command_done, tx_command_valid, tx_command_ready;
  options_t options;

  assign opened_valid_o = rx_command_done && command.kind == COMMAND_OPEN;
  assign opened_o       = command.conn;

  // Receiving.
  localparam int FromParser = 0, FromReceiver = 1, FromEnqueue = 2;

  logic [2:0]   transfer_valid, transfer_ready;
  transfer_op_t transfers[3], new_finish, transfer;
  logic         rx_room_q, new_receipt_valid, verdict_valid, ends_fetch, parser_idle;
  receipt_t     new_receipt;
  verdict_t     verdict;
  logic         labelled_valid, labelled_ready;
  chunk_t       labelled;
  lane_t        start;
  label_t       label, row_label;
  level_t       receipt_level, cmd_level, finish_level;

  nvme_tcp_parser u_parser (
    .clk_i, .rst_i,
    .delivery_valid_i, .delivery_ready_o, .delivery_i,
    .chunk_valid_i, .chunk_ready_o, .chunk_i,
    .command_valid_i(rx_command_valid), .command_ready_o(rx_command_ready), .command_i(command),
    .command_done_o(rx_command_done), .options_o(options),
    .entry_ask_o, .entry_reply_i, .slot_offer_i, .slot_take_o, .slot_hold_valid_i, .slot_hold_i,
    .claim_valid_o(transfer_valid[FromParser]), .claim_ready_i(transfer_ready[FromParser]),
    .claim_o(transfers[FromParser]),
    .verdict_valid_i(verdict_valid), .verdict_i(verdict), .ends_fetch_i(ends_fetch),
    .room_i(rx_room_q), .receipt_valid_o(new_receipt_valid), .receipt_o(new_receipt),
    .out_valid_o(labelled_valid), .out_ready_i(labelled_ready), .out_chunk_o(labelled),
    .out_start_o(start), .out_label_o(label),
    .idle_o(parser_idle)
  );

  stream_fifo #(.data_t(receipt_t), .Depth(Depth), .NeverFull(1)) u_receipts (
    .clk_i, .rst_i,
    .in_valid_i(new_receipt_valid), .in_ready_o(), .in_data_i(new_receipt),
    .out_valid_o(receipt_valid_o), .out_ready_i(receipt_ready_i), .out_data_o(receipt_o),
    .level_o(receipt_level)
  );

  logic        row_valid, row_first, row_last, packer_idle, receiver_idle;
  lane_mask_t  row_mask;
  beat_t       row_data;
  logic        new_cmd_valid, new_finish_valid, fault_valid, digest_error;
  fabric_cmd_t new_cmd;
  fault_t      fault;
  logic        quote_wanted, quote_valid;
  conn_t       quote_conn;
  quote_t      quote;

  byte_packer #(.meta_t(label_t)) u_packer (
    .clk_i, .rst_i,
    .in_valid_i(labelled_valid), .in_ready_o(labelled_ready), .in_chunk_i(labelled),
    .in_start_i(start), .in_meta_i(label),
    .out_valid_o(row_valid), .out_first_o(row_first), .out_last_o(row_last),
    .out_mask_o(row_mask), .out_data_o(row_data), .out_meta_o(row_label),
    .idle_o(packer_idle)
  );

  nvme_tcp_receiver u_receiver (
    .clk_i, .rst_i,
    .valid_i(row_valid), .first_i(row_first), .last_i(row_last), .label_i(row_label),
    .mask_i(row_mask), .data_i(row_data),
    .write_valid_o, .write_o,
    .cmd_valid_o(new_cmd_valid), .cmd_o(new_cmd),
    .transfer_valid_o(new_finish_valid), .transfer_o(new_finish),
    .fault_valid_o(fault_valid), .fault_o(fault),
    .quote_wanted_i(quote_wanted), .quote_conn_i(quote_conn),
    .quote_valid_o(quote_valid), .quote_o(quote),
    .digest_error_o(digest_error), .idle_o(receiver_idle)
  );

  stream_fifo #(.data_t(fabric_cmd_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_cmds (
    .clk_i, .rst_i,
    .in_valid_i(new_cmd_valid), .in_ready_o(), .in_data_i(new_cmd),
    .out_valid_o(cmd_valid_o), .out_ready_i(cmd_ready_i), .out_data_o(cmd_o),
    .level_o(cmd_level)
  );

  stream_fifo #(.data_t(transfer_op_t), .Depth(Depth), .NeverFull(1)) u_finishes (
    .clk_i, .rst_i,
    .in_valid_i(new_finish_valid), .in_ready_o(), .in_data_i(new_finish),
    .out_valid_o(transfer_valid[FromReceiver]), .out_ready_i(transfer_ready[FromReceiver]),
    .out_data_o(transfers[FromReceiver]), .level_o(finish_level)
  );

  logic chosen_valid, chosen_ready, transfers_idle;

  stream_arbiter #(.data_t(transfer_op_t), .Inputs(3)) u_transfer_ops (
    .clk_i, .rst_i,
    .in_valid_i(transfer_valid), .in_ready_o(transfer_ready), .in_data_i(transfers),
    .out_valid_o(chosen_valid), .out_ready_i(chosen_ready), .out_data_o(transfer)
  );

  nvme_tcp_transfers u_transfers (
    .clk_i, .rst_i,
    .op_valid_i(chosen_valid), .op_ready_o(chosen_ready), .op_i(transfer),
    .verdict_valid_o(verdict_valid), .verdict_o(verdict), .ends_fetch_o(ends_fetch),
    .fetched_valid_o, .fetched_ready_i, .fetched_o,
    .idle_o(transfers_idle)
  );

  // Sending.
  logic         staged_op_valid, staged_op_ready, tx_room_q, sender_idle, new_begin_valid;
  fabric_op_t   staged_op;
  transfer_op_t new_begin;
  level_t       begin_level;

  stream_stage #(.data_t(fabric_op_t)) u_ops (
    .clk_i, .rst_i,
    .in_valid_i(op_valid_i), .in_ready_o(op_ready_o), .in_data_i(op_i),
    .out_valid_o(staged_op_valid), .out_ready_i(staged_op_ready), .out_data_o(staged_op)
  );

  nvme_tcp_sender u_sender (
    .clk_i, .rst_i,
    .op_valid_i(staged_op_valid), .op_ready_o(staged_op_ready), .op_i(staged_op),
    .command_valid_i(tx_command_valid), .command_ready_o(tx_command_ready), .command_i(command),
    .message_valid_o, .message_ready_i, .message_conn_o, .message_o,
    .room_i(tx_room_q), .transfer_valid_o(new_begin_valid), .transfer_o(new_begin),
    .idle_o(sender_idle)
  );

  stream_fifo #(.data_t(transfer_op_t), .Depth(Depth), .NeverFull(1)) u_begins (
    .clk_i, .rst_i,
    .in_valid_i(new_begin_valid), .in_ready_o(), .in_data_i(new_begin),
    .out_valid_o(transfer_valid[FromEnqueue]), .out_ready_i(transfer_ready[FromEnqueue]),
    .out_data_o(transfers[FromEnqueue]), .level_o(begin_level)
  );

  nvme_tcp_control u_control (
    .clk_i, .rst_i, .reg_req_i, .reg_rsp_o, .irq_o,
    .command_o(command), .tx_valid_o(tx_command_valid), .tx_ready_i(tx_command_ready),
    .rx_valid_o(rx_command_valid), .rx_ready_i(rx_command_ready), .rx_done_i(rx_command_done),
    .options_i(options),
    .fault_valid_i(fault_valid), .fault_i(fault), .cmd_i(new_cmd_valid && !new_cmd.discard),
    .quote_wanted_o(quote_wanted), .quote_conn_o(quote_conn),
    .quote_valid_i(quote_valid), .quote_i(quote),
    .digest_error_i(digest_error),
    .cmd_entered_i(new_cmd_valid), .cmd_left_i(cmd_valid_o && cmd_ready_i)
  );

  always_ff @(posedge clk_i) begin
    rx_room_q <= int'(receipt_level) < Depth - Slack && int'(cmd_level) < Depth - Slack &&
        int'(finish_level) < Depth - Slack;
    tx_room_q <= int'(begin_level) < Depth - Slack;
    idle_o <= parser_idle && packer_idle && receiver_idle && transfers_idle && !chosen_valid &&
        !staged_op_valid && sender_idle &&
        {receipt_level, cmd_level, finish_level, begin_level} == '0 && !rst_i;
  end
endmodule
