// The only way from a decrypted record to the parser. It delivers application data whose tag has
// passed, from the first byte that the parser lacks, and drops the rows of any other record.
module tls_gate
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,
  output logic     idle_o,

  input  logic     record_valid_i,
  output logic     record_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  opening_t record_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic     authentic_i,  // These two come with the record, unless it is `closed`.
  input  content_t content_i,
  input  logic     row_valid_i,
  output logic     row_ready_o,
  input  beat_t    row_i,

  output logic     delivery_valid_o,
  input  logic     delivery_ready_i,
  output delivery_t delivery_o,
  output logic     chunk_valid_o,
  input  logic     chunk_ready_i,  // Shallow.
  output chunk_t   chunk_o,
  output logic     forged_valid_o,
  input  logic     forged_ready_i,
  output news_t    forged_o
);
  logic        takes, passes, pops, popping_q, sending_q, reached_q;
  text_bytes_t first_q, last_q;
  text_row_t   row_q, last_row_q;

  assign record_ready_o = !popping_q && !delivery_valid_o && !forged_valid_o;
  assign takes          = record_valid_i && record_ready_o;
  assign passes         = authentic_i && content_i.is_data;
  assign row_ready_o    = popping_q && (!chunk_valid_o || chunk_ready_i);
  assign pops           = row_valid_i && row_ready_o;
  assign idle_o         = record_ready_o && !chunk_valid_o;

  always_ff @(posedge clk_i) begin
    if (delivery_ready_i) delivery_valid_o <= 1'b0;
    if (forged_ready_i) forged_valid_o <= 1'b0;
    if (chunk_ready_i) chunk_valid_o <= 1'b0;
    if (takes) begin
      automatic logic empty = record_i.closed || content_i.at == record_i.skip;
      delivery_valid_o <= record_i.closed || passes;
      forged_valid_o   <= !record_i.closed && !passes;
      delivery_o <= '{
        conn: record_i.conn, closed: record_i.closed, empty: empty, fin: 1'b0, resume: record_i.resume
      };
      forged_o <= '{
        kind: NEWS_FORGED, conn: record_i.conn,
        cause: !authentic_i ? CAUSE_BAD_TAG : content_i.is_alert ? CAUSE_ALERT : CAUSE_NOT_DATA,
        default: '0
      };
      popping_q  <= !record_i.closed;
      sending_q  <= passes && !empty;
      reached_q  <= 1'b0;
      row_q      <= '0;
      first_q    <= record_i.skip;
      last_q     <= content_i.at - 1'b1;
      last_row_q <= row_of(record_i.bytes - 1'b1);
    end
    if (pops) begin
      automatic logic at_first = row_q == row_of(first_q), at_last = row_q == row_of(last_q);
      row_q         <= row_q + 1'b1;
      popping_q     <= row_q != last_row_q;
      reached_q     <= reached_q || at_first;
      sending_q     <= sending_q && !at_last;
      chunk_valid_o <= sending_q && (reached_q || at_first);
      chunk_o <= chunk_of(row_i, reached_q ? '0 : lane_t'(first_q), at_last ? lane_t'(last_q) : '1);
      chunk_o.last <= at_last;
    end
    if (rst_i) {popping_q, delivery_valid_o, forged_valid_o, chunk_valid_o} <= '0;
  end

`ifndef SYNTHESIS
  parser_took_no_more_than_it_got: assert property (@(posedge clk_i) disable iff (rst_i)
    takes && !record_i.closed && passes |-> record_i.skip <= content_i.at);
`endif
endmodule
