// Joins the TCP engine's registers to the rest of it, and keeps events until the daemon reads them.
module tcp_control
  import bridge_pkg::*;
  import tcp_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  reg_req_t      reg_req_i,
  output reg_rsp_t      reg_rsp_o,
  output logic          irq_o,

  output settings_t     settings_o,
  output opening_t      opening_o,

  output logic          command_valid_o,
  input  logic          command_ready_i,
  output conn_t         command_conn_o,
  output command_e      command_o,
  input  logic          command_done_i,
  input  logic          loaded_valid_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  sender_t       loaded_i,
  /* verilator lint_on UNUSEDSIGNAL */

  input  logic          event_valid_i,
  input  event_t        event_i,
  output logic          may_warn_o,
  input  sender_tally_t tally_i,
  input  logic          out_of_order_i,
  input  logic          parked_i,
  input  logic          bad_ack_i
);
  tcp_regs_pkg::tcp_regs__in_t  status;
  /* verilator lint_off UNUSEDSIGNAL */
  tcp_regs_pkg::tcp_regs__out_t regs;
  /* verilator lint_on UNUSEDSIGNAL */
  logic                         pop_q;
  event_t                       oldest;
  logic [$clog2(Connections)+2:0] event_level;

  tcp_regs u_regs (
    .clk(clk_i), .rst(rst_i), .req_i(reg_req_i), .rsp_o(reg_rsp_o),
    .hwif_in(status), .hwif_out(regs)
  );

  // Half of it is kept for the two events that can end each connection. A warning that finds no
  // room is raised again at its connection's next time-out.
  stream_fifo #(.data_t(event_t), .Depth(4 * Connections), .NeverFull(1)) u_events (
    .clk_i, .rst_i,
    .in_valid_i(event_valid_i), .in_ready_o(), .in_data_i(event_i),
    .out_valid_o(irq_o), .out_ready_i(pop_q), .out_data_o(oldest),
    .level_o(event_level)
  );

  assign settings_o = '{
    min_rto:     regs.min_rto_us.value.value,
    max_rto:     regs.max_rto_us.value.value,
    initial_rto: regs.initial_rto_us.value.value,
    min_probe:   regs.min_probe_us.value.value,
    ack_delay:   regs.ack_delay_us.value.value,
    max_retries: regs.max_retries.value.value,
    window:      regs.window.value.value
  };

  assign opening_o = '{
    options: '{
      port:      regs.stage.options.port.value,
      mss:       regs.stage.sizes.mss.value,
      burst:     regs.stage.sizes.burst.value,
      whole:     regs.stage.sizes.whole.value,
      snd_scale: regs.stage.options.snd_scale.value,
      rcv_scale: regs.stage.options.rcv_scale.value,
      sack:      regs.stage.options.sack.value,
      ecn:       regs.stage.options.ecn.value
    },
    snd_una: regs.stage.snd_una.value.value,
    rcv_nxt: regs.stage.rcv_nxt.value.value,
    snd_wnd: regs.stage.snd_wnd.value.value
  };

  always_ff @(posedge clk_i) begin
    may_warn_o      <= int'(event_level) < 2 * Connections - 2;
    pop_q           <= regs.event_pop.req;
    command_valid_o <= !rst_i && (regs.command.req || (command_valid_o && !command_ready_i));
    if (reg_req_i.valid) begin
      command_conn_o <= regs.command.wr_data.conn;
      command_o      <= command_e'(regs.command.wr_data.op);
    end
  end

  always_comb begin
    status.command.wr_ack          = command_done_i;
    status.stage.snd_una.value     = '{we: loaded_valid_i, next: loaded_i.snd_una};
    status.stage.rcv_nxt.value     = '{we: loaded_valid_i, next: loaded_i.rcv_acked};
    status.stage.snd_wnd.value     = '{we: loaded_valid_i, next: loaded_i.snd_wnd};
    status.stage.sizes.mss         = '{we: loaded_valid_i, next: loaded_i.options.mss};
    status.stage.sizes.burst       = '{we: loaded_valid_i, next: loaded_i.options.burst};
    status.stage.sizes.whole       = '{we: loaded_valid_i, next: loaded_i.options.whole};
    status.stage.options.snd_scale = '{we: loaded_valid_i, next: loaded_i.options.snd_scale};
    status.stage.options.rcv_scale = '{we: loaded_valid_i, next: loaded_i.options.rcv_scale};
    status.stage.options.port      = '{we: loaded_valid_i, next: loaded_i.options.port};
    status.stage.options.sack      = '{we: loaded_valid_i, next: loaded_i.options.sack};
    status.stage.options.ecn       = '{we: loaded_valid_i, next: loaded_i.options.ecn};
    status.state.flags.open        = '{we: loaded_valid_i, next: loaded_i.open};
    status.state.flags.parsing     = '{we: loaded_valid_i, next: loaded_i.parsing};
    status.state.flags.heard       = '{we: loaded_valid_i, next: loaded_i.heard};
    status.state.queued.value      = '{we: loaded_valid_i, next: loaded_i.queued};
    status.state.sent.value        = '{we: loaded_valid_i, next: loaded_i.sent};
    status.state.cwnd.value        = '{we: loaded_valid_i, next: loaded_i.cwnd};
    status.state.srtt_us.value     = '{we: loaded_valid_i, next: span_us_t'(loaded_i.srtt_x8 >> 3)};
    status.state.rto_us.value      = '{we: loaded_valid_i, next: loaded_i.rto};

    status.event_head.valid.next = irq_o;
    status.event_head.conn.next  = oldest.conn;
    status.event_head.kind.next  = oldest.kind;
    status.event_pop.wr_ack      = pop_q;

    status.timeouts.value.incr         = tally_i.timeout;
    status.fast_retransmits.value.incr = tally_i.fast_retransmit;
    status.probes.value.incr           = tally_i.probe;
    status.refusals.value.incr         = tally_i.refusal;
    status.out_of_order.value.incr     = out_of_order_i;
    status.parked.value.incr           = parked_i;
    status.bad_acks.value.incr         = bad_ack_i;

    status.spurious_timeouts.value.incr = tally_i.spurious;
    status.congestion_echoes.value.incr = tally_i.eased;
  end
endmodule
