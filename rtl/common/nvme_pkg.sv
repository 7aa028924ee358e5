// NVMe wire formats. They are little-endian, so each struct lists its last field first.
package nvme_pkg;
  /* verilator lint_off UNUSEDPARAM */
  localparam logic [7:0] OpcFlush = 8'h00;
  localparam logic [7:0] OpcWrite = 8'h01;
  localparam logic [7:0] OpcRead = 8'h02;
  localparam logic [7:0] OpcCompare = 8'h05;
  localparam logic [7:0] OpcWriteZeroes = 8'h08;
  localparam logic [7:0] OpcDatasetManagement = 8'h09;
  localparam logic [7:0] OpcReservationRegister = 8'h0D;
  localparam logic [7:0] OpcReservationReport = 8'h0E;
  localparam logic [7:0] OpcReservationAcquire = 8'h11;
  localparam logic [7:0] OpcReservationRelease = 8'h15;
  localparam logic [7:0] OpcKeepAlive = 8'h18;
  localparam logic [7:0] OpcFabrics = 8'h7F;

  localparam logic [1:0] FuseFirst = 2'b01;
  localparam logic [1:0] FuseSecond = 2'b10;

  // SGL identifiers: descriptor type in the high nibble, subtype in the low one.
  localparam logic [7:0] SglDataBlockOffset = 8'h01;
  localparam logic [7:0] SglKeyedDataBlock = 8'h40;
  localparam logic [7:0] SglKeyedDataBlockInvalidate = 8'h4F;
  localparam logic [7:0] SglTransportDataBlock = 8'h5A;

  typedef struct packed {
    logic       dnr;
    logic       m;
    logic [1:0] crd;
    logic [2:0] sct;
    logic [7:0] sc;
  } status_t;

  localparam status_t StatusSuccess = 15'h0000;
  localparam status_t StatusInvalidOpcode = 15'h4001;
  localparam status_t StatusInvalidField = 15'h4002;
  localparam status_t StatusDataTransferError = 15'h0004;
  localparam status_t StatusInternalError = 15'h0006;
  localparam status_t StatusAbortRequested = 15'h0007;
  localparam status_t StatusFailedFusedCommand = 15'h0009;
  localparam status_t StatusMissingFusedCommand = 15'h400A;
  localparam status_t StatusInvalidNamespace = 15'h400B;
  localparam status_t StatusCommandSequenceError = 15'h400C;
  localparam status_t StatusDataSglLengthInvalid = 15'h400F;
  localparam status_t StatusSglDescriptorTypeInvalid = 15'h4011;
  localparam status_t StatusAtomicWriteUnitExceeded = 15'h4014;
  localparam status_t StatusSglOffsetInvalid = 15'h4016;
  localparam status_t StatusNamespaceWriteProtected = 15'h4020;
  localparam status_t StatusTransientTransportError = 15'h0022;
  localparam status_t StatusLbaOutOfRange = 15'h4080;
  localparam status_t StatusNamespaceNotReady = 15'h0082;
  localparam status_t StatusReservationConflict = 15'h4083;
  localparam status_t StatusWriteFault = 15'h4280;
  localparam status_t StatusCompareFailure = 15'h4285;
  // Linux tries another path only if these lack Do Not Retry.
  localparam status_t StatusAnaPersistentLoss = 15'h0301;
  localparam status_t StatusAnaInaccessible = 15'h0302;
  localparam status_t StatusAnaTransition = 15'h0303;
  /* verilator lint_on UNUSEDPARAM */

  typedef struct packed {
    logic [7:0]  identifier;
    logic [23:0] reserved;
    logic [31:0] length;
    logic [63:0] address;
  } sgl_data_block_t;

  typedef struct packed {
    logic [7:0]  identifier;
    logic [31:0] key;
    logic [23:0] length;
    logic [63:0] address;
  } sgl_keyed_t;

  typedef struct packed {
    logic [63:0] prp2;
    logic [63:0] prp1;
  } prp_t;

  typedef struct packed {
    logic [31:0]  cdw15;
    logic [31:0]  cdw14;
    logic [31:0]  cdw13;
    logic [31:0]  cdw12;
    logic [31:0]  cdw11;
    logic [31:0]  cdw10;
    logic [127:0] dptr;  // One of the three types above.
    logic [63:0]  mptr;
    logic [31:0]  cdw3;
    logic [31:0]  cdw2;
    logic [31:0]  nsid;
    logic [15:0]  cid;
    logic [1:0]   psdt;
    logic [3:0]   reserved;
    logic [1:0]   fuse;
    logic [7:0]   opc;
  } sqe_t;

  typedef struct packed {
    status_t     status;
    logic        p;
    logic [15:0] cid;
    logic [15:0] sqid;
    logic [15:0] sqhd;
    logic [31:0] dw1;
    logic [31:0] dw0;
  } cqe_t;
endpackage
