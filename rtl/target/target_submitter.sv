// Submits commands that are ready, keeping each SSD within its limit. SSDs take turns.
module target_submitter
  import bridge_pkg::*;
  import backend_pkg::*;
  import target_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  input  launch_t      launch_i,
  input  ssd_command_t ssd_command_i,

  input  ssd_t         ssd_i,
  input  tag_t         tag_i,
  input  logic         in_valid_i,
  output logic         in_ready_o,
  input  logic         completed_valid_i,
  output logic         completed_ready_o,

  output logic         submit_valid_o,
  input  logic         submit_ready_i,
  output submission_t  submit_o,

  input  control_t     control_i,
  output logic         control_done_o,
  input  count_t       limit_i,
  output count_t       limit_o,
  output count_t       in_flight_o
);
  typedef struct packed {
    tag_t id;
    logic cost;
  } item_t;

  count_t       limits_q[Ssds], used;
  logic         gate_idle, used_valid, passed_valid, found_q, asking_q, asked_q;
  ssd_t         key, passed_ssd, control_ssd, ssd_q;
  item_t        passed;
  tag_t         tag_q;
  ssd_command_t command;

  assign control_ssd = ssd_t'(control_i.index);
  assign idle_o      = gate_idle && !found_q && !submit_valid_o;

  // A credit of 0 makes the gate look at an SSD again, and show its count.
  always_ff @(posedge clk_i) begin
    if (control_i.valid && control_i.op == STORE_SSD) limits_q[control_ssd] <= limit_i;
    if (control_i.valid && control_i.op inside {LOAD_SSD, STORE_SSD}) asking_q <= 1'b1;
    if (asking_q && completed_ready_o && !completed_valid_i) {asking_q, asked_q} <= 2'b01;
    control_done_o <= 1'b0;
    if (asked_q && used_valid && key == control_ssd) begin
      asked_q        <= 1'b0;
      control_done_o <= 1'b1;
      limit_o        <= limits_q[key];
      in_flight_o    <= used;
    end
    if (rst_i) begin
      limits_q       <= '{default: '0};
      asking_q       <= 1'b0;
      asked_q        <= 1'b0;
      control_done_o <= 1'b0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (passed_valid && !found_q) begin
      ssd_q <= passed_ssd;
      tag_q <= passed.id;
    end
    if (found_q && !submit_valid_o) begin
      submit_o <= '{
          ssd: ssd_q,
          tag: tag_q,
          opc: command.opc,
          slba: command.slba,
          nlb: command.nlb,
          fua: command.fua,
          lr: command.lr,
          deac: command.deac,
          length: command.length
      };
    end
    found_q        <= !rst_i && (found_q ? submit_valid_o : passed_valid);
    submit_valid_o <= !rst_i && (submit_valid_o ? !submit_ready_i : found_q);
  end

  credit_gate #(.item_t(item_t), .Items(Tags), .Keys(Ssds)) u_gate (
    .clk_i, .rst_i,
    .idle_o        (gate_idle),
    .push_valid_i  (in_valid_i),
    .push_ready_o  (in_ready_o),
    .push_key_i    (ssd_i),
    .push_item_i   (item_t'{id: tag_i, cost: 1'b1}),
    .credit_valid_i(completed_valid_i || asking_q),
    .credit_ready_o(completed_ready_o),
    .credit_key_i  (completed_valid_i ? ssd_i : control_ssd),
    .credit_i      (count_t'(completed_valid_i)),
    .key_o         (key),
    .oldest_o      (),
    .limit_i       (limits_q[key]),
    .used_valid_o  (used_valid),
    .used_o        (used),
    .out_valid_o   (passed_valid),
    .out_ready_i   (!found_q),
    .out_key_o     (passed_ssd),
    .out_item_o    (passed)
  );

  ram #(.data_t(ssd_command_t), .Depth(Tags)) u_commands (
    .clk_i,
    .write_i     (launch_i.valid),
    .write_addr_i(launch_i.tag),
    .write_data_i(ssd_command_i),
    .read_i      (passed_valid && !found_q),
    .read_addr_i (passed.id),
    .read_data_o (command)
  );
endmodule
