// Pairs a fused Compare with the next command of its queue, as that arrives. Their data may come
// in any order after this.
module target_pairing
  import bridge_pkg::*;
  import nvme_pkg::*;
  import target_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         cleared_o,

  // The command's connection comes one cycle ahead of the command.
  input  logic         begins_i,
  input  conn_t        begins_conn_i,
  input  logic         valid_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  arrival_t     in_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output status_t      fault_o,  // If it is a second half. After one cycle of valid_i.
  output entry_t       first_o,

  // It has been accepted. Never in two cycles running.
  input  logic         stored_i,
  input  entry_t       entry_i,
  input  role_e        role_i,
  input  status_t      status_i,

  // One cycle after pair_i. It errs towards SEQUEL_AWAITED in a cycle with decided_o.
  input  logic         asks_i,
  input  entry_t       pair_i,
  output sequel_e      sequel_o,
  output logic         decided_o,

  input  control_t     control_i,
  input  queue_state_e state_i,
  input  logic         enabled_i,
  output logic         has_fused_o  // The namespace of control_i, since it was last disabled.
);
  typedef enum logic [1:0] {
    NO_FIRST,
    GOOD_FIRST,
    REFUSED_FIRST
  } last_e;

  typedef struct packed {
    last_e  is;
    entry_t entry;
    ns_t    ns;
    lba_t   slba;
  } last_t;

  last_t   last;
  lba_t    slba;
  logic    counts, resets, opens, writes, collided_q, differs_q, used_q, disables_q;
  sequel_e sequel_q, stored;
  entry_t  pair_q;
  ns_t     ns_q;

  logic [Namespaces-1:0] has_fused_q;

  assign slba     = lba_t'({in_i.cmd.sqe.cdw11, in_i.cmd.sqe.cdw10});
  assign counts   = stored_i && !in_i.answer && in_i.state == QUEUE_IO;
  assign resets   = control_i.valid && control_i.op == STORE_QUEUE && state_i != QUEUE_IO;
  assign opens    = counts && role_i == ROLE_COMPARE;
  assign writes   = opens || decided_o;
  assign first_o  = last.entry;
  assign sequel_o = collided_q ? SEQUEL_AWAITED : stored;

  assign fault_o = last.is == NO_FIRST ? StatusMissingFusedCommand
                   : last.is != GOOD_FIRST ? StatusFailedFusedCommand
                   : differs_q ? StatusInvalidField : StatusSuccess;

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      differs_q <= last.ns != in_i.index || last.slba != slba;
      pair_q    <= last.entry;
      sequel_q  <= in_i.cmd.sqe.fuse != FuseSecond ? SEQUEL_MISSING
                   : status_i == StatusInvalidField ? SEQUEL_INVALID : SEQUEL_FAILED;
    end
    decided_o  <= !rst_i && counts && last.is == GOOD_FIRST && role_i != ROLE_WRITE;
    collided_q <= decided_o;

    used_q     <= opens;
    disables_q <= control_i.valid && control_i.op == STORE_NAMESPACE && !enabled_i;
    ns_q       <= valid_i ? in_i.index : ns_t'(control_i.index);
    if (used_q || disables_q) has_fused_q[ns_q] <= used_q;
    if (control_i.valid) has_fused_o <= has_fused_q[ns_t'(control_i.index)];
    if (rst_i) has_fused_q <= '0;
  end

  state_ram #(.data_t(last_t), .Depth(Connections)) u_lasts (
    .clk_i, .rst_i, .ready_o(cleared_o),
    .write_i     (counts || resets),
    .write_addr_i(valid_i ? in_i.cmd.conn : control_i.index),
    .write_data_i('{
        is: !valid_i || in_i.cmd.sqe.fuse != FuseFirst ? NO_FIRST
            : role_i == ROLE_COMPARE ? GOOD_FIRST : REFUSED_FIRST,
        entry: entry_i, ns: in_i.index, slba: slba
    }),
    .read_i      (begins_i),
    .read_addr_i (begins_conn_i),
    .read_data_o (last)
  );

  ram #(.data_t(sequel_e), .Depth(QueueEntries)) u_sequels (
    .clk_i,
    .write_i     (writes),
    .write_addr_i(decided_o ? pair_q : entry_i),
    .write_data_i(decided_o ? sequel_q : SEQUEL_AWAITED),
    .read_i      (asks_i),
    .read_addr_i (pair_i),
    .read_data_o (stored)
  );
endmodule
