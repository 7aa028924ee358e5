// The target and the buffer, wired together as in the core.
module target_with_buffer
  import bridge_pkg::*;
  import backend_pkg::*;
  import buffer_pkg::*;
  import fabric_pkg::*;
  import page_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  time_us_t    now_us_i,

  input  reg_req_t    reg_req_i,
  output reg_rsp_t    reg_rsp_o,
  output logic        irq_o,
  output logic        idle_o,

  input  logic        cmd_valid_i,
  output logic        cmd_ready_o,
  input  fabric_cmd_t cmd_i,

  input  target_entry_pkg::entry_count_t backlog_i,
  input  logic        stream_valid_i,
  input  conn_t       stream_conn_i,

  output slot_offer_t io_slot_o,
  output slot_offer_t admin_slot_o,
  input  logic [1:0]  slot_take_i,
  output logic        slot_hold_valid_o,
  output slot_hold_t  slot_hold_o,
  output logic        slot_credit_valid_o,
  output slot_credit_t slot_credit_o,

  output logic        op_valid_o,
  input  logic        op_ready_i,
  output fabric_op_t  op_o,

  input  logic        fetched_valid_i,
  output logic        fetched_ready_o,
  input  fetched_t    fetched_i,

  input  logic        released_valid_i,
  output logic        released_ready_o,
  input  tag_t        released_i,

  input  logic [Engines-1:0] broken_valid_i,
  input  conn_t              broken_i,
  input  logic [EthPorts-1:0] port_stalled_i,

  output logic        submit_valid_o,
  input  logic        submit_ready_i,
  output submission_t submit_o,

  input  logic        complete_valid_i,
  output logic        complete_ready_o,
  input  completion_t complete_i,

  input  logic          to_net_write_valid_i,
  input  buffer_write_t to_net_write_i,
  input  logic          to_net_read_valid_i,
  input  buffer_addr_t  to_net_read_i,
  output logic          to_net_data_valid_o,
  output beat_t         to_net_data_o,

  input  logic          to_ssd_write_valid_i,
  input  buffer_write_t to_ssd_write_i,
  input  logic          to_ssd_read_valid_i,
  input  buffer_addr_t  to_ssd_read_i,
  output logic          to_ssd_data_valid_o,
  output beat_t         to_ssd_data_o
);
  buffer_req_t req;
  buffer_rsp_t rsp;
  slot_offer_t slot_offer_o[2];
  logic        target_idle, buffer_idle;

  assign idle_o       = target_idle && buffer_idle;
  assign io_slot_o    = slot_offer_o[SLOT_IO];
  assign admin_slot_o = slot_offer_o[SLOT_ADMIN];

  target u_target (
    .*, .broken_i('{Engines{broken_i}}), .idle_o(target_idle), .buffer_req_o(req),
    .buffer_rsp_i(rsp), .ending_o(), .levels_o(),
    .entry_ask_i('{default: '0}), .entry_reply_o()
  );
  buffer u_buffer (
    .*, .idle_o(buffer_idle), .target_req_i(req), .target_rsp_o(rsp), .to_net_sum_o(),
    .to_net_new_page_i(1'b0), .to_net_filled_o()
  );
endmodule
