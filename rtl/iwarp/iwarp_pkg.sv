// MPA, DDP and RDMAP (RFC 5044, 5041 and 5040; big-endian, so first field first), and what the
// parts of iwarp exchange.
package iwarp_pkg;
  import bridge_pkg::*;

  /* verilator lint_off UNUSEDPARAM */
  localparam logic [1:0] Version = 2'd1;  // Of DDP and of RDMAP.
  localparam logic [31:0] QueueSend = 0, QueueReadRequest = 1, QueueTerminate = 2;
  /* verilator lint_on UNUSEDPARAM */

  typedef enum logic [3:0] {
    RDMA_WRITE         = 4'd0,
    RDMA_READ_REQUEST  = 4'd1,
    RDMA_READ_RESPONSE = 4'd2,
    SEND               = 4'd3,
    SEND_INVALIDATE    = 4'd4,
    SEND_SE            = 4'd5,
    SEND_SE_INVALIDATE = 4'd6,
    TERMINATE          = 4'd7
  } opcode_e;

  // MPA's length, and the control fields of DDP and RDMAP.
  typedef struct packed {
    logic [15:0] ulpdu_length;
    logic        t;  // Tagged.
    logic        l;  // Last.
    logic [3:0]  ddp_reserved;
    logic [1:0]  dv;
    logic [1:0]  rv;
    logic [1:0]  rdmap_reserved;
    opcode_e     opcode;
  } control_t;

  typedef struct packed {
    control_t    control;
    logic [31:0] stag;
    logic [63:0] to;
  } tagged_t;

  typedef struct packed {
    control_t    control;
    logic [31:0] invalidate_stag;
    logic [31:0] qn;
    logic [31:0] msn;
    logic [31:0] mo;
  } untagged_t;

  typedef struct packed {
    logic [31:0] sink_stag;
    logic [63:0] sink_to;
    logic [31:0] size;
    logic [31:0] source_stag;
    logic [63:0] source_to;
  } read_request_t;

  // Header sizes count MPA's length field, which ulpdu_length does not.
  /* verilator lint_off UNUSEDPARAM */
  localparam int LengthBytes = 2;
  localparam int TaggedBytes = $bits(tagged_t) / 8;
  localparam int UntaggedBytes = $bits(untagged_t) / 8;
  localparam int TerminateBytes = UntaggedBytes + 4;  // Up to the end of its control field.
  /* verilator lint_on UNUSEDPARAM */

  typedef logic [TerminateBytes-1:0][7:0] header_t;  // As received: the first byte is the lowest.

  // A loop, because Verilator runs a streaming operator this wide one bit at a time.
  function automatic header_t big_endian(header_t header);
    header_t swapped;
    for (int i = 0; i < TerminateBytes; i++) swapped[i] = header[TerminateBytes-1-i];
    return swapped;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic untagged_t as_untagged(header_t header);
    header_t swapped = big_endian(header);
    return swapped[TerminateBytes-1-:UntaggedBytes];
  endfunction

  function automatic tagged_t as_tagged(header_t header);
    header_t swapped = big_endian(header);
    return swapped[TerminateBytes-1-:TaggedBytes];
  endfunction

  function automatic int header_bytes(control_t control);
    return control.t ? TaggedBytes : control.opcode == TERMINATE ? TerminateBytes : UntaggedBytes;
  endfunction

  function automatic logic is_send(control_t control);
    return !control.t && control.opcode inside {SEND, SEND_SE, SEND_INVALIDATE, SEND_SE_INVALIDATE};
  endfunction

  // Of a Send.
  function automatic logic invalidates(control_t control);
    return control.opcode inside {SEND_INVALIDATE, SEND_SE_INVALIDATE};
  endfunction

  function automatic logic is_read_response(control_t control);
    return control.t && control.opcode == RDMA_READ_RESPONSE;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // The only STags that we give out: one for each Read, good from offset 0 until it is answered.
  function automatic logic [31:0] sink_stag(conn_t conn, tag_t tag);
    return {3'b001, 21'({conn, tag}), 8'h00};
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic tag_t tag_in(logic [31:0] stag);
    return stag[8+:$bits(tag_t)];
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // As iwarp_regs.rdl has them.
  typedef enum logic [3:0] {
    CAUSE_NONE,
    CAUSE_CRC,
    CAUSE_RUNT,
    CAUSE_DDP_VERSION,
    CAUSE_RDMAP_VERSION,
    CAUSE_OPCODE,
    CAUSE_STAG,
    CAUSE_BOUNDS,
    CAUSE_QN,
    CAUSE_MSN,
    CAUSE_MO,
    CAUSE_TOO_LONG,
    CAUSE_TOO_SHORT,
    CAUSE_READ_REQUEST,
    CAUSE_INVALIDATE,
    CAUSE_TERMINATED
  } cause_e;

  typedef struct packed {
    conn_t   conn;
    cause_e  cause;
    header_t header;
  } fault_t;

  typedef struct packed {
    conn_t      conn;
    logic       crc;
    logic       spoke;
    logic [1:0] size;
    logic [7:0] ord;
  } opening_t;

  // A message that is coming in: a Send, which may have a slot, or the response to a Read.
  typedef struct packed {
    logic            has_tag;
    tag_t            tag;
    transfer_bytes_t limit;   // With has_tag.
    transfer_bytes_t offset;  // Up to the end of the latest segment admitted.
  } inflow_t;

  // What the parser has found, in stream order. None of it has been held against a CRC yet.
  typedef struct packed {
    logic               opens;
    logic               checked;  // It ends an FPDU, whose CRC is being checked.
    cause_e             cause;
    header_t            header;
    logic               arrives;
    rdma_pkg::arrival_t arrival;  // Its conn is always valid.
  } finding_t;

  // A piece of an FPDU, on its way to the CRC.
  typedef struct packed {
    conn_t conn;
    logic  starts_fpdu;
    logic  starts_crc;
    logic  ends_fpdu;
  } label_t;

  typedef enum logic [2:0] {
    READS_OPEN,
    READS_CLOSE,
    READS_ADD,
    READS_PEEK,   // Which Read is to be answered next?
    READS_RETIRE, // That one has been.
    READS_REVOKE  // The peer has invalidated this tag's STag.
  } reads_op_e;

  typedef struct packed {
    conn_t      conn;
    reads_op_e  kind;
    tag_t       tag;  // READS_ADD and READS_REVOKE.
    logic [7:0] ord;  // READS_OPEN.
  } reads_op_t;
endpackage
