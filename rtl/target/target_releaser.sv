// Gives back a tag and all that it still holds. It depends on no output of the target.
module target_releaser
  import bridge_pkg::*;
  import target_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,
  output logic     idle_o,

  input  launch_t  launch_i,
  input  holding_t holding_i,

  input  logic     released_valid_i,
  output logic     released_ready_o,
  input  tag_t     released_i,

  input  logic     unsent_valid_i,
  output logic     unsent_ready_o,
  input  tag_t     unsent_i,

  // A read that target_recall takes gives up its tag and pages first, and the rest when it leaves.
  input  logic      recalled_valid_i,
  output logic      recalled_ready_o,
  input  tag_t      recalled_i,
  input  logic      rerun_valid_i,
  output logic      rerun_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  recalled_t rerun_i,
  /* verilator lint_on UNUSEDSIGNAL */

  // The tag in hand, for all of the outputs below.
  output tag_t     tag_o,
  output holding_t holding_o,
  output logic     answered_o,  // The transport gave it back.
  output logic     rerun_o,

  output charge_t  release_o,
  output logic     conn_credit_valid_o,
  input  logic     conn_credit_ready_i,
  output logic     queue_valid_o,
  input  logic     queue_ready_i,
  output logic     wait_valid_o,
  input  logic     wait_ready_i
);
  logic     found_q, busy, take, load, release_q, answered_q, recalled_q;
  tag_t     chosen, tag_q;
  holding_t holding;

  assign busy             = conn_credit_valid_o || queue_valid_o || wait_valid_o;
  assign released_ready_o = !found_q || !busy;
  assign unsent_ready_o   = released_ready_o && !released_valid_i;
  assign recalled_ready_o = unsent_ready_o && !unsent_valid_i;
  assign rerun_ready_o    = !found_q && !busy;
  assign take   = released_ready_o && (released_valid_i || unsent_valid_i || recalled_valid_i);
  assign chosen = released_valid_i ? released_i : unsent_valid_i ? unsent_i : recalled_i;
  assign load             = found_q && !busy;
  assign release_o        = '{valid: release_q, share: holding_o.share, cost: holding_o.cost};
  assign idle_o           = !found_q && !busy && !release_q;

  always_ff @(posedge clk_i) begin
    if (take) {tag_q, answered_q} <= {chosen, released_valid_i};
    if (take) recalled_q <= !released_valid_i && !unsent_valid_i;
    if (released_ready_o) found_q <= take;
    if (conn_credit_ready_i) conn_credit_valid_o <= 1'b0;
    if (queue_ready_i) queue_valid_o <= 1'b0;
    if (wait_ready_i) wait_valid_o <= 1'b0;
    release_q <= load;
    if (load) begin
      tag_o               <= tag_q;
      holding_o           <= holding;
      answered_o          <= answered_q;
      conn_credit_valid_o <= !is_slot(holding.share) && !recalled_q;
      queue_valid_o       <= holding.accepted && !recalled_q;
      wait_valid_o        <= 1'b1;
      rerun_o             <= 1'b0;
    end
    if (rerun_valid_i && rerun_ready_o) begin
      {holding_o.conn, holding_o.port}  <= {rerun_i.conn, rerun_i.ticket.port};
      {holding_o.share, holding_o.cost} <= {SHARE_READ, rerun_i.ticket.cost};
      {conn_credit_valid_o, rerun_o}    <= '1;
    end
    if (rst_i) begin
      found_q             <= 1'b0;
      release_q           <= 1'b0;
      conn_credit_valid_o <= 1'b0;
      queue_valid_o       <= 1'b0;
      wait_valid_o        <= 1'b0;
    end
  end

  ram #(.data_t(holding_t), .Depth(Tags)) u_holdings (
    .clk_i,
    .write_i     (launch_i.valid),
    .write_addr_i(launch_i.tag),
    .write_data_i(holding_i),
    .read_i      (take),
    .read_addr_i (chosen),
    .read_data_o (holding)
  );
endmodule
