// NVMe/TCP PDUs (little-endian, so last field first), and what the parts of nvme_tcp exchange.
package nvme_tcp_pkg;
  import bridge_pkg::*;

  localparam logic [7:0] PduIcReq = 8'h00;
  localparam logic [7:0] PduH2cTermReq = 8'h02;
  localparam logic [7:0] PduCapsuleCmd = 8'h04;
  localparam logic [7:0] PduCapsuleResp = 8'h05;
  localparam logic [7:0] PduH2cData = 8'h06;
  localparam logic [7:0] PduC2hData = 8'h07;
  localparam logic [7:0] PduR2t = 8'h09;

  typedef struct packed {
    logic [3:0] reserved;
    logic       success;
    logic       last_pdu;
    logic       ddgstf;
    logic       hdgstf;
  } pdu_flags_t;

  typedef struct packed {
    logic [31:0] plen;
    logic [7:0]  pdo;
    logic [7:0]  hlen;
    pdu_flags_t  flags;
    logic [7:0]  pdu_type;
  } common_header_t;

  // The PDU-specific header of H2CData, C2HData (ttag reserved) and R2T (as R2TO and R2TL).
  typedef struct packed {
    logic [31:0] reserved;
    logic [31:0] datal;
    logic [31:0] datao;
    logic [15:0] ttag;
    logic [15:0] cccid;
  } data_header_t;

  // Every PDU that we send has a header of this shape; psh is a data_header_t or a cqe_t.
  typedef struct packed {
    logic [127:0]   psh;
    common_header_t ch;
  } short_header_t;

  localparam int CommonBytes = $bits(common_header_t) / 8;
  localparam int ShortHeaderBytes = $bits(short_header_t) / 8;
  localparam int SqeBytes = $bits(nvme_pkg::sqe_t) / 8;
  localparam int CapsuleHeaderBytes = CommonBytes + SqeBytes;  // Also the most that is quoted.
  localparam int IcReqBytes = 128;
  localparam int MaxTermReqBytes = 152;

  typedef enum logic [2:0] {
    FES_NONE              = 3'd0,
    FES_INVALID_FIELD     = 3'd1,
    FES_SEQUENCE_ERROR    = 3'd2,
    FES_HEADER_DIGEST     = 3'd3,
    FES_DATA_OUT_OF_RANGE = 3'd4,
    FES_DATA_LIMIT        = 3'd5
  } fes_e;

  // With FES_INVALID_FIELD, the offset of that field in the PDU.
  typedef enum logic [4:0] {
    FEI_PDU_TYPE = 5'd0,
    FEI_FLAGS    = 5'd1,
    FEI_HLEN     = 5'd2,
    FEI_PDO      = 5'd3,
    FEI_PLEN     = 5'd4,
    FEI_CCCID    = 5'd8,
    FEI_TTAG     = 5'd10,
    FEI_DATAL    = 5'd16
  } fei_e;

  typedef struct packed {
    logic fatal;
    fes_e fes;
    fei_e fei;
  } verdict_t;

  typedef struct packed {
    conn_t          conn;
    fes_e           fes;
    fei_e           fei;
    common_header_t header;
  } fault_t;

  // What follows the common header at fault.
  typedef struct packed {
    logic [31:0]              hdgst;
    logic [SqeBytes-1:0][7:0] specific;
  } quote_t;

  typedef struct packed {
    logic [4:0] hpda;
    logic       success;
    logic       io;
    logic       ddgst;
    logic       hdgst;
  } options_t;

  typedef enum logic [1:0] {
    COMMAND_LOAD,
    COMMAND_OPEN,
    COMMAND_CHANGE
  } command_e;

  typedef struct packed {
    conn_t    conn;
    command_e kind;
    options_t options;
  } command_t;

  // Receiving. The parser labels every byte; the last three labels mark events and have no bytes.
  typedef enum logic [3:0] {
    FIELD_COMMON,
    FIELD_SQE,
    FIELD_IDS,     // CCCID, TTAG and DATAO.
    FIELD_EXTENT,  // DATAL and the reserved dword.
    FIELD_HDGST,
    FIELD_DATA,
    FIELD_DDGST,
    FIELD_QUOTE,   // What follows a fatal common header, for the daemon.
    FIELD_OPEN,
    FIELD_FAULT,
    FIELD_CLOSE
  } field_e;

  typedef struct packed {
    conn_t            conn;
    field_e           field;
    logic             starts_field;
    logic             ends_field;
    logic             ends_pdu;    // With ends_field.
    logic             digested;    // A digest covers this field.
    buffer_pkg::row_t row;
    tag_t             tag;
    logic             has_slot;
    logic             ends_fetch;  // This H2CData PDU has the last of the data.
    logic [13:0]      inline_bytes;
    verdict_t         verdict;
    common_header_t   header;
  } label_t;

  typedef struct packed {
    logic [15-$bits(tag_t):0] generation;
    tag_t                     tag;
  } ttag_t;

  typedef enum logic [2:0] {
    TRANSFER_BEGIN,   // An R2T is about to go out.
    TRANSFER_CLAIM,   // An H2CData header came.
    TRANSFER_FINISH,  // That PDU's data is in the pages.
    TRANSFER_OPEN,
    TRANSFER_CLOSE,
    TRANSFER_SWEEP
  } transfer_op_e;

  typedef struct packed {
    transfer_op_e    kind;
    conn_t           conn;
    ttag_t           ttag;
    logic [15:0]     cid;
    logic [31:0]     offset;
    transfer_bytes_t length;
    logic            corrupt;
    logic            ends_fetch;
    logic            last_pdu;
  } transfer_op_t;

  // What the ICReq agreed is set once, so a daemon that adopts the connection need not know it.
  function automatic options_t options_after(command_e kind, options_t given, options_t old);
    options_t options = kind == COMMAND_OPEN ? given : old;
    if (kind == COMMAND_CHANGE) {options.io, options.success} = {given.io, given.success};
    return options;
  endfunction

  function automatic int short_pdu_bytes(logic hdgst);
    return hdgst ? ShortHeaderBytes + framing_pkg::DigestBytes : ShortHeaderBytes;
  endfunction
endpackage
