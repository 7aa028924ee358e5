// Holds each of the parser's findings against its FPDU's CRC, one a cycle. From a connection's
// first fault on, none of its messages ends well, but every slot and Read still ends.
module iwarp_crc_gate
  import bridge_pkg::*;
  import iwarp_pkg::*;
  import rdma_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,

  input  logic     finding_valid_i,
  output logic     finding_ready_o,
  input  finding_t finding_i,
  input  logic     verdict_valid_i,
  output logic     verdict_ready_o,
  input  logic     wrong_i,

  output logic     arrival_valid_o,
  input  logic     arrival_ready_i,
  output arrival_t arrival_o,
  output logic     fault_valid_o,
  output fault_t   fault_o,

  output logic     idle_o
);
  logic     valid, done, room, was_dead, dead, damaged, fails, engine_idle;
  finding_t finding;
  arrival_t arrival;

  context_engine #(.ctx_t(logic), .op_t(finding_t), .Depth(Connections)) u_dead (
    .clk_i, .rst_i,
    .in_valid_i(finding_valid_i), .in_ready_o(finding_ready_o), .in_id_i(finding_i.arrival.conn),
    .in_op_i(finding_i),
    .valid_o(valid), .id_o(), .op_o(finding), .ctx_o(was_dead), .ctx_i(done ? dead : was_dead),
    .done_i(done), .idle_o(engine_idle)
  );

  assign done            = room && (!finding.checked || verdict_valid_i);
  assign verdict_ready_o = valid && room && finding.checked;
  assign damaged         = finding.checked && wrong_i;
  assign fails           = !was_dead && (damaged || finding.cause != CAUSE_NONE);
  assign dead            = !finding.opens && (was_dead || fails);
  assign idle_o          = engine_idle && !arrival_valid_o && !fault_valid_o;

  always_comb begin
    arrival = finding.arrival;
    arrival.broken |= arrival.ends && dead;
  end

  stream_stage #(.data_t(arrival_t)) u_arrivals (
    .clk_i, .rst_i,
    .in_valid_i(valid && done && finding.arrives && (arrival.has_tag || !arrival.broken)),
    .in_ready_o(room), .in_data_i(arrival),
    .out_valid_o(arrival_valid_o), .out_ready_i(arrival_ready_i), .out_data_o(arrival_o)
  );

  always_ff @(posedge clk_i) begin
    fault_valid_o <= valid && done && fails && !rst_i;
    if (valid) begin
      fault_o <=
          '{conn: arrival.conn, cause: damaged ? CAUSE_CRC : finding.cause, header: finding.header};
    end
  end

`ifndef SYNTHESIS
  damaged_message_never_ends_well: assert property (@(posedge clk_i) disable iff (rst_i)
    valid && done && damaged && !finding.opens && arrival.ends |-> arrival.broken);
`endif
endmodule
