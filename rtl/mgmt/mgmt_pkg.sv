// The host's AXI-Lite port, and how its addresses are shared out among the blocks.
package mgmt_pkg;
  // In the order of bridge_regs.rdl, 1 MiB each.
  typedef enum logic [3:0] {
    BLOCK_MGMT,
    BLOCK_NET,
    BLOCK_TCP,
    BLOCK_NVME_TCP,
    BLOCK_TARGET,
    BLOCK_SSD,
    BLOCK_PCIE,
    BLOCK_ROCE,
    BLOCK_NVME_RDMA,
    BLOCK_METER,
    BLOCK_IWARP,
    BLOCK_PROFILE,
    BLOCK_PERF,
    BLOCK_PEER,
    BLOCK_TLS
  } block_e;

  localparam int Blocks = int'(BLOCK_TLS) + 1;

  function automatic logic is_built(logic [3:0] block, logic is_peer);
    case (block)
      BLOCK_TCP:       return build_pkg::HasTcp || build_pkg::HasIwarp;
      BLOCK_NVME_TCP:  return build_pkg::HasTcp;
      BLOCK_ROCE:      return build_pkg::HasRoce;
      BLOCK_NVME_RDMA: return build_pkg::HasRoce || build_pkg::HasIwarp;
      BLOCK_IWARP:     return build_pkg::HasIwarp;
      BLOCK_PCIE:      return !is_peer;
      BLOCK_PEER:      return is_peer;
      BLOCK_TLS:       return build_pkg::HasTls;
      default:         return int'(block) < Blocks;
    endcase
  endfunction

  localparam logic [1:0] RespOkay = 2'b00;
  localparam logic [1:0] RespSlverr = 2'b10;

  typedef struct packed {
    logic        awvalid;
    logic [23:0] awaddr;
    logic        wvalid;
    logic [31:0] wdata;
    logic [3:0]  wstrb;
    logic        bready;
    logic        arvalid;
    logic [23:0] araddr;
    logic        rready;
  } axil_req_t;

  typedef struct packed {
    logic        awready;
    logic        wready;
    logic        bvalid;
    logic [1:0]  bresp;
    logic        arready;
    logic        rvalid;
    logic [31:0] rdata;
    logic [1:0]  rresp;
  } axil_rsp_t;

  // Where a core is. It changes only while the core is in reset.
  typedef struct packed {
    logic [95:0] card_id;       // The FPGA's device DNA, or zero if that is unknown.
    logic        core_on_card;
    logic [1:0]  wired_ports;   // The Ethernet ports below this number have a MAC.
  } identity_t;

  typedef struct packed {
    logic tls;
    logic iwarp;
    logic roce;
    logic ssd;
    logic target;
    logic nvme_tcp;
    logic tcp;
    logic net;
  } irqs_t;
endpackage
