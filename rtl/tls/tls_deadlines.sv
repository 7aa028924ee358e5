// Names the connections whose record has taken half its deadline, and says whether we are the cause:
// a host cannot finish a record while its window is shut, as it may be for as long as an SSD stalls.
module tls_deadlines
  import bridge_pkg::*;
  import byte_stream_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  output logic        idle_o,
  input  time_us_t    now_us_i,
  input  time_us_t    deadline_us_i,

  input  logic        sets_i,
  input  conn_t       set_conn_i,
  input  logic        arms_i,  // From now. Or else it has no deadline.

  input  logic        cap_valid_i,
  input  window_cap_t cap_i,
  input  logic        pause_valid_i,
  input  conn_t       pause_conn_i,
  input  logic        pause_i,

  output logic        overdue_valid_o,
  input  logic        overdue_ready_i,
  output conn_t       overdue_conn_o,
  output logic        overdue_shut_o
);
  logic     due_valid, looks_up, capped, paused;
  time_us_t now_q, due_at_q;

  deadline_sweep #(.Deadlines(1)) u_sweep (
    .clk_i, .rst_i, .now_i(now_q),
    .write_i(sets_i), .write_conn_i(set_conn_i),
    .write_timers_i(deadline_t'{armed: arms_i, at: due_at_q}),
    .due_valid_o(due_valid), .due_ready_i(overdue_valid_o && overdue_ready_i),
    .due_conn_o(overdue_conn_o), .idle_o
  );

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_capped (
    .clk_i, .rst_i, .ready_o(),
    .write_i(cap_valid_i), .write_addr_i(cap_i.conn),
    .write_data_i(cap_i.capped && cap_i.units < SegmentUnits),
    .read_i(looks_up), .read_addr_i(overdue_conn_o), .read_data_o(capped)
  );

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_paused (
    .clk_i, .rst_i, .ready_o(),
    .write_i(pause_valid_i), .write_addr_i(pause_conn_i), .write_data_i(pause_i),
    .read_i(looks_up), .read_addr_i(overdue_conn_o), .read_data_o(paused)
  );

  assign looks_up       = due_valid && !overdue_valid_o;
  assign overdue_shut_o = capped || paused;

  always_ff @(posedge clk_i) begin
    now_q           <= now_us_i;
    due_at_q        <= now_q + (deadline_us_i >> 1);
    overdue_valid_o <= (overdue_valid_o ? !overdue_ready_i : due_valid) && !rst_i;
  end
endmodule
