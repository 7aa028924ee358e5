// Sums each tag's payload as it is written, so that TCP knows a checksum before it has read the
// data. A read is answered ReadLatency cycles later, like that of a row.
module buffer_sums
  import bridge_pkg::*;
  import buffer_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  input  logic         write_valid_i,
  input  buffer_addr_t write_i,
  input  logic         write_whole_i,  // The write fills its row.
  input  beat_t        write_data_i,   // A cycle after the other three.

  input  logic         read_valid_i,
  input  tag_t         read_tag_i,
  output payload_sum_t sum_o
);
  typedef struct packed {
    logic whole;
    row_t row;
  } op_t;

  logic [2:1]   writing_q;
  tag_t         tag_q[2:1], tag;
  op_t          op_q[2:1], op;
  word_sum_t    row_sum, row_sum_q;
  logic         valid, engine_idle;
  payload_sum_t so_far, next;

  beat_sum u_row (.clk_i, .valid_i(writing_q[1]), .data_i(write_data_i), .sum_o(row_sum));

  always_ff @(posedge clk_i) begin
    writing_q <= rst_i ? '0 : {writing_q[1], write_valid_i};
    if (write_valid_i) {tag_q[1], op_q[1]} <= {write_i.tag, write_whole_i, write_i.row};
    if (writing_q[1]) {tag_q[2], op_q[2]} <= {tag_q[1], op_q[1]};
    row_sum_q <= row_sum;
  end

  context_engine #(.ctx_t(payload_sum_t), .op_t(op_t), .Depth(Tags)) u_running (
    .clk_i, .rst_i,
    .in_valid_i(writing_q[2]), .in_ready_o(), .in_id_i(tag_q[2]), .in_op_i(op_q[2]),
    .valid_o(valid), .id_o(tag), .op_o(op), .ctx_o(so_far), .ctx_i(next), .done_i(1'b1),
    .idle_o(engine_idle)
  );

  always_comb begin
    next = '{rows: so_far.rows + 1'b1, sum: row_sum_q + word_sum_t'(fold(32'(so_far.sum)))};
    if (op.row != row_t'(so_far.rows)) next.rows = '0;
    if (op.row == '0) next = '{rows: 1, sum: row_sum_q};
    if (!op.whole) next.rows = '0;
  end

  logic         reading, read_q;
  tag_t         read_tag;
  payload_sum_t stored;

  // So late that the sum has all the writes that the row has.
  delay_line #(.data_t(tag_t), .Cycles(ReadLatency - 2)) u_reads (
    .clk_i, .rst_i,
    .in_valid_i(read_valid_i), .in_data_i(read_tag_i), .out_valid_o(reading), .out_data_o(read_tag),
    .idle_o()
  );

  ram #(.data_t(payload_sum_t), .Depth(Tags)) u_copy (
    .clk_i,
    .write_i(valid), .write_addr_i(tag), .write_data_i(next),
    .read_i(reading), .read_addr_i(read_tag), .read_data_o(stored)
  );

  always_ff @(posedge clk_i) begin
    read_q <= reading;
    if (read_q) sum_o <= stored;
  end

  assign idle_o = engine_idle && writing_q == '0;
endmodule
