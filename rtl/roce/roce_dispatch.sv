// Checks each packet's transport headers, and turns it into work for the responder or the
// requester. Two cycles a packet, and one more if it met congestion.
module roce_dispatch
  import bridge_pkg::*;
  import net_pkg::*;
  import roce_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,

  input  logic          packet_valid_i,
  output logic          packet_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  rx_packet_t    packet_i,
  /* verilator lint_on UNUSEDSIGNAL */

  output logic          responder_valid_o,
  input  logic          responder_ready_i,
  output responder_op_t responder_o,
  output logic          requester_valid_o,
  input  logic          requester_ready_i,
  output requester_op_t requester_o,
  output logic          case_valid_o,
  input  logic          case_ready_i,
  output case_t         case_o,

  output logic          bad_header_o
);
  logic          accept, is_data, is_ack, is_cnp, has_aeth, good, marks_q, requests_q;
  logic [7:0]    opcode;
  logic [2:0]    overhead;
  /* verilator lint_off UNUSEDSIGNAL */
  aeth_t         aeth;
  /* verilator lint_on UNUSEDSIGNAL */
  responder_op_t request_q;

  assign packet_ready_o    = !responder_valid_o && !requester_valid_o && !case_valid_o;
  assign accept            = packet_valid_i && packet_ready_o;
  assign responder_valid_o = marks_q || requests_q;

  assign opcode   = packet_i.bth.opcode;
  assign aeth     = packet_i.next_word;
  assign is_data  = opcode inside {[OpReadResponseFirst : OpReadResponseOnly]};
  assign is_ack   = opcode == OpAcknowledge;
  assign is_cnp   = opcode == OpCnp;
  assign has_aeth = is_ack || (is_data && opcode != OpReadResponseMiddle);
  assign overhead = {has_aeth, packet_i.bth.pad_cnt};

  // The top bit of a P_Key is the membership, and we are a full member. Payloads are whole dwords.
  assign good = packet_i.bth.p_key[14:0] == DefaultPKey[14:0] && packet_i.bth.tver == '0 &&
      (is_cnp || (opcode <= OpLastReliable && opcode != OpAtomicAcknowledge)) &&
      !(is_ack && aeth.syndrome == SYNDROME_RESERVED) &&
      (packet_i.payload_bytes[13:3] != '0 || packet_i.payload_bytes[2:0] >= overhead);

  function automatic responder_op_e request_kind(logic [7:0] code);
    if (code inside {OpSendFirst, OpSendMiddle, OpSendLast, OpSendOnly}) return RESPOND_SEND;
    if (code inside {[OpWriteFirst : OpReadRequest], OpCompareSwap, OpFetchAdd}) begin
      return RESPOND_MEMORY;
    end
    return RESPOND_UNKNOWN;
  endfunction

  function automatic requester_op_e answer_kind(syndrome_e syndrome, logic [4:0] code);
    if (syndrome == SYNDROME_ACK) return REQUEST_ACK;
    if (syndrome == SYNDROME_RNR_NAK) return REQUEST_RNR_NAK;
    return code == NakSequenceError ? REQUEST_SEQUENCE_NAK : REQUEST_FATAL_NAK;
  endfunction

  always_comb begin
    responder_o = request_q;
    if (marks_q) responder_o.kind = RESPOND_MARK;
  end

  always_ff @(posedge clk_i) begin
    bad_header_o <= accept && !good;
    if (responder_ready_i) {marks_q, requests_q} <= {1'b0, marks_q && requests_q};
    if (requester_ready_i) requester_valid_o <= 1'b0;
    if (case_ready_i) case_valid_o <= 1'b0;

    if (accept) begin
      automatic frame_bytes_t bytes = packet_i.payload_bytes - frame_bytes_t'(overhead);
      automatic logic         is_answer = is_data || is_ack || is_cnp;
      marks_q           <= good && packet_i.congested && !is_cnp;
      requests_q        <= good && !is_answer;
      requester_valid_o <= good && is_answer;
      case_valid_o      <= 1'b1;
      request_q <= '{
        conn: packet_i.conn, kind: request_kind(opcode), command: COMMAND_LOAD,
        psn: packet_i.bth.psn, ack_req: packet_i.bth.ack_req, bytes: bytes,
        starts: opcode inside {OpSendFirst, OpSendOnly},
        ends: opcode inside {OpSendLast, OpSendOnly}
      };
      requester_o <= '{
        conn: packet_i.conn,
        kind: is_cnp ? REQUEST_CNP : is_data ? REQUEST_DATA : answer_kind(aeth.syndrome, aeth.code),
        command: COMMAND_LOAD,
        cause: aeth.code == NakInvalidRequest ? FAILURE_REMOTE_INVALID_REQUEST
            : aeth.code == NakRemoteAccessError ? FAILURE_REMOTE_ACCESS : FAILURE_REMOTE_OPERATION,
        psn: packet_i.bth.psn,
        upto: packet_i.bth.psn + psn_t'(is_ack && aeth.syndrome == SYNDROME_ACK),
        rnr_timer: aeth.code, tag: '0, is_read: 1'b0, bytes: transfer_bytes_t'(bytes)
      };
      case_o <= '{
        judged: good && !is_ack && !is_cnp,
        judge: is_data ? 1'(Requester) : 1'(Responder),
        extent: '{
          any: 1'b0,
          first: frame_bytes_t'(packet_i.payload_offset) + (has_aeth ? 14'(AethBytes) : '0),
          last: frame_bytes_t'(packet_i.payload_offset) + packet_i.payload_bytes +
              ~frame_bytes_t'(packet_i.bth.pad_cnt)
        }
      };
    end
    if (rst_i) {marks_q, requests_q, requester_valid_o, case_valid_o} <= '0;
  end
endmodule
