// Turns the host's requests into AXI-Lite accesses, a dword at a time and in order. A write may have
// any length. A read of more than four dwords is aborted, and other non-posted requests are
// unsupported. A register's error is not passed on, since hosts may treat that as fatal.
module usp_bar
  import mgmt_pkg::*;
  import tlp_pkg::*;
  import usp_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,
  input  logic       flush_i,  // Forgets the request. An access that has begun still ends.

  input  logic       cq_valid_i,
  output logic       cq_ready_o,
  input  host_beat_t cq_i,

  output logic       cc_valid_o,
  input  logic       cc_ready_i,
  output host_beat_t cc_o,

  output axil_req_t  axil_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  axil_rsp_t  axil_i
  /* verilator lint_on UNUSEDSIGNAL */
);
  localparam int MaxReadDwords = 4;

  typedef enum logic [2:0] {
    DESCRIPTOR,
    DECODE,
    WRITE,
    READ,
    DISCARD,
    ANSWER_FIRST,
    ANSWER_SECOND
  } state_e;

  function automatic logic [1:0] bytes_before(logic [3:0] be);
    return be[0] || be == '0 ? 2'd0 : be[1] ? 2'd1 : be[2] ? 2'd2 : 2'd3;
  endfunction

  state_e              state_q;
  request_descriptor_t request_q;
  cc_descriptor_t      reply_q;
  logic [3:0]          first_be_q, last_be_q, final_be;
  logic [23:2]         address_q;
  logic [1:0]          lane_q;
  logic [4:0][31:0]    rest_q;  // What follows the reply's descriptor.
  logic [7:0]          keep_q;
  logic                ended_q, busy_q, done_q, is_read, served, starts, beat_ends;

  assign is_read    = request_q.request_type == ReqMemoryRead;
  assign served     = is_read && int'(request_q.dword_count) <= MaxReadDwords;
  assign final_be   = request_q.dword_count == 11'd1 ? first_be_q : last_be_q;
  assign starts     = !busy_q && (state_q == READ || (state_q == WRITE && cq_valid_i));
  assign beat_ends  = lane_q == 2'd3 || !cq_i.keep[lane_q+1'b1];
  assign cq_ready_o = (state_q == DESCRIPTOR && !busy_q) || state_q == DISCARD ||
                      (state_q == WRITE && done_q && beat_ends);

  assign cc_valid_o = state_q inside {ANSWER_FIRST, ANSWER_SECOND};
  assign cc_o = state_q == ANSWER_FIRST
      ? '{last: !keep_q[4], keep: keep_q[3:0], data: {rest_q[0], reply_q}, default: '0}
      : '{last: 1'b1, keep: keep_q[7:4], data: rest_q[4:1], default: '0};

  always_ff @(posedge clk_i) begin
    if (done_q) begin
      address_q <= address_q + 1'b1;
      lane_q    <= lane_q + 1'b1;
    end
    unique case (state_q)
      DESCRIPTOR: begin
        {request_q, first_be_q, last_be_q} <= {cq_i.data, cq_i.first_be, cq_i.last_be};
        ended_q                            <= cq_i.last;
        if (cq_valid_i && !busy_q) state_q <= DECODE;
      end
      DECODE: begin
        address_q <= request_q.address[23:2];
        lane_q    <= '0;
        keep_q    <= served ? ~(8'hF8 << request_q.dword_count[2:0]) : '1;
        rest_q    <= {request_q, 24'd0, last_be_q, first_be_q};
        reply_q <= '{
            attr:          request_q.attr,
            tc:            request_q.tc,
            tag:           request_q.tag,
            requester_id:  request_q.requester_id,
            status:        served ? CPL_SC : is_read ? CPL_CA : CPL_UR,
            dword_count:   served ? request_q.dword_count : '0,
            byte_count:    !is_read ? 13'd4 : first_be_q == '0 ? 13'd1
                         : {request_q.dword_count, 2'b00} - 13'(bytes_before(first_be_q)) -
                           13'(bytes_before({<<{final_be}})),
            lower_address: is_read ? {request_q.address[6:2], bytes_before(first_be_q)} : '0,
            default:       '0
        };
        if (request_q.request_type == ReqMemoryWrite) state_q <= ended_q ? DESCRIPTOR : WRITE;
        else if (!ended_q) state_q <= DISCARD;
        else if (request_q.request_type >= ReqFirstMessage) state_q <= DESCRIPTOR;
        // A read of no bytes only flushes writes, and must not touch a register.
        else state_q <= served && first_be_q != '0 ? READ : ANSWER_FIRST;
      end
      WRITE: if (cq_ready_o && cq_i.last) state_q <= DESCRIPTOR;
      READ: begin
        if (axil_i.rvalid) rest_q[3'(lane_q)] <= axil_i.rdata;
        if (done_q && lane_q + 1'b1 == request_q.dword_count[1:0]) state_q <= ANSWER_FIRST;
      end
      DISCARD: if (cq_valid_i && cq_i.last) {ended_q, state_q} <= {1'b1, DECODE};
      ANSWER_FIRST: if (cc_ready_i) state_q <= keep_q[4] ? ANSWER_SECOND : DESCRIPTOR;
      default: if (cc_ready_i) state_q <= DESCRIPTOR;
    endcase
    if (rst_i || flush_i) state_q <= DESCRIPTOR;
  end

  always_ff @(posedge clk_i) begin
    done_q <= axil_i.bvalid || axil_i.rvalid;
    if (done_q) busy_q <= 1'b0;
    if (axil_i.awready) axil_o.awvalid <= 1'b0;
    if (axil_i.wready) axil_o.wvalid <= 1'b0;
    if (axil_i.arready) axil_o.arvalid <= 1'b0;
    if (starts) begin
      busy_q <= 1'b1;
      axil_o <= '{
          awvalid: state_q == WRITE, awaddr: {address_q, 2'b00},
          wvalid:  state_q == WRITE, wdata: cq_i.data[lane_q], wstrb: cq_i.byte_en[lane_q],
          arvalid: state_q == READ, araddr: {address_q, 2'b00},
          bready:  1'b1, rready: 1'b1
      };
    end
    if (rst_i) {busy_q, done_q, axil_o.awvalid, axil_o.wvalid, axil_o.arvalid} <= '0;
  end
endmodule
