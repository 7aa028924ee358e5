// Finds an arriving command's queue state, its namespace and its access to that, in five cycles.
// The daemon's operations share the tables' ports, so they run only while paused and idle.
module target_lookup
  import bridge_pkg::*;
  import fabric_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,
  input  logic          pause_i,

  input  logic          cmd_valid_i,
  output logic          cmd_ready_o,
  input  fabric_cmd_t   cmd_i,

  input  logic          postponed_valid_i,
  output logic          postponed_ready_o,
  input  postponed_t    postponed_i,

  input  logic          map_cleared_i,
  output logic          map_asks_o,
  output map_key_t      map_key_o,
  input  access_e       map_access_i,

  output logic          out_valid_o,
  input  logic          out_ready_i,
  output arrival_t      out_o,     // Three cycles after a LOAD_NAMESPACE, `ns` is what it asked for.
  output access_e       access_o,  // In the cycle after out_o has been taken.

  input  control_t      control_i,
  input  queue_t        queue_i,
  input  logic          visible_i,
  output logic [31:0]   visible_o,
  input  logic [31:0]   nsid_i,
  input  namespace_t    namespace_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  daemon_reply_t reply_i
  /* verilator lint_on UNUSEDSIGNAL */
);
  typedef struct packed {
    queue_state_e state;
    port_t        port;
    host_t        host;
    conn_t        controller;
  } binding_t;

  logic        queues_cleared, namespaces_cleared, names_cleared, starts, answers, load_namespace;
  logic        answer_q, postponed_q, busy_q, postponing_q, found;
  logic        have_queue_q, have_names_q, have_index_q, asked_q, have_access_q;
  access_e     access_q;
  fabric_cmd_t cmd_q;
  binding_t    binding, binding_q;
  ns_t         index, postponed_ns_q;
  namespace_t  ns;

  assign idle_o = queues_cleared && namespaces_cleared && names_cleared && map_cleared_i && !busy_q;

  // The choice is a register, since cmd_ready_o steers wide multiplexers in the transports.
  assign cmd_ready_o       = idle_o && !pause_i && !postponing_q;
  assign postponed_ready_o = idle_o && !pause_i && postponing_q;

  assign answers        = control_i.valid && control_i.op == ANSWER;
  assign starts         = (cmd_valid_i && cmd_ready_o) || postponed_ready_o || answers;
  assign load_namespace = control_i.valid && control_i.op == LOAD_NAMESPACE;
  assign access_o       = have_access_q ? map_access_i : access_q;
  assign map_asks_o     = have_index_q;
  assign map_key_o      = '{controller: binding_q.controller, ns: index};

  assign out_o = '{
      cmd: cmd_q, answer: answer_q, postponed: postponed_q, state: binding_q.state,
      port: binding_q.port, host: binding_q.host, controller: binding_q.controller, found: found,
      index: postponed_q ? postponed_ns_q : index, ns: ns
  };

  always_ff @(posedge clk_i) begin
    if (cmd_valid_i && cmd_ready_o) cmd_q <= cmd_i;
    if (pause_i && !busy_q) cmd_q.sqe.nsid <= nsid_i;
    if (answers || postponed_ready_o) begin
      cmd_q.has_slot  <= 1'b0;
      cmd_q.discard   <= 1'b0;
      cmd_q.conn      <= answers ? control_i.index : postponed_i.id.conn;
      cmd_q.status    <= answers ? reply_i.status : postponed_i.status;
      cmd_q.sqe.cid   <= answers ? reply_i.cid : postponed_i.id.cid;
      cmd_q.sqe.cdw10 <= answers ? reply_i.dw0 : '0;
      cmd_q.sqe.cdw11 <= 32'(postponed_i.sectors);
      postponed_ns_q  <= postponed_i.ns;
    end
    if (!busy_q) {answer_q, postponed_q} <= {answers || postponed_ready_o, postponed_ready_o};
    if (have_queue_q) binding_q <= binding;
    if (have_access_q) access_q <= map_access_i;

    {have_access_q, asked_q, have_index_q} <= {asked_q, have_index_q, have_names_q};
    {have_names_q, have_queue_q}           <= {have_queue_q, starts};

    out_valid_o  <= have_index_q || (out_valid_o && !out_ready_i);
    busy_q       <= starts || (busy_q && !(out_valid_o && out_ready_i));
    postponing_q <= postponed_valid_i && !postponed_ready_o;

    if (rst_i) begin
      {have_queue_q, have_names_q, have_index_q, asked_q, have_access_q} <= '0;
      {out_valid_o, busy_q, postponing_q} <= '0;
    end
  end

  state_ram #(.data_t(binding_t), .Depth(Connections)) u_queues (
    .clk_i, .rst_i,
    .ready_o     (queues_cleared),
    .write_i     (control_i.valid && control_i.op == STORE_QUEUE),
    .write_addr_i(control_i.index),
    .write_data_i(binding_t'{queue_i.state, queue_i.port, queue_i.host, queue_i.controller}),
    .read_i      (starts),
    .read_addr_i (pause_i ? control_i.index : postponing_q ? postponed_i.id.conn : cmd_i.conn),
    .read_data_o (binding)
  );

  target_names u_names (
    .clk_i, .rst_i, .cleared_o(names_cleared),
    .find_i(have_queue_q), .controller_i(binding.controller), .nsid_i(cmd_q.sqe.nsid),
    .found_o(found), .index_o(index),
    .control_i, .visible_i, .visible_o
  );

  state_ram #(.data_t(namespace_t), .Depth(Namespaces)) u_namespaces (
    .clk_i, .rst_i,
    .ready_o     (namespaces_cleared),
    .write_i     (control_i.valid && control_i.op == STORE_NAMESPACE),
    .write_addr_i(ns_t'(control_i.index)),
    .write_data_i(namespace_i),
    .read_i      (have_index_q || load_namespace),
    .read_addr_i (busy_q ? index : ns_t'(control_i.index)),
    .read_data_o (ns)
  );

`ifndef SYNTHESIS
  tables_change_between_commands: assert property (@(posedge clk_i) disable iff (rst_i)
    control_i.valid |-> pause_i && idle_o);
`endif
endmodule
