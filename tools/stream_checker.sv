// The rule of a valid/ready stream: an offer stays, unchanged, until it is taken or reset.
// tools/stream_binds.py puts one on every stream. Each adds its first violation to the file
// that +violations= names, so that one run shows them all. Without that file it stops the run.
module stream_checker #(
  parameter     Key   = "",
  parameter int Width = 1
) (
  input logic             clk_i,
  input logic             rst_i,
  input logic             valid_i,
  input logic             ready_i,
  input logic [Width-1:0] data_i
);
  /* verilator coverage_off */
  logic             stalled_q = 1'b0, reported_q = 1'b0;
  logic [Width-1:0] offered_q;

  always_ff @(posedge clk_i) begin
    if (stalled_q && !rst_i && !reported_q) begin
      offer_is_held: assert (valid_i && data_i == offered_q) else begin
        stream_report_pkg::report($sformatf("%s %m", Key), valid_i);
        reported_q <= 1'b1;
      end
    end
    if (valid_i && !ready_i) offered_q <= data_i;
    stalled_q <= valid_i && !ready_i && !rst_i;
  end
  /* verilator coverage_on */
endmodule
