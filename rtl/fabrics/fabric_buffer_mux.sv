// Shares the transports' two buffer ports. For writing, the lowest-numbered fabric goes first:
// NVMe/TCP, which cannot wait. Received data comes through one pipeline, which limits how long it
// can go on. For reading it also goes first, but is asked to yield to RDMA.
//
// A reader is steady while it reads for a frame that may be leaving. It then has every cycle. RDMA
// becomes steady only while NVMe/TCP is quiet.
module fabric_buffer_mux
  import buffer_pkg::*;
  import fabric_pkg::*;
  import seam_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  to_buffer_t   fabrics_i[Fabrics],
  output from_buffer_t fabrics_o[Fabrics],
  output to_buffer_t   buffer_o,
  input  from_buffer_t buffer_i
);
  logic [Fabrics-1:0]     writes;
  buffer_write_t          write;
  logic [ReadLatency-1:0] for_rdma_q;
  logic                   tcp_reads, rdma_reads, is_for_rdma, yield_q;

  assign tcp_reads   = fabrics_i[FabricTcp].read_valid;
  assign rdma_reads  = fabrics_i[FabricRdma].read_valid;
  assign is_for_rdma = for_rdma_q[ReadLatency-1];

  for (genvar f = 0; f < Fabrics; f++) begin : g_fabric
    assign writes[f]                 = fabrics_i[f].write_valid;
    assign fabrics_o[f].write_ready  = (writes & Fabrics'((1 << f) - 1)) == '0;
    assign fabrics_o[f].read_ready   = f == FabricTcp || !tcp_reads;
    assign fabrics_o[f].read_yield   = f == FabricTcp && yield_q;
    assign fabrics_o[f].others_quiet = fabrics_i[FabricTcp].read_quiet;
    assign fabrics_o[f].data         = buffer_i.data;
    assign fabrics_o[f].sum          = buffer_i.sum;
    assign fabrics_o[f].data_valid =
        f == FabricRdma ? is_for_rdma : buffer_i.data_valid && !is_for_rdma;
  end

  always_comb begin
    write = fabrics_i[Fabrics-1].write;
    for (int f = Fabrics - 2; f >= 0; f--) if (writes[f]) write = fabrics_i[f].write;
  end

  assign buffer_o.write       = write;
  assign buffer_o.write_valid = writes != '0;
  assign buffer_o.read_valid  = tcp_reads || rdma_reads;
  assign buffer_o.read        = tcp_reads ? fabrics_i[FabricTcp].read : fabrics_i[FabricRdma].read;
  assign {buffer_o.read_steady, buffer_o.read_quiet} = '0;

  always_ff @(posedge clk_i) begin
    for_rdma_q <= rst_i ? '0 : ReadLatency'({for_rdma_q, rdma_reads && !tcp_reads});
    yield_q <= fabrics_i[FabricRdma].read_steady ||
        (rdma_reads && tcp_reads && !yield_q && !fabrics_i[FabricTcp].read_steady);
  end

`ifndef SYNTHESIS
  steady_reads_never_wait: assert property (@(posedge clk_i) disable iff (rst_i)
    fabrics_i[FabricRdma].read_steady |-> !tcp_reads);
`endif
endmodule
