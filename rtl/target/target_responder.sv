// Turns messages into the transport's operations, in order, and drops those for a queue that is
// off. Two cycles each. A response that must wait for a rate limit goes back to the target's
// entrance instead, and its tag is freed.
module target_responder
  import bridge_pkg::*;
  import fabric_pkg::*;
  import nvme_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  launch_t       launch_i,
  input  return_path_t  return_path_i,

  output logic          room_o,  // For one more message than those on their way here.
  input  logic          stamped_valid_i,
  input  stamped_t      stamped_i,

  input  daemon_reply_t reply_i,
  output logic          replied_o,  // reply_i is no longer needed.

  output logic          op_valid_o,
  input  logic          op_ready_i,
  output fabric_op_t    op_o,
  output logic          failed_o,

  output logic          postponed_valid_o,
  input  logic          postponed_ready_i,
  output postponed_t    postponed_o,

  output tag_t          dropped_tag_o,
  output logic          unfetched_valid_o,
  input  logic          unfetched_ready_i,
  output logic          unsent_valid_o,
  input  logic          unsent_ready_i
);
  localparam int Depth = 8;

  logic         valid, fits, found_q, speaks, fetch, send_op, done, postponed_q;
  stamped_t     stamped, stamped_q;
  message_t     message;
  return_path_t path;

  logic [$clog2(Depth):0] level;

  assign message = stamped_q.message;
  assign fetch   = message.kind == SAY_FETCH;
  assign speaks  = stamped_q.live && !(message.kind inside {SAY_LATER, SAY_NOTHING});
  assign send_op = found_q && speaks && !op_valid_o;
  assign room_o  = level < $bits(level)'(Depth / 2);
  assign idle_o  = level == '0 && !found_q && !op_valid_o;

  // The tag goes last, so that the queue never looks empty in between.
  assign postponed_valid_o = found_q && stamped_q.live && message.kind == SAY_LATER && !postponed_q;
  assign postponed_o = '{
      id: '{conn: stamped_q.conn, cid: path.cid}, status: message.status, ns: path.ns,
      sectors: sectors_t'(path.length >> 9)
  };

  assign dropped_tag_o     = message.tag;
  assign unfetched_valid_o = found_q && !speaks && fetch;
  assign unsent_valid_o    = found_q && !speaks && !fetch && !postponed_valid_o;
  assign done = send_op || (unfetched_valid_o && unfetched_ready_i)
                || (unsent_valid_o && unsent_ready_i);

  always_ff @(posedge clk_i) begin
    if (valid && !found_q) stamped_q <= stamped;
    if (send_op) begin
      op_o.kind   <= fetch ? OP_FETCH : message.kind == SAY_SEND ? OP_SEND : OP_RESPOND;
      op_o.conn   <= stamped_q.conn;
      op_o.tag    <= message.tag;
      op_o.zeros  <= message.zeros && message.kind == SAY_SEND;
      op_o.remote <= path.remote;
      op_o.length <= message.kind == SAY_RESPOND ? '0
                     : message.from_daemon ? reply_i.length : path.length;
      op_o.cqe <= '{
          status: message.status,
          p: 1'b0,
          cid: path.cid,
          sqid: stamped_q.sqid,
          sqhd: stamped_q.sqhd,
          dw1: message.from_daemon ? reply_i.dw1 : '0,
          dw0: message.from_daemon ? reply_i.dw0 : path.dw0
      };
    end
    postponed_q <= found_q && (postponed_q || (postponed_valid_o && postponed_ready_i));
    found_q    <= !rst_i && (found_q ? !done : valid);
    op_valid_o <= !rst_i && (send_op || (op_valid_o && !op_ready_i));
    replied_o  <= !rst_i && done && message.from_daemon;
    failed_o   <= !rst_i && send_op && message.status != StatusSuccess;
  end

  stream_fifo #(.data_t(stamped_t), .Depth(Depth), .Bypass(1)) u_messages (
    .clk_i, .rst_i,
    .in_valid_i (stamped_valid_i),
    .in_ready_o (fits),
    .in_data_i  (stamped_i),
    .out_valid_o(valid),
    .out_ready_i(!found_q),
    .out_data_o (stamped),
    .level_o    (level)
  );

  ram #(.data_t(return_path_t), .Depth(Tags)) u_paths (
    .clk_i,
    .write_i     (launch_i.valid),
    .write_addr_i(launch_i.tag),
    .write_data_i(return_path_i),
    .read_i      (valid && !found_q),
    .read_addr_i (stamped.message.tag),
    .read_data_o (path)
  );

`ifndef SYNTHESIS
  message_fits: assert property (@(posedge clk_i) disable iff (rst_i) stamped_valid_i |-> fits);
`endif
endmodule
