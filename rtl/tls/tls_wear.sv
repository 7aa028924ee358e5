// Counts what each connection's key has carried in one direction, and names one that is spent.
// It does so again with each further record, so a report may be dropped while another waits.
module tls_wear
  import bridge_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,
  output logic       idle_o,

  input  logic [5:0] limit_log2_i,
  input  key_use_t   use_i,     // Not in two cycles in a row.
  input  logic       renews_i,  // A pulse. The connection stays for two more cycles.
  input  conn_t      renewed_i,

  output logic       spent_valid_o,
  input  logic       spent_ready_i,
  output news_t      spent_o
);
  localparam int BlockBits = $clog2(BlockBytes);

  typedef logic [51-BlockBits:0] blocks_t;
  typedef logic [$bits(text_bytes_t)-BlockBits:0] share_t;  // 0 renews the key.

  logic    renews_q, valid, counted_q, engine_idle;
  conn_t   conn, conn_q;
  share_t  share;
  blocks_t blocks, after, blocks_q, beyond_q;

  // One block more covers the last that is not whole.
  context_engine #(.ctx_t(blocks_t), .op_t(share_t), .Depth(Connections)) u_counts (
    .clk_i, .rst_i,
    .in_valid_i(use_i.valid || renews_q), .in_ready_o(),
    .in_id_i(use_i.valid ? use_i.conn : renewed_i),
    .in_op_i(use_i.valid ? share_t'(use_i.bytes >> BlockBits) + 1'b1 : '0),
    .valid_o(valid), .id_o(conn), .op_o(share), .ctx_o(blocks), .ctx_i(after), .done_i(1'b1),
    .idle_o(engine_idle)
  );

  assign after  = share == '0 ? '0 : blocks + blocks_t'(share);
  assign idle_o = engine_idle && !renews_q && !counted_q && !spent_valid_o;

  always_ff @(posedge clk_i) begin
    renews_q  <= renews_i || (renews_q && use_i.valid);
    beyond_q  <= blocks_t'(~52'd0 << limit_log2_i >> BlockBits);
    counted_q <= valid;
    if (valid) {conn_q, blocks_q} <= {conn, after};
    if (spent_ready_i) spent_valid_o <= 1'b0;
    if (counted_q && !spent_valid_o) begin
      spent_valid_o <= (blocks_q & beyond_q) != '0;
      spent_o       <= '{kind: NEWS_FAILED, conn: conn_q, cause: CAUSE_KEY_SPENT, default: '0};
    end
    if (rst_i) {renews_q, counted_q, spent_valid_o} <= '0;
  end
endmodule
