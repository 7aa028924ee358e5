// Cuts bursts into segments of at most one MSS. A burst takes one cycle more than it has segments.
// A bare ACK that is to carry SACK blocks first waits for the receiver to list its runs.
module tcp_segmenter
  import byte_stream_pkg::*;
  import net_pkg::*;
  import tcp_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  logic        burst_valid_i,
  output logic        burst_ready_o,
  input  burst_t      burst_i,

  output logic        query_valid_o,
  input  logic        query_ready_i,
  output run_query_t  query_o,
  input  run_t        listed_i,
  input  logic        answered_i,

  output logic        segment_valid_o,
  input  logic        segment_ready_i,
  output tx_segment_t segment_o,

  output logic        idle_o
);
  /* verilator lint_off UNUSEDSIGNAL */
  burst_t     burst_q;
  /* verilator lint_on UNUSEDSIGNAL */
  logic       busy_q, ends, advance, emits, asks, asked_q;
  logic [1:0] blocks_q;

  assign ends          = burst_q.bytes <= burst_bytes_t'(burst_q.mss);
  assign advance       = !segment_valid_o || segment_ready_i;
  assign emits         = busy_q && !burst_q.sacks && advance;
  assign burst_ready_o = !busy_q;
  assign idle_o        = !busy_q && !segment_valid_o;

  // The blocks go straight into the output register, so that must be vacant.
  assign asks    = busy_q && burst_q.sacks && !asked_q && !segment_valid_o;
  assign query_o = '{conn: burst_q.conn, ack: burst_q.ack};

  always_ff @(posedge clk_i) begin
    if (advance) segment_valid_o <= emits;
    query_valid_o <= asks || (query_valid_o && !query_ready_i);
    if (!busy_q) begin
      busy_q   <= burst_valid_i;
      asked_q  <= 1'b0;
      blocks_q <= '0;
      if (burst_valid_i) burst_q <= burst_i;
    end else if (burst_q.sacks) begin
      if (asks) asked_q <= 1'b1;
      if (answered_i) burst_q.sacks <= 1'b0;
      if (listed_i.used && int'(blocks_q) < header_pkg::SackBlocks) begin
        blocks_q <= blocks_q + 1'b1;
        segment_o.sack.blocks[blocks_q] <=
            '{left: burst_q.ack + seq_t'(listed_i.start), right: burst_q.ack + seq_t'(listed_i.stop)};
      end
    end else if (advance) begin
      busy_q        <= !ends;
      burst_q.seq   <= burst_q.seq + seq_t'(burst_q.mss);
      burst_q.bytes <= burst_q.bytes - burst_bytes_t'(burst_q.mss);
      burst_q.cwr   <= 1'b0;

      segment_o.conn          <= burst_q.conn;
      segment_o.seq           <= burst_q.seq;
      segment_o.ack           <= burst_q.ack;
      segment_o.psh           <= ends && burst_q.bytes != '0;
      segment_o.ect           <= burst_q.ect;
      segment_o.ece           <= burst_q.ece;
      segment_o.cwr           <= burst_q.cwr;
      segment_o.window        <= burst_q.window;
      segment_o.sack.count    <= blocks_q;
      segment_o.payload_bytes <= ends ? frame_bytes_t'(burst_q.bytes) : burst_q.mss;
    end
    if (rst_i) {busy_q, query_valid_o, segment_valid_o} <= '0;
  end

`ifndef SYNTHESIS
  burst_can_be_cut: assert property (@(posedge clk_i) disable iff (rst_i)
    busy_q && burst_q.bytes != '0 |-> burst_q.mss != '0 && !burst_q.sacks);
`endif
endmodule
