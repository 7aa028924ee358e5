// Lets the daemon wait for the commands that an SSD has now, while later ones keep coming.
// Each SSD's commands belong to rounds. A FENCE begins a new round, unless one before the current
// round still has commands.
module target_fence
  import bridge_pkg::*;
  import target_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  output logic        idle_o,

  /* verilator lint_off UNUSEDSIGNAL */
  input  passage_t    passage_i,
  input  control_t    control_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic        control_done_o,
  output logic [15:0] round_o
);
  typedef struct packed {
    logic [15:0] round;
    count_t      current;
    count_t      earlier;
  } rounds_t;

  logic    cleared, passes, waits_q, enters_q, leaves_q, fences_q, parity;
  ssd_t    ssd, ssd_q;
  tag_t    tag_q;
  rounds_t rounds, next;

  assign passes = passage_i.enters || passage_i.leaves;
  assign ssd    = passes ? passage_i.ssd : ssd_t'(control_i.index);
  assign idle_o = cleared && !waits_q && !enters_q && !leaves_q && !fences_q;

  always_comb begin
    next = rounds;
    if (enters_q) next.current = rounds.current + 1'b1;
    if (leaves_q && parity == rounds.round[0]) next.current = rounds.current - 1'b1;
    if (leaves_q && parity != rounds.round[0]) next.earlier = rounds.earlier - 1'b1;
    if (fences_q && rounds.earlier == '0) begin
      next = '{round: rounds.round + 1'b1, current: '0, earlier: rounds.current};
    end
  end

  always_ff @(posedge clk_i) begin
    {enters_q, leaves_q, fences_q} <= {passage_i.enters, passage_i.leaves, waits_q && !passes};
    if (passes || waits_q) {ssd_q, tag_q} <= {ssd, passage_i.tag};
    if (fences_q) round_o <= next.round;
    waits_q        <= (control_i.valid && control_i.op == FENCE) || (waits_q && passes);
    control_done_o <= fences_q;
    if (rst_i) {waits_q, enters_q, leaves_q, fences_q, control_done_o} <= '0;
  end

  state_ram #(.data_t(rounds_t), .Depth(Ssds), .Style("distributed"), .Early(1'b1)) u_rounds (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(enters_q || leaves_q || fences_q), .write_addr_i(ssd_q), .write_data_i(next),
    .read_i(passes || waits_q), .read_addr_i(ssd), .read_data_o(rounds)
  );

  ram #(.data_t(logic), .Depth(Tags), .Style("distributed")) u_parities (
    .clk_i,
    .write_i(enters_q), .write_addr_i(tag_q), .write_data_i(rounds.round[0]),
    .read_i(passage_i.leaves), .read_addr_i(passage_i.tag), .read_data_o(parity)
  );
endmodule
