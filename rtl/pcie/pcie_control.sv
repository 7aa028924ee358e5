// The root complex's registers: link state, PERST, and the daemon's one request at a time.
module pcie_control
  import bridge_pkg::*;
  import dma_pkg::*;
  import pcie_regs_pkg::*;
  import tlp_pkg::*;
#(
  parameter int TimeoutBits = 19
) (
  input  logic                 clk_i,
  input  logic                 rst_i,
  input  reg_req_t             reg_req_i,
  output reg_rsp_t             reg_rsp_o,
  output logic                 idle_o,

  /* verilator lint_off UNUSEDSIGNAL */
  input  from_port_t           ports_i[RootPorts],
  /* verilator lint_on UNUSEDSIGNAL */
  output logic [RootPorts-1:0] perst_o,
  output local_request_t       local_o[RootPorts],

  output logic [RootPorts-1:0] request_valid_o,
  input  logic [RootPorts-1:0] request_ready_i,
  output root_request_t        request_o
);
  typedef enum logic [2:0] {
    IDLE,
    START,
    SEND,
    AWAIT_COMPLETION,
    AWAIT_LOCAL,
    DONE
  } state_e;

  typedef enum logic [1:0] {
    SPACE_LOCAL,
    SPACE_CONFIG0,
    SPACE_CONFIG1,
    SPACE_MEMORY
  } space_e;

  pcie_regs__in_t  status;
  /* verilator lint_off UNUSEDSIGNAL */
  pcie_regs__out_t regs;
  from_port_t      port;
  /* verilator lint_on UNUSEDSIGNAL */

  pcie_regs u_regs (
    .clk(clk_i), .rst(rst_i), .req_i(reg_req_i), .rsp_o(reg_rsp_o),
    .hwif_in(status), .hwif_out(regs)
  );

  state_e                  state_q;
  space_e                  space_q;
  pcie_regs__pcie_status_e result_q, outcome;
  root_port_t              port_q;
  logic                    write_q, answered;
  logic [3:0]              be_q;
  logic [4:0]              tag_q;  // Changes with each request, so that a late answer fits none.
  logic [31:0]             read_data_q;
  logic [TimeoutBits:0]    waited_q;
  logic [RootPorts-1:0]    was_up_q;
  kind_e                   kind;

  assign port     = ports_i[port_q];
  assign answered = port.completion.valid && port.completion.tag == 8'(tag_q);
  assign idle_o   = state_q == IDLE;
  assign request_o = '{
    kind:     kind,
    tag:      tag_q,
    first_be: be_q,
    address:  regs.address.value.value[31:2],
    data:     regs.write_data.value.value
  };

  always_comb begin
    unique case (space_q)
      SPACE_CONFIG0: kind = write_q ? TLP_CONFIG_WRITE0 : TLP_CONFIG_READ0;
      SPACE_CONFIG1: kind = write_q ? TLP_CONFIG_WRITE1 : TLP_CONFIG_READ1;
      default:       kind = write_q ? TLP_MEMORY_WRITE : TLP_MEMORY_READ;
    endcase
    // The specification makes every reserved status mean Unsupported Request.
    case (port.completion.status)
      CPL_SC:  outcome = port.completion.has_data == write_q ? pcie_regs__pcie_status__ABORT
                                                             : pcie_regs__pcie_status__SUCCESS;
      CPL_CRS: outcome = pcie_regs__pcie_status__RETRY;
      CPL_CA:  outcome = pcie_regs__pcie_status__ABORT;
      default: outcome = pcie_regs__pcie_status__UNSUPPORTED;
    endcase
  end

  always_ff @(posedge clk_i) begin
    waited_q <= state_q == IDLE ? '0 : waited_q + 1'b1;
    if (reg_req_i.valid && state_q == IDLE) begin
      space_q <= space_e'(regs.request.wr_data.space);
      write_q <= regs.request.wr_data.write;
      be_q    <= regs.request.wr_data.byte_enable;
      port_q  <= regs.request.wr_data.port;
    end
    unique case (state_q)
      IDLE: if (regs.request.req) state_q <= START;
      START: begin
        state_q     <= space_q == SPACE_LOCAL ? AWAIT_LOCAL : SEND;
        result_q    <= pcie_regs__pcie_status__SUCCESS;
        read_data_q <= '1;
        if (space_q != SPACE_LOCAL && kind != TLP_MEMORY_WRITE) begin
          tag_q <= tag_q + 1'b1;
        end
      end
      SEND: if (request_ready_i[port_q]) begin
        state_q <= kind == TLP_MEMORY_WRITE ? DONE : AWAIT_COMPLETION;
      end
      AWAIT_COMPLETION: if (answered) begin
        state_q  <= DONE;
        result_q <= outcome;
        if (outcome == pcie_regs__pcie_status__SUCCESS && !write_q) begin
          read_data_q <= port.completion.data;
        end
      end
      AWAIT_LOCAL: if (port.local_done) begin
        state_q <= DONE;
        if (!write_q) read_data_q <= port.local_data;
      end
      default: state_q <= IDLE;
    endcase
    if (state_q inside {SEND, AWAIT_COMPLETION, AWAIT_LOCAL} &&
        (waited_q[TimeoutBits] || (state_q != AWAIT_LOCAL && !port.link_up))) begin
      state_q     <= DONE;
      result_q    <= waited_q[TimeoutBits] ? pcie_regs__pcie_status__TIMEOUT
                                           : pcie_regs__pcie_status__LINK_DOWN;
      read_data_q <= '1;
    end
    for (int i = 0; i < RootPorts; i++) was_up_q[i] <= ports_i[i].link_up && !rst_i;
    if (rst_i) begin
      state_q     <= IDLE;
      tag_q       <= '0;
      result_q    <= pcie_regs__pcie_status__SUCCESS;
      read_data_q <= '1;
    end
  end

  always_comb begin
    status.request.wr_ack       = state_q == DONE;
    status.result.status.next   = result_q;
    status.read_data.value.next = read_data_q;
    for (int i = 0; i < RootPorts; i++) begin
      status.ports[i].status.link_up.next     = ports_i[i].link_up;
      status.ports[i].status.max_payload.next = ports_i[i].max_payload;
      status.ports[i].link_losses.value.incr  = was_up_q[i] && !ports_i[i].link_up;
    end
  end

  for (genvar i = 0; i < RootPorts; i++) begin : g_port
    assign perst_o[i]         = regs.ports[i].control.perst.value;
    assign request_valid_o[i] = state_q == SEND && port_q == i;
    assign local_o[i] = '{
      valid:  state_q == START && space_q == SPACE_LOCAL && port_q == i,
      write:  write_q,
      offset: request_o.address[11:2],
      be:     be_q,
      data:   request_o.data
    };
  end
endmodule
