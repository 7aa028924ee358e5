// Judges the header of a DDP segment against what its connection expects. The sizes follow the
// control fields after one cycle; the cause follows them after three, and all else after two.
// The commonest header is known for right after one.
module iwarp_header_check
  import bridge_pkg::*;
  import iwarp_pkg::*;
(
  input  logic            clk_i,
  input  logic            valid_i,
  input  conn_t           conn_i,
  input  header_t         header_i,
  input  logic [31:0]     msn_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  inflow_t         send_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  inflow_t         read_i,

  output logic [15:0]     payload_bytes_o,
  output transfer_bytes_t reach_o,     // The payload's end, in its message.
  output logic            has_body_o,  // It is of a Send, and reaches beyond the head.
  output logic            plain_o,     // It is of a whole Send that fits a spare place.
  output cause_e          cause_o
);
  localparam int HeadReach = rdma_pkg::HeadBytes + UntaggedBytes - LengthBytes;
  localparam int SpareReach = rdma_pkg::SpareBytes + UntaggedBytes - LengthBytes;

  /* verilator lint_off UNUSEDSIGNAL */
  tagged_t     placed;
  untagged_t   queued;
  control_t    control;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [15:0] payload_bytes;
  logic        stag_wrong_q, to_wrong_q, qn_wrong_q, msn_wrong_q, mo_wrong_q, foreign_q;
  logic        overruns_q, ends_early_q, is_empty_q;

  assign placed        = as_tagged(header_i);
  assign queued        = as_untagged(header_i);
  assign control       = queued.control;
  assign payload_bytes = control.ulpdu_length - 16'(header_bytes(control) - LengthBytes);

  function automatic logic [31:0] queue_for(opcode_e opcode);
    if (opcode == TERMINATE) return QueueTerminate;
    return opcode == RDMA_READ_REQUEST ? QueueReadRequest : QueueSend;
  endfunction

  function automatic cause_e tagged_cause();
    if (control.opcode == RDMA_WRITE) return is_empty_q ? CAUSE_NONE : CAUSE_STAG;
    if (control.opcode != RDMA_READ_RESPONSE) return CAUSE_OPCODE;
    if (stag_wrong_q) return CAUSE_STAG;
    return to_wrong_q || overruns_q || ends_early_q ? CAUSE_BOUNDS : CAUSE_NONE;
  endfunction

  function automatic cause_e untagged_cause();
    if (control.opcode inside {RDMA_WRITE, RDMA_READ_RESPONSE} || control.opcode > TERMINATE) begin
      return CAUSE_OPCODE;
    end
    if (qn_wrong_q) return CAUSE_QN;
    if (control.opcode == TERMINATE) return CAUSE_TERMINATED;
    if (control.opcode == RDMA_READ_REQUEST) return CAUSE_READ_REQUEST;
    if (msn_wrong_q) return CAUSE_MSN;
    if (mo_wrong_q) return CAUSE_MO;
    if (invalidates(control) && foreign_q) return CAUSE_INVALIDATE;
    return overruns_q ? CAUSE_TOO_LONG : ends_early_q ? CAUSE_TOO_SHORT : CAUSE_NONE;
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      payload_bytes_o <= payload_bytes;
      reach_o <= transfer_bytes_t'(payload_bytes) + (control.t ? read_i.offset : send_i.offset);
      has_body_o <= is_send(control) &&
          int'(control.ulpdu_length) + int'(send_i.offset) > HeadReach;
      plain_o <= is_send(control) && !invalidates(control) && control.l &&
          control.dv == Version && control.rv == Version &&
          queued.qn == QueueSend && queued.msn == msn_i && queued.mo == '0 &&
          send_i.offset == '0 && !send_i.has_tag &&
          int'(control.ulpdu_length) >= HeadReach && int'(control.ulpdu_length) <= SpareReach;

      is_empty_q   <= payload_bytes_o == '0;
      stag_wrong_q <= !read_i.has_tag || placed.stag != sink_stag(conn_i, read_i.tag);
      foreign_q    <= queued.invalidate_stag != sink_stag(conn_i, tag_in(queued.invalidate_stag));
      to_wrong_q   <= placed.to != 64'(read_i.offset);
      msn_wrong_q  <= queued.msn != msn_i;
      mo_wrong_q   <= queued.mo != 32'(send_i.offset);
      qn_wrong_q   <= queued.qn != queue_for(control.opcode);
      overruns_q <= control.t ? reach_o > read_i.limit : has_body_o && reach_o > send_i.limit;
      ends_early_q <= control.l &&
          (control.t ? reach_o != read_i.limit : int'(reach_o) < rdma_pkg::HeadBytes);

      cause_o <= control.dv != Version ? CAUSE_DDP_VERSION :
                 control.rv != Version ? CAUSE_RDMAP_VERSION :
                 control.t ? tagged_cause() : untagged_cause();
    end
  end
endmodule
