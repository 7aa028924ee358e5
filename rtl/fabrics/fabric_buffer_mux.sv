// Shares the transports' two buffer ports. NVMe/TCP cannot wait, so it goes first, and RDMA has the
// other cycles. Received data comes through one pipeline, which limits how long NVMe/TCP can go on
// writing; from reading it is asked to yield. The load generator comes last.
//
// A reader is steady while it reads for a frame that may be leaving. It then has every cycle.
module fabric_buffer_mux
  import buffer_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,

  input  logic          tcp_write_valid_i,
  input  buffer_write_t tcp_write_i,
  input  logic          tcp_read_valid_i,
  input  buffer_addr_t  tcp_read_i,
  input  logic          tcp_read_steady_i,
  output logic          tcp_read_yield_o,
  output logic          tcp_data_valid_o,

  input  logic          rdma_write_valid_i,
  output logic          rdma_write_ready_o,
  input  buffer_write_t rdma_write_i,
  input  logic          rdma_read_valid_i,
  output logic          rdma_read_ready_o,
  input  buffer_addr_t  rdma_read_i,
  input  logic          rdma_read_steady_i,  // Starts only while NVMe/TCP is quiet.
  output logic          rdma_data_valid_o,

  input  logic          perf_write_valid_i,
  output logic          perf_write_ready_o,
  input  buffer_write_t perf_write_i,

  output logic          write_valid_o,
  output buffer_write_t write_o,
  output logic          read_valid_o,
  output buffer_addr_t  read_o,
  input  logic          data_valid_i
);
  logic [ReadLatency-1:0] for_rdma_q;

  assign rdma_write_ready_o = !tcp_write_valid_i;
  assign perf_write_ready_o = !tcp_write_valid_i && !rdma_write_valid_i;
  assign write_valid_o      = tcp_write_valid_i || rdma_write_valid_i || perf_write_valid_i;
  assign write_o =
      tcp_write_valid_i ? tcp_write_i : rdma_write_valid_i ? rdma_write_i : perf_write_i;

  assign rdma_read_ready_o = !tcp_read_valid_i;
  assign read_valid_o      = tcp_read_valid_i || rdma_read_valid_i;
  assign read_o            = tcp_read_valid_i ? tcp_read_i : rdma_read_i;
  assign rdma_data_valid_o = for_rdma_q[ReadLatency-1];
  assign tcp_data_valid_o  = data_valid_i && !rdma_data_valid_o;

  always_ff @(posedge clk_i) begin
    for_rdma_q <= rst_i ? '0 : ReadLatency'({for_rdma_q, rdma_read_valid_i && rdma_read_ready_o});
    tcp_read_yield_o <= rdma_read_steady_i ||
        (rdma_read_valid_i && !rdma_read_ready_o && !tcp_read_yield_o && !tcp_read_steady_i);
  end

`ifndef SYNTHESIS
  steady_reads_never_wait: assert property (@(posedge clk_i) disable iff (rst_i)
    rdma_read_steady_i |-> rdma_read_ready_o);
`endif
endmodule
