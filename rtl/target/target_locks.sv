// Runs fused pairs. The halves meet here once both have their data. The pair then locks its region,
// waits for the writes that may reach it, compares, writes and unlocks. Other writes come here only
// while their SSD has a lock, and wait if it is in their way.
//
// All that waits goes round a ring, and takes at most one step on each turn. A turn takes five
// cycles, and about five more for each count that it asks for or event that it raises.
module target_locks
  import bridge_pkg::*;
  import nvme_pkg::*;
  import target_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_i,
  output logic            idle_o,

  input  logic            contender_valid_i,  // There is room for every tag.
  input  contender_t      contender_i,
  input  passage_t        passage_i,
  input  logic            cleared_i,
  output logic [Ssds-1:0] locked_o,
  output logic            crowded_o,  // So many halves lack their other that more could take all slots.

  input  logic            life_valid_i,
  input  conn_t           life_conn_i,
  input  logic            life_i,

  output logic            asks_sequel_o,
  output entry_t          pair_o,
  input  sequel_e         sequel_i,
  input  logic            decided_i,

  input  logic [Ssds-1:0] may_borrow_i,  // The comparator has a page for that SSD.
  output logic            borrow_o,      // Held until lent_i.
  output tag_t            borrow_tag_o,
  output ssd_t            borrow_ssd_o,
  input  logic            lent_i,

  output logic            event_valid_o,
  input  logic            event_ready_i,
  output event_t          event_o
);
  // A pair is its Compare's item, which knows the Write's tag.
  typedef enum logic [2:0] {
    UNMATCHED,  // Also a write that is not of a pair, until it is BLOCKED.
    BLOCKED,
    WANTS_LOCK,
    DRAINING,
    COMPARING,
    WRITING,
    SPOILT,     // One half's data was corrupt.
    FAILING     // The Compare has been answered.
  } stage_e;

  typedef struct packed {
    contender_t own;
    stage_e     stage;
    tag_t       write;
    logic       write_corrupt;
  } item_t;

  // Where a Write waits for its Compare's next turn. A connection has one, so a Write takes it only
  // once its Compare is in the ring.
  typedef struct packed {
    logic   valid;
    logic   taken;
    entry_t pair;
    tag_t   tag;
    logic   corrupt;
  } meeting_t;

  typedef logic [63:0] presence_t;  // For so many entries: it is an unmatched Compare in the ring.

  typedef struct packed {
    logic [Regions-1:0]    regions;
    logic [$clog2(Tags):0] blocked;  // Writes. No new lock is given before they have gone.
  } locks_t;

  typedef enum logic [3:0] {
    REST,
    LOOK,
    WEIGH,
    ASK,
    AWAIT_COUNT,
    DECIDE,
    BORROW,
    RAISE,
    AWAIT_ENTRY,
    PUT_BACK
  } state_e;

  // What a turn does.
  typedef struct packed {
    stage_e      stage;
    logic        stays;
    logic        raises;
    logic        for_write;
    event_kind_e kind;
    status_t     status;
    logic        borrows;
    logic        locks;
    logic        unlocks;
    logic        bars;
    logic        unbars;
    logic        offers;
    logic        takes;
    logic        withdraws;
  } step_t;

  state_e     state_q;
  item_t      turn, item_q;
  contender_t own;
  meeting_t   meeting;
  locks_t     locks, locks_q;
  step_t      step;
  sequel_e    sequel_q;
  extent_t    asked;
  logic [1:0] question_q;
  logic [3:0] cleared;
  presence_t  presence, presence_q;
  count_t     unmatched_q;
  logic       ring_idle, writes_idle, turn_valid, back_ready, ask_ready, answer_valid, busy, failed;
  logic       live, live_q, blocked_q, region_free_q, is_mine_q, is_partner_q, may_borrow_q;
  logic       busy_q, failed_q, stays_q, decides, stores_locks_q, stir_q, settles_q;
  logic       is_present_q, is_lone, announces_q;

  logic [Regions-1:0] in_the_way;  // Of a write that starts there.

  assign in_the_way    = locks.regions | {locks.regions[0], locks.regions[Regions-1:1]};
  assign own           = item_q.own;
  assign is_lone       = own.fusion.role == ROLE_COMPARE && item_q.stage == UNMATCHED;
  assign decides       = state_q == DECIDE;
  assign idle_o        = ring_idle && writes_idle && cleared == '1 && !stir_q;
  assign asks_sequel_o = state_q == LOOK;
  assign pair_o        = own.fusion.pair;
  assign borrow_o      = state_q == BORROW;
  assign borrow_tag_o  = own.tag;
  assign borrow_ssd_o  = own.ssd;
  assign event_valid_o = state_q == RAISE;

  // A write that starts in the region before may reach into the pair's.
  assign asked = '{
      span: question_q[1] ? SPAN_SSD : SPAN_REGION,
      region: own.extent.region - region_t'(question_q[0])
  };

  function automatic step_t raise(step_t so_far, event_kind_e kind, status_t status, logic stays);
    step_t made = so_far;
    {made.raises, made.kind, made.status, made.stays} = {1'b1, kind, status, stays};
    return made;
  endfunction

  function automatic status_t fault_of(logic corrupt, status_t otherwise);
    return corrupt ? StatusTransientTransportError : otherwise;
  endfunction

  always_comb begin
    step = '{stage: item_q.stage, stays: 1'b1, kind: EV_RESPOND, default: '0};
    if (own.fusion.role == ROLE_ALONE) begin
      if (!blocked_q) step = raise(step, EV_CLEARED, StatusSuccess, 1'b0);
      else step.stage = BLOCKED;
      step.bars   = blocked_q && item_q.stage != BLOCKED;
      step.unbars = !blocked_q && item_q.stage == BLOCKED;
    end else if (own.fusion.role == ROLE_WRITE) begin
      if (is_mine_q && meeting.taken) step.stays = 1'b0;
      else if (!live_q) step = raise(step, EV_ABANDON, StatusSuccess, 1'b0);
      step.offers    = live_q && is_present_q && !meeting.valid;
      step.withdraws = is_mine_q && !step.stays;
    end else begin
      case (item_q.stage)
        UNMATCHED: begin
          if (is_partner_q) begin
            step       = raise(step, EV_PAIRED, StatusSuccess, 1'b1);
            step.takes = 1'b1;
            step.stage = own.corrupt || meeting.corrupt ? SPOILT : WANTS_LOCK;
          end else if (!live_q) begin
            step = raise(step, EV_ABANDON, StatusSuccess, 1'b0);
          end else if (sequel_q != SEQUEL_AWAITED) begin
            step = raise(step, EV_RESPOND,
                         sequel_q == SEQUEL_MISSING ? StatusMissingFusedCommand
                         : sequel_q == SEQUEL_INVALID ? StatusInvalidField
                         : StatusFailedFusedCommand, 1'b0);
          end
        end
        WANTS_LOCK: if (region_free_q) {step.locks, step.stage} = {1'b1, DRAINING};
        DRAINING: begin
          if (!busy_q && (may_borrow_q || !own.fusion.reads_back)) begin
            step         = raise(step, EV_CLEARED, StatusSuccess, 1'b1);
            step.borrows = own.fusion.reads_back;
            step.stage   = COMPARING;
          end
        end
        COMPARING: begin
          if (!busy_q) begin
            step = failed_q ? raise(step, EV_RESPOND, StatusFailedFusedCommand, 1'b0)
                            : raise(step, EV_CLEARED, StatusSuccess, 1'b1);
            {step.for_write, step.unlocks, step.stage} = {1'b1, failed_q, WRITING};
          end
        end
        WRITING: {step.unlocks, step.stays} = {!busy_q, busy_q};
        SPOILT: begin
          step = raise(step, EV_RESPOND, fault_of(own.corrupt, StatusFailedFusedCommand), 1'b1);
          step.stage = FAILING;
        end
        default: begin
          step = raise(step, EV_RESPOND, fault_of(item_q.write_corrupt, StatusFailedFusedCommand),
                       1'b0);
          step.for_write = 1'b1;
        end
      endcase
    end
  end

  always_ff @(posedge clk_i) begin
    case (state_q)
      REST: if (turn_valid) {item_q, state_q} <= {turn, LOOK};
      LOOK: state_q <= WEIGH;
      WEIGH: begin
        live_q        <= live;
        sequel_q      <= sequel_i;
        locks_q       <= locks;
        is_mine_q     <= meeting.valid && meeting.tag == own.tag;
        is_partner_q  <= meeting.valid && !meeting.taken && meeting.pair == own.fusion.pair;
        region_free_q <= !locks.regions[own.extent.region] && locks.blocked == '0;
        blocked_q     <= own.extent.span == SPAN_SSD ? locks.regions != '0
                         : in_the_way[own.extent.region];
        is_present_q  <= presence[6'(own.fusion.pair)];
        presence_q    <= presence;
        may_borrow_q  <= may_borrow_i[own.ssd];
        question_q    <= '0;
        state_q       <= item_q.stage inside {DRAINING, COMPARING, WRITING} ? ASK : DECIDE;
      end
      ASK: if (ask_ready) state_q <= AWAIT_COUNT;
      AWAIT_COUNT: begin
        if (answer_valid) begin
          {busy_q, failed_q} <= {busy, failed};
          question_q         <= question_q + 1'b1;
          state_q            <= item_q.stage == DRAINING && !busy && !question_q[1] ? ASK : DECIDE;
        end
      end
      DECIDE: begin
        item_q.stage <= step.stage;
        if (item_q.stage == UNMATCHED) begin
          {item_q.write, item_q.write_corrupt} <= {meeting.tag, meeting.corrupt};
        end
        if (step.locks || step.unlocks) locks_q.regions[own.extent.region] <= step.locks;
        if (step.bars) locks_q.blocked <= locks_q.blocked + 1'b1;
        if (step.unbars) locks_q.blocked <= locks_q.blocked - 1'b1;
        event_o <= '{
            tag: step.for_write ? item_q.write : own.tag, kind: step.kind, status: step.status,
            default: '0
        };
        presence_q[6'(own.fusion.pair)] <= step.stays && !step.takes;
        stays_q <= step.stays;
        state_q <= step.borrows ? BORROW : step.raises ? RAISE : PUT_BACK;
      end
      BORROW: if (lent_i) state_q <= RAISE;
      RAISE: if (event_ready_i) state_q <= event_o.kind == EV_CLEARED ? AWAIT_ENTRY : PUT_BACK;
      // It must be counted before anything else is decided.
      AWAIT_ENTRY: if (cleared_i) state_q <= PUT_BACK;
      default: if (back_ready) state_q <= REST;
    endcase

    announces_q    <= decides && is_lone;
    stores_locks_q <= decides;
    if (stores_locks_q) locked_o[own.ssd] <= locks_q.regions != '0;

    stir_q <= passage_i.leaves || life_valid_i || decided_i
              || (decides && (!step.stays || step.stage != item_q.stage || step.offers
                              || (is_lone && !is_present_q)));

    settles_q <= decides && own.fusion.role != ROLE_ALONE && item_q.stage == UNMATCHED
                 && (!step.stays || step.takes);
    unmatched_q <= unmatched_q - count_t'(settles_q)
                   + count_t'(contender_valid_i && contender_i.fusion.role != ROLE_ALONE);
    crowded_o <= int'(unmatched_q) >= IoSlots / 2;

    if (rst_i) {state_q, locked_o, announces_q, stores_locks_q, stir_q, settles_q, unmatched_q} <= '0;
  end

  target_ring #(.item_t(item_t), .Depth(Tags)) u_ring (
    .clk_i, .rst_i, .idle_o(ring_idle), .stir_i(stir_q),
    .add_i(contender_valid_i), .added_i('{own: contender_i, stage: UNMATCHED, default: '0}),
    .turn_valid_o(turn_valid), .turn_ready_i(state_q == REST), .turn_o(turn),
    .back_valid_i(state_q == PUT_BACK && stays_q), .back_ready_o(back_ready), .back_i(item_q),
    .resting_i(state_q == REST)
  );

  target_writes u_writes (
    .clk_i, .rst_i, .idle_o(writes_idle), .passage_i,
    .ask_valid_i(state_q == ASK), .ask_ready_o(ask_ready), .ask_ssd_i(own.ssd), .ask_extent_i(asked),
    .answer_valid_o(answer_valid), .busy_o(busy), .failed_o(failed)
  );

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_live (
    .clk_i, .rst_i, .ready_o(cleared[0]),
    .write_i(life_valid_i), .write_addr_i(life_conn_i), .write_data_i(life_i),
    .read_i(state_q == LOOK), .read_addr_i(own.conn), .read_data_o(live)
  );

  meeting_t meeting_q;
  logic     meets_q;

  always_ff @(posedge clk_i) begin
    meets_q <= !rst_i && decides && (step.offers || step.takes || step.withdraws);
    if (decides) begin
      meeting_q <= '{
          valid: !step.withdraws, taken: step.takes, pair: own.fusion.pair,
          tag: step.takes ? meeting.tag : own.tag, corrupt: own.corrupt
      };
    end
  end

  state_ram #(.data_t(meeting_t), .Depth(Connections)) u_meetings (
    .clk_i, .rst_i, .ready_o(cleared[1]),
    .write_i(meets_q), .write_addr_i(own.conn), .write_data_i(meeting_q),
    .read_i(state_q == LOOK), .read_addr_i(own.conn), .read_data_o(meeting)
  );

  state_ram #(.data_t(presence_t), .Depth(QueueEntries / $bits(presence_t))) u_presence (
    .clk_i, .rst_i, .ready_o(cleared[3]),
    .write_i(announces_q), .write_addr_i(own.fusion.pair[$bits(entry_t)-1:6]),
    .write_data_i(presence_q),
    .read_i(state_q == LOOK), .read_addr_i(own.fusion.pair[$bits(entry_t)-1:6]),
    .read_data_o(presence)
  );

  state_ram #(.data_t(locks_t), .Depth(Ssds), .Style("distributed"), .Early(1'b1)) u_locks (
    .clk_i, .rst_i, .ready_o(cleared[2]),
    .write_i(stores_locks_q), .write_addr_i(own.ssd), .write_data_i(locks_q),
    .read_i(state_q == LOOK), .read_addr_i(own.ssd), .read_data_o(locks)
  );
endmodule
