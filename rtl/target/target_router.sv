// Sends a command to its next step whenever something happens to it, and ends it.
// An event takes two cycles, or as long as its slowest receiver.
module target_router
  import bridge_pkg::*;
  import backend_pkg::*;
  import fabric_pkg::*;
  import nvme_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  launch_t       launch_i,
  input  account_t      account_i,

  input  logic          complete_valid_i,
  output logic          complete_ready_o,
  input  completion_t   complete_i,

  input  logic          fetched_valid_i,
  output logic          fetched_ready_o,
  input  fetched_t      fetched_i,

  // A fetch that was never sent, because its queue is off.
  input  logic          unfetched_valid_i,
  output logic          unfetched_ready_o,
  input  tag_t          unfetched_i,

  input  logic [3:0]    event_valid_i,  // The lowest goes first.
  output logic [3:0]    event_ready_o,
  input  event_t        event_i[4],

  input  logic [EthPorts-1:0] recalls_i,  // target_recall wants that port's large reads.

  input  logic [Ssds-1:0]     locked_i,   // A fused pair has a lock there.

  // The command in hand, for all of the outputs below.
  output account_t      account_o,
  output message_t      message_o,

  output logic          message_valid_o,
  input  logic          message_ready_i,
  output logic          submit_valid_o,
  input  logic          submit_ready_i,
  output logic          completed_valid_o,
  input  logic          completed_ready_i,
  output logic          share_credit_valid_o,
  input  logic          share_credit_ready_i,
  output share_credit_t share_credit_o,
  output logic          recall_valid_o,
  input  logic          recall_ready_i,
  output recalled_t     recall_o,

  // Pulses.
  output logic          routed_o,
  output logic          executed_o,  // By an SSD.
  output logic          mail_valid_o,
  output mail_t         mail_o,
  output logic          ranges_valid_o,
  output logic          contender_valid_o,
  output contender_t    contender_o,
  output logic          cleared_o,  // With the passage of a command that target_locks has let go.
  output passage_t      passage_o,
  output logic          read_back_valid_o,
  output read_back_t    read_back_o,
  output charge_t       end_o,

  output meter_pkg::ending_t ending_o
);
  localparam int RecallPages = 4;  // Smaller reads fill the wire with what a stalled port leaves.

  logic     fetched_valid, found_q, busy, take, load, has_data_q, end_q, ends_fetch_q;
  logic     enters_q, leaves_q;
  fetched_t fetched;
  event_t   chosen, event_q;
  event_kind_e kind_q;
  account_t account;

  logic [$clog2(Tags):0] fetched_level;

  assign busy   = routed_o || message_valid_o || submit_valid_o || completed_valid_o
                  || share_credit_valid_o || recall_valid_o;
  assign load   = found_q && !busy;
  assign idle_o = !found_q && !busy && fetched_level == '0 && !mail_valid_o && !ranges_valid_o;

  assign complete_ready_o  = !found_q || !busy;
  assign unfetched_ready_o = !fetched_valid_i;
  assign take = complete_ready_o && (complete_valid_i || fetched_valid || event_valid_i != '0);

  always_comb begin
    event_ready_o = '0;
    chosen        = '{tag: fetched.tag, kind: EV_FETCHED, default: '0};
    if (complete_valid_i) begin
      chosen.tag    = complete_i.tag;
      chosen.kind   = EV_COMPLETED;
      chosen.status = complete_i.status;
    end else if (fetched_valid) begin
      if (fetched.result == FETCH_CORRUPT) begin
        chosen.kind   = EV_RESPOND;
        chosen.status = StatusTransientTransportError;
      end else if (fetched.result != FETCH_OK) begin
        chosen.kind = EV_ABANDON;
      end
    end else begin
      automatic logic [1:0] source =
          event_valid_i[0] ? 2'd0 : event_valid_i[1] ? 2'd1 : event_valid_i[2] ? 2'd2 : 2'd3;
      chosen                = event_i[source];
      event_ready_o[source] = complete_ready_o;
    end
  end

  typedef enum logic [2:0] {
    TO_FETCH,
    TO_DAEMON,
    TO_RANGES,
    TO_SSD,  // Perhaps by way of target_locks.
    TO_COMPARATOR,
    TO_NOWHERE,
    TO_END
  } step_e;

  step_e         step, execute;
  message_kind_e say;
  share_e        share;
  logic [3:0]    locked_q;
  logic          fetch, to_host, to_ssd, recalls, is_half, contends, returns;

  assign share   = account.holding.share;
  assign fetch   = event_q.kind == EV_FETCH || (event_q.kind == EV_START && share == SHARE_WRITE);
  assign is_half = account.fusion.role != ROLE_ALONE;
  assign returns = event_q.kind inside {EV_COMPLETED, EV_REFUSED, EV_WITHHELD};
  assign execute = account.usage.backend.is_local ? TO_END : TO_SSD;
  // A write to another SSD of the same group is let go again, at the cost of a few cycles.
  assign contends = event_q.kind != EV_CLEARED
      && (is_half || (account.extent.span != SPAN_NONE && locked_q[2'(account.usage.backend.ssd)]));
  assign recalls = event_q.kind == EV_COMPLETED && event_q.status == StatusSuccess
                   && share == SHARE_READ && account.holding.cost >= page_count_t'(RecallPages)
                   && recalls_i[account.holding.port];
  assign to_host = (ends_fetch_q && share == SHARE_WRITE) || recalls;
  assign to_ssd  = step == TO_END && is_io(share);

  always_comb begin
    case (event_q.kind)
      EV_START, EV_FETCHED: begin
        if (account.route == ROUTE_REPLY) step = TO_END;
        else if (account.route == ROUTE_DAEMON) step = TO_DAEMON;
        else step = account.route == ROUTE_DSM ? TO_RANGES : execute;
      end
      EV_RANGES_CHECKED: step = execute;
      EV_PAIRED: step = TO_NOWHERE;
      EV_CLEARED: step = TO_SSD;
      EV_COMPLETED, EV_REFUSED, EV_WITHHELD:
      step = account.fusion.reads_back && !event_q.compared ? TO_COMPARATOR : TO_END;
      // The other half must learn that this one's data was corrupt.
      EV_RESPOND: step = ends_fetch_q && is_half ? TO_SSD : TO_END;
      default: step = TO_END;
    endcase
    if (fetch) step = TO_FETCH;

    if (fetch) say = SAY_FETCH;
    else if (event_q.kind inside {EV_ABANDON, EV_WITHHELD}) say = SAY_NOTHING;
    else if (account.postpones) say = SAY_LATER;
    else if (event_q.status != StatusSuccess) say = SAY_RESPOND;
    else say = share == SHARE_READ || event_q.kind == EV_SEND ? SAY_SEND : SAY_RESPOND;
  end

  assign end_o = '{valid: end_q, share: account_o.holding.share, cost: account_o.holding.cost};
  assign recall_o = '{
      conn: account_o.holding.conn,
      ticket: '{
          id: account_o.entry, cost: account_o.holding.cost, share: SHARE_READ,
          backend: account_o.usage.backend, port: account_o.holding.port,
          host: account_o.holding.host
      }
  };
  assign contender_o = '{
      tag: message_o.tag, conn: account_o.holding.conn, ssd: account_o.usage.backend.ssd,
      extent: account_o.extent, fusion: account_o.fusion, corrupt: kind_q == EV_RESPOND
  };
  assign cleared_o = enters_q && kind_q == EV_CLEARED;
  assign passage_o = '{
      enters: enters_q, leaves: leaves_q, ssd: account_o.usage.backend.ssd, tag: message_o.tag,
      extent: account_o.extent, compares: account_o.fusion.role == ROLE_COMPARE,
      failed: kind_q != EV_COMPLETED || message_o.status != StatusSuccess
  };
  assign read_back_o = '{
      outcome: '{
          tag: message_o.tag, kind: kind_q, status: message_o.status, compared: 1'b1, default: '0
      },
      ssd: account_o.usage.backend.ssd, block_4k: account_o.fusion.block_4k
  };
  assign mail_o = '{
      command: '{entry: account_o.entry, tag: message_o.tag},
      from_host: uses_to_ssd(account_o.holding.share),
      has_data: has_data_q
  };

  always_ff @(posedge clk_i) begin
    if (end_q) begin
      ending_o <= '{
          valid: 1'b1, conn: account_o.holding.conn, ns: account_o.usage.ns,
          on_ssd: !account_o.usage.backend.is_local, ssd: account_o.usage.backend.ssd,
          sample: account_o.sample
      };
      if (message_o.kind == SAY_NOTHING || message_o.status != StatusSuccess) begin
        ending_o.sample.kind  <= meter_pkg::KIND_FAILED;
        ending_o.sample.bytes <= '0;
      end
    end
    ending_o.valid <= end_q && account_o.usage.mapped && !rst_i;
  end

  always_ff @(posedge clk_i) begin
    for (int i = 0; i < 4; i++) locked_q[i] <= (locked_i & {Ssds / 4{4'(1) << i}}) != '0;
    if (take) begin
      event_q      <= chosen;
      ends_fetch_q <= fetched_valid && !complete_valid_i;
    end
    if (complete_ready_o) found_q <= take;

    if (message_ready_i) message_valid_o <= 1'b0;
    if (submit_ready_i) submit_valid_o <= 1'b0;
    if (completed_ready_i) completed_valid_o <= 1'b0;
    if (share_credit_ready_i) share_credit_valid_o <= 1'b0;
    if (recall_ready_i) recall_valid_o <= 1'b0;
    routed_o       <= load;
    executed_o     <= load && event_q.kind == EV_COMPLETED && !event_q.compared;
    mail_valid_o   <= load && step == TO_DAEMON;
    ranges_valid_o <= load && step == TO_RANGES;
    end_q          <= load && step == TO_END && !recalls;
    enters_q       <= load && step == TO_SSD && !contends;
    leaves_q       <= load && step == TO_END && returns;

    contender_valid_o <= load && step == TO_SSD && contends;
    read_back_valid_o <= load && step == TO_COMPARATOR;
    if (load) begin
      account_o  <= account;
      kind_q     <= event_q.kind;
      has_data_q <= is_slot(share) || event_q.kind == EV_FETCHED;
      message_o <= '{
          tag: event_q.tag,
          kind: say,
          status: event_q.status,
          zeros: share == SHARE_READ && account.usage.backend.is_local,
          from_daemon: event_q.from_daemon
      };
      share_credit_o <= '{
          to_host: to_host,
          to_ssd: to_ssd,
          host: account.holding.host,
          port: account.holding.port,
          backend: account.route == ROUTE_REPLY ? LocalBackend : account.usage.backend,
          share: 2'(share),
          cost: account.holding.cost
      };
      message_valid_o      <= step inside {TO_FETCH, TO_END} && !recalls;
      recall_valid_o       <= recalls;
      submit_valid_o       <= step == TO_SSD && !contends;
      completed_valid_o    <= returns && !event_q.compared;
      share_credit_valid_o <= to_host || to_ssd;
    end

    if (rst_i) begin
      found_q              <= 1'b0;
      routed_o             <= 1'b0;
      executed_o           <= 1'b0;
      message_valid_o      <= 1'b0;
      submit_valid_o       <= 1'b0;
      completed_valid_o    <= 1'b0;
      share_credit_valid_o <= 1'b0;
      recall_valid_o       <= 1'b0;
      mail_valid_o         <= 1'b0;
      ranges_valid_o       <= 1'b0;
      end_q                <= 1'b0;
      {enters_q, leaves_q, contender_valid_o, read_back_valid_o} <= '0;
    end
  end

  // Has room for every tag, so a transport can answer fetches while it takes no operations.
  stream_fifo #(.data_t(fetched_t), .Depth(Tags)) u_fetched (
    .clk_i, .rst_i,
    .in_valid_i (fetched_valid_i || unfetched_valid_i),
    .in_ready_o (fetched_ready_o),
    .in_data_i  (fetched_valid_i ? fetched_i : fetched_t'{tag: unfetched_i, result: FETCH_BROKEN}),
    .out_valid_o(fetched_valid),
    .out_ready_i(complete_ready_o && !complete_valid_i),
    .out_data_o (fetched),
    .level_o    (fetched_level)
  );

  ram #(.data_t(account_t), .Depth(Tags)) u_accounts (
    .clk_i,
    .write_i     (launch_i.valid),
    .write_addr_i(launch_i.tag),
    .write_data_i(account_i),
    .read_i      (take),
    .read_addr_i (chosen.tag),
    .read_data_o (account)
  );
endmodule
