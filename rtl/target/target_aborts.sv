// Follows the commands that the daemon wants aborted, until their fate is known.
module target_aborts
  import bridge_pkg::*;
  import fabric_pkg::*;
  import target_pkg::*;
(
  input  logic              clk_i,

  input  logic [Aborts-1:0] armed_i,
  input  command_id_t       aborts_i[Aborts],

  input  logic              arrives_i,  // So an earlier one with its CID has ended.
  input  command_id_t       arrival_i,
  input  logic              leaves_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  fabric_op_t        op_i,
  /* verilator lint_on UNUSEDSIGNAL */

  output logic [Aborts-1:0] settled_o,
  output logic [Aborts-1:0] aborted_o
);
  always_ff @(posedge clk_i) begin
    {settled_o, aborted_o} <= '0;
    for (int i = 0; i < Aborts; i++) begin
      if (armed_i[i]) begin
        automatic logic answered = leaves_i && op_i.kind != OP_FETCH
                                   && aborts_i[i] == {op_i.conn, op_i.cqe.cid};
        settled_o[i] <= answered || (arrives_i && aborts_i[i] == arrival_i);
        aborted_o[i] <= answered && op_i.cqe.status == nvme_pkg::StatusAbortRequested;
      end
    end
  end
endmodule
