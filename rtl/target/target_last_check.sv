// The one stage that every command for an SSD crosses, with nothing left to wait for. A command
// goes on only if its queue is still live and its controller's timer has not run out. A Flush also
// fails here if earlier writes were lost. Two cycles a command, and four more for a Flush.
module target_last_check
  import bridge_pkg::*;
  import backend_pkg::*;
  import nvme_pkg::*;
  import target_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  input  launch_t      launch_i,
  input  ssd_command_t ssd_command_i,

  input  logic         life_valid_i,
  input  conn_t        life_conn_i,
  input  logic         life_i,

  input  logic         in_valid_i,
  output logic         in_ready_o,
  input  ssd_t         in_ssd_i,
  input  ready_t       in_i,

  output logic         timer_check_o,
  output conn_t        timer_controller_o,
  input  logic         expired_i,

  output logic         flush_valid_o,
  input  logic         flush_ready_i,
  output tag_t         flush_tag_o,
  output origin_t      flush_origin_o,
  input  logic         verdict_valid_i,
  input  logic         lost_i,

  output logic         submit_valid_o,
  input  logic         submit_ready_i,
  output submission_t  submit_o,

  output logic         event_valid_o,
  input  logic         event_ready_i,
  output event_t       event_o
);
  logic         found_q, asked_q, cleared, live, busy, takes, decides, is_flush;
  logic         decided_q, wanted_q, flush_q, submit_q, event_q;
  ssd_t         ssd_q;
  /* verilator lint_off UNUSEDSIGNAL */
  ready_t       ready_q;
  /* verilator lint_on UNUSEDSIGNAL */
  ssd_command_t command;

  assign busy       = submit_q || event_q || asked_q;
  assign in_ready_o = !found_q;
  assign takes      = in_valid_i && !found_q;
  assign decides    = found_q && !busy;
  assign is_flush   = ready_q.origin.effect == EFFECT_FLUSHES;
  assign idle_o     = cleared && !found_q && !busy;

  // expired_i comes too late to steer anything in its own cycle.
  assign flush_valid_o  = flush_q && wanted_q;
  assign submit_valid_o = submit_q && wanted_q;
  assign event_valid_o  = event_q || (decided_q && !wanted_q);

  // A command that waits here is looked up again in every cycle.
  assign timer_check_o      = in_valid_i || found_q;
  assign timer_controller_o = found_q ? ready_q.origin.controller : in_i.origin.controller;
  assign flush_tag_o        = submit_o.tag;

  always_ff @(posedge clk_i) begin
    if (takes) {ssd_q, ready_q} <= {in_ssd_i, in_i};
    if (decides) begin
      wanted_q       <= live && !expired_i;
      flush_origin_o <= ready_q.origin;
      submit_o <= '{
          ssd: ssd_q,
          tag: ready_q.id,
          opc: command.opc,
          slba: command.slba,
          nlb: command.nlb,
          fua: command.fua,
          lr: command.lr,
          deac: command.deac,
          length: command.length
      };
      event_o <= '{tag: ready_q.id, kind: EV_WITHHELD, status: StatusSuccess, from_daemon: 1'b0};
    end
    if (verdict_valid_i) {event_o.kind, event_o.status} <= {EV_REFUSED, StatusWriteFault};

    found_q   <= found_q ? busy : in_valid_i;
    decided_q <= decides;
    asked_q   <= decides ? is_flush : asked_q && wanted_q && !verdict_valid_i;
    flush_q   <= decides ? is_flush : flush_valid_o && !flush_ready_i;
    submit_q  <= decides ? !is_flush : verdict_valid_i ? !lost_i : submit_valid_o && !submit_ready_i;
    event_q   <= verdict_valid_i ? lost_i : event_valid_o && !event_ready_i;
    if (rst_i) {found_q, decided_q, asked_q, flush_q, submit_q, event_q} <= '0;
  end

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_live (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(life_valid_i), .write_addr_i(life_conn_i), .write_data_i(life_i),
    .read_i(timer_check_o), .read_addr_i(found_q ? ready_q.conn : in_i.conn), .read_data_o(live)
  );

  ram #(.data_t(ssd_command_t), .Depth(Tags)) u_commands (
    .clk_i,
    .write_i     (launch_i.valid),
    .write_addr_i(launch_i.tag),
    .write_data_i(ssd_command_i),
    .read_i      (takes),
    .read_addr_i (in_i.id),
    .read_data_o (command)
  );
endmodule
