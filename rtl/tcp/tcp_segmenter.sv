// Cuts bursts into segments of at most one MSS. A burst takes one cycle more than it has segments.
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

  output logic        segment_valid_o,
  input  logic        segment_ready_i,
  output tx_segment_t segment_o,

  output logic        idle_o
);
  burst_t burst_q;
  logic   busy_q, ends, advance;

  assign ends          = burst_q.bytes <= burst_bytes_t'(burst_q.mss);
  assign advance       = !segment_valid_o || segment_ready_i;
  assign burst_ready_o = !busy_q;
  assign idle_o        = !busy_q && !segment_valid_o;

  always_ff @(posedge clk_i) begin
    if (advance) segment_valid_o <= busy_q;
    if (!busy_q) begin
      busy_q <= burst_valid_i;
      if (burst_valid_i) burst_q <= burst_i;
    end else if (advance) begin
      busy_q        <= !ends;
      burst_q.seq   <= burst_q.seq + seq_t'(burst_q.mss);
      burst_q.bytes <= burst_q.bytes - burst_bytes_t'(burst_q.mss);
      segment_o <= '{
        conn:          burst_q.conn,
        seq:           burst_q.seq,
        ack:           burst_q.ack,
        psh:           ends && burst_q.bytes != '0,
        window:        burst_q.window,
        payload_bytes: ends ? frame_bytes_t'(burst_q.bytes) : burst_q.mss,
        default:       '0
      };
    end
    if (rst_i) begin
      busy_q          <= 1'b0;
      segment_valid_o <= 1'b0;
    end
  end

`ifndef SYNTHESIS
  burst_can_be_cut: assert property (@(posedge clk_i) disable iff (rst_i)
    busy_q && burst_q.bytes != '0 |-> burst_q.mss != '0);
`endif
endmodule
