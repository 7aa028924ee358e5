// The target's registers, and the sequence of an operation: pause arrivals, wait until none is
// half checked, run, acknowledge. So every command sees the tables before a change or after it,
// and a count loaded after a change includes every command that saw them before.
module target_control
  import bridge_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  reg_req_t      reg_req_i,
  output reg_rsp_t      reg_rsp_o,
  output logic          irq_o,

  output logic          pause_o,
  input  logic          paused_i,
  output control_t      control_o,
  input  logic          control_done_i,

  output queue_t        queue_o,
  output map_t          map_o,
  output logic [31:0]   nsid_o,
  output rate_t         rate_o,
  output namespace_t    namespace_o,
  output count_t        ssd_limit_o,
  output daemon_reply_t reply_o,
  output timeout_t      timeout_o,
  output cache_state_t  cache_o,
  output sharing_t      sharing_o,

  input  queue_t        queue_i,
  input  queue_status_t queue_status_i,
  input  logic [31:0]   visible_i,
  input  logic          has_fused_i,
  input  logic          throttled_i,
  input  logic [15:0]   round_i,
  input  namespace_t    namespace_i,
  input  logic [15:0]   ns_in_flight_i,
  input  count_t        ssd_limit_i,
  input  count_t        ssd_in_flight_i,
  input  cache_state_t  cache_i,

  output logic [Aborts-1:0] armed_o,
  output command_id_t   aborts_o[Aborts],
  input  logic [Aborts-1:0] settled_i,
  input  logic [Aborts-1:0] aborted_i,

  input  mailbox_t      mailbox_i,
  output access_t       window_o,
  input  logic          window_done_i,
  input  logic [31:0]   window_rdata_i,

  input  logic          report_valid_i,
  input  conn_t         report_conn_i,

  output logic          sweep_o,
  input  logic          sweeping_i,
  input  logic          overdue_valid_i,
  output logic          overdue_ready_o,
  input  conn_t         overdue_i,

  input  levels_t       levels_i,
  input  logic [15:0]   entries_used_i,
  input  logic          accepted_i,
  input  logic          dropped_i,
  input  logic          failed_i
);
  target_regs_pkg::target_regs__in_t  hw_in;
  target_regs_pkg::target_regs__out_t hw_out;

  reg_req_t    req_q;
  logic        waiting_q, finish_q, self_timed, halt_valid, has_fused_q, throttled_q;
  logic        load_queue, load_map, load_namespace, load_ssd, load_cache;
  logic [1:0]  timer_q;
  logic [15:0] in_flight_q;
  logic [31:0] visible_q;
  conn_t       halt_conn;

  // These go to no stage that could keep them waiting.
  assign self_timed = control_o.op > FENCE || control_o.op inside {
      LOAD_MAP, STORE_MAP, STORE_NAMESPACE, ANSWER, CLEAR_HALT, STORE_RATE};
  assign idle_o     = !req_q.valid && !waiting_q && !pause_o && !finish_q;

  assign sweep_o         = hw_out.overdue_control.sweep.value;
  assign overdue_ready_o = hw_out.overdue_control.resume.value;

  assign load_cache     = finish_q && control_o.op == LOAD_CACHE;
  assign load_queue     = finish_q && control_o.op == LOAD_QUEUE;
  assign load_map       = finish_q && control_o.op == LOAD_MAP;
  assign load_namespace = finish_q && control_o.op == LOAD_NAMESPACE;
  assign load_ssd       = finish_q && control_o.op == LOAD_SSD;

  always_ff @(posedge clk_i) begin
    req_q           <= reg_req_i;
    irq_o           <= mailbox_i.valid || halt_valid;
    control_o.valid <= waiting_q && paused_i;
    timer_q         <= {timer_q[0], waiting_q && paused_i && self_timed};
    finish_q        <= timer_q[1] || control_done_i;
    if (paused_i) waiting_q <= 1'b0;
    // A mailbox operation may wait for the transport, which must be able to deliver meanwhile.
    if (finish_q || (control_o.valid && control_o.op inside {COMPLETE, FETCH, PARK, DEFER})) begin
      pause_o <= 1'b0;
    end
    if (hw_out.command.req) {waiting_q, pause_o} <= '1;
    if (req_q.valid) begin
      control_o.op    <= control_op_e'(hw_out.command.wr_data.op);
      control_o.index <= hw_out.command.wr_data.index;
      control_o.ns    <= hw_out.command.wr_data.ns;
      window_o.write  <= hw_out.data.req_is_wr;
      window_o.addr   <= word_addr_t'(hw_out.data.addr >> 2);
      window_o.wdata  <= hw_out.data.wr_data;
    end
    window_o.valid <= hw_out.data.req;
    window_o.tag   <= '0;
    sharing_o <= '{
        two_ports: hw_out.port_shares.capped.value,
        two_hosts: hw_out.host_shares.hosts.value >= 2,
        three_hosts: hw_out.host_shares.hosts.value >= 3
    };
    if (load_map) visible_q <= visible_i;
    if (load_namespace) in_flight_q <= ns_in_flight_i;
    if (load_namespace) {has_fused_q, throttled_q} <= {has_fused_i, throttled_i};
    if (load_ssd) in_flight_q <= 16'(ssd_in_flight_i);

    if (rst_i) begin
      req_q.valid     <= 1'b0;
      irq_o           <= 1'b0;
      control_o.valid <= 1'b0;
      window_o.valid  <= 1'b0;
      timer_q         <= '0;
      finish_q        <= 1'b0;
      waiting_q       <= 1'b0;
      pause_o         <= 1'b0;
    end
  end

  always_comb begin
    queue_o = '{
        state: queue_state_e'(hw_out.queue.state.value),
        no_sqhd: hw_out.queue.no_sqhd.value,
        port: hw_out.queue.port.value,
        sqsize: queue_index_t'(hw_out.queue.size.value - 1'b1),
        controller: hw_out.queue.controller.value,
        host: hw_out.queue_id.host.value,
        sqid: hw_out.queue_id.sqid.value
    };
    map_o  = '{access: access_e'(hw_out.map.access.value), visible: hw_out.map.visible.value};
    nsid_o = hw_out.nsid.value.value;
    rate_o = '{command: hw_out.command_time.value.value, sector: hw_out.sector_time.value.value};
    for (int i = 0; i < Aborts; i++) begin
      armed_o[i]  = hw_out.abort[i].armed.value;
      aborts_o[i] = '{conn: hw_out.abort[i].conn.value, cid: hw_out.abort[i].cid.value};
    end
    namespace_o = '{
        enabled: hw_out.ns.enabled.value,
        backend: hw_out.ns.is_null.value ? LocalBackend : backend_t'(hw_out.ns.ssd.value),
        block_4k: hw_out.ns.block_4k.value,
        compare: hw_out.ns.compare.value,
        write_zeroes: hw_out.ns.write_zeroes.value,
        dsm: hw_out.ns.dsm.value,
        fused: hw_out.ns.fused.value,
        max_pages: hw_out.ns.max_pages.value > page_count_t'(MaxTransferPages)
                   ? page_count_t'(MaxTransferPages) : hw_out.ns.max_pages.value,
        offset: {hw_out.ns_offset_high.value.value, hw_out.ns_offset_low.value.value},
        size: {hw_out.ns_size_high.value.value, hw_out.ns_size_low.value.value}
    };
    ssd_limit_o = hw_out.ssd_limit.commands.value;
    timeout_o   = {hw_out.keep_alive_high.value.value, hw_out.keep_alive_low.value.value};
    cache_o     = '{unflushed: hw_out.cache.unflushed.value, lost: hw_out.cache.lost.value};
    reply_o = '{
        status: hw_out.reply.status.value,
        cid: hw_out.reply.cid.value,
        dw0: hw_out.reply_dw0.value.value,
        dw1: hw_out.reply_dw1.value.value,
        length: hw_out.reply_length.bytes.value
    };
  end

  always_comb begin
    hw_in.command.wr_ack        = finish_q;
    hw_in.capacity.entries.next = 16'(QueueEntries);

    hw_in.queue.state      = '{next: queue_i.state, we: load_queue};
    hw_in.queue.no_sqhd    = '{next: queue_i.no_sqhd, we: load_queue};
    hw_in.queue.port       = '{next: queue_i.port, we: load_queue};
    hw_in.queue.size       = '{next: 8'(queue_i.sqsize) + 8'd1, we: load_queue};
    hw_in.queue.controller = '{next: queue_i.controller, we: load_queue};
    hw_in.queue_id.sqid    = '{next: queue_i.sqid, we: load_queue};
    hw_in.queue_id.host    = '{next: queue_i.host, we: load_queue};

    hw_in.queue_status.in_flight.next = queue_status_i.in_flight;
    hw_in.queue_status.halted.next    = queue_status_i.halted;

    hw_in.cache.unflushed = '{next: cache_i.unflushed, we: load_cache};
    hw_in.cache.lost      = '{next: cache_i.lost, we: load_cache};

    hw_in.visible.namespaces.next = visible_q;
    hw_in.fence.round.next        = round_i;
    for (int i = 0; i < Aborts; i++) begin
      hw_in.abort[i].armed.hwclr   = settled_i[i];
      hw_in.abort[i].aborted.hwset = aborted_i[i];
    end

    hw_in.ns.enabled           = '{next: namespace_i.enabled, we: load_namespace};
    hw_in.ns.is_null           = '{next: namespace_i.backend.is_local, we: load_namespace};
    hw_in.ns.block_4k          = '{next: namespace_i.block_4k, we: load_namespace};
    hw_in.ns.compare           = '{next: namespace_i.compare, we: load_namespace};
    hw_in.ns.write_zeroes      = '{next: namespace_i.write_zeroes, we: load_namespace};
    hw_in.ns.dsm               = '{next: namespace_i.dsm, we: load_namespace};
    hw_in.ns.fused             = '{next: namespace_i.fused, we: load_namespace};
    hw_in.ns.ssd               = '{next: namespace_i.backend.ssd, we: load_namespace};
    hw_in.ns.max_pages         = '{next: namespace_i.max_pages, we: load_namespace};
    hw_in.ns_offset_low.value  = '{next: namespace_i.offset[31:0], we: load_namespace};
    hw_in.ns_offset_high.value = '{next: namespace_i.offset[47:32], we: load_namespace};
    hw_in.ns_size_low.value    = '{next: namespace_i.size[31:0], we: load_namespace};
    hw_in.ns_size_high.value   = '{next: namespace_i.size[47:32], we: load_namespace};

    hw_in.ssd_limit.commands      = '{next: ssd_limit_i, we: load_ssd};
    hw_in.in_flight.commands.next = in_flight_q;
    hw_in.in_flight.has_fused.next = has_fused_q;
    hw_in.in_flight.throttled.next = throttled_q;

    hw_in.mailbox.valid.next        = mailbox_i.valid;
    hw_in.mailbox.from_host.next    = mailbox_i.from_host;
    hw_in.mailbox.has_data.next     = mailbox_i.has_data;
    hw_in.mailbox.conn.next         = mailbox_i.conn;
    hw_in.mailbox_length.bytes.next = mailbox_i.length;
    for (int i = 0; i < $size(hw_in.sqe); i++) hw_in.sqe[i].value.next = mailbox_i.sqe[32*i+:32];
    hw_in.data.rd_ack  = window_done_i && !window_o.write;
    hw_in.data.wr_ack  = window_done_i && window_o.write;
    hw_in.data.rd_data = window_rdata_i;

    hw_in.halt.valid.next = halt_valid;
    hw_in.halt.conn.next  = halt_conn;

    hw_in.overdue.valid.next    = overdue_valid_i;
    hw_in.overdue.sweeping.next = sweeping_i;
    hw_in.overdue.conn.next     = overdue_i;

    hw_in.read_pages.free.next         = levels_i.read_pages;
    hw_in.write_pages.free.next        = levels_i.write_pages;
    hw_in.daemon_read_pages.free.next  = levels_i.daemon_read_pages;
    hw_in.daemon_write_pages.free.next = levels_i.daemon_write_pages;
    hw_in.tags.free.next               = levels_i.tags;
    hw_in.entries.used.next            = entries_used_i;
    hw_in.commands_accepted.count.incr = accepted_i;
    hw_in.commands_dropped.count.incr  = dropped_i;
    hw_in.commands_failed.count.incr   = failed_i;

    hw_in.replies.count.incr = finish_q && control_o.op inside {COMPLETE, PARK, ANSWER};
  end

  target_regs u_regs (
    .clk     (clk_i),
    .rst     (rst_i),
    .req_i   (req_q),
    .rsp_o   (reg_rsp_o),
    .hwif_in (hw_in),
    .hwif_out(hw_out)
  );

  // A queue halts once between two openings, so this fills only if the daemon ignores it.
  stream_fifo #(.data_t(conn_t), .Depth(Connections)) u_reports (
    .clk_i, .rst_i,
    .in_valid_i (report_valid_i),
    .in_ready_o (),
    .in_data_i  (report_conn_i),
    .out_valid_o(halt_valid),
    .out_ready_i(control_o.valid && control_o.op == CLEAR_HALT),
    .out_data_o (halt_conn),
    .level_o    ()
  );
endmodule
