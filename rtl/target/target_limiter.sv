// Keeps each namespace to its rate limit. Its commands wait here in order, with an entry and
// nothing else, and each one that leaves adds to two debts that time pays off: one for commands,
// and one for bytes. The next leaves when both are paid, or at once if its queue has stopped.
// A command takes about 30 cycles here.
module target_limiter
  import bridge_pkg::*;
  import target_pkg::*;
(
  input  logic                  clk_i,
  input  logic                  rst_i,
  output logic                  idle_o,
  input  time_us_t              now_us_i,

  output logic [Namespaces-1:0] limited_o,

  input  logic                  in_valid_i,
  output logic                  in_ready_o,
  input  ns_t                   in_ns_i,
  input  limited_t              in_i,

  input  logic                  life_valid_i,
  input  conn_t                 life_conn_i,
  input  logic                  life_i,

  output logic                  read_o,
  output entry_t                read_entry_o,
  input  logic                  read_done_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  command_t              command_i,
  /* verilator lint_on UNUSEDSIGNAL */

  output logic                  out_valid_o,
  input  logic                  out_ready_i,
  output recalled_t             out_o,

  input  control_t              control_i,
  input  rate_t                 rate_i,
  output logic                  throttled_o  // The namespace of control_i, since its last STORE_RATE.
);
  localparam int Fraction = 16;
  localparam int LongestLog2 = 20;  // No command costs more microseconds.
  localparam int BurstLog2 = 9;     // So many microseconds can be saved up while nothing waits.
  localparam int TurnLog2 = 5;      // After so many commands the next namespace has its turn.
  localparam int LinkLanes = 4;

  typedef logic signed [LongestLog2+Fraction+2:0] debt_t;
  typedef logic [17:0] link_t;  // Two of an UltraRAM's nine-bit bytes.
  typedef link_t [LinkLanes-1:0] links_t;

  typedef struct packed {
    logic     waiting;
    limited_t head;
    entry_t   tail;
    debt_t    command_debt;
    debt_t    byte_debt;
    time_us_t stamp;
  } budget_t;

  typedef struct packed {
    ns_t      ns;
    limited_t command;
  } newcomer_t;

  typedef enum logic [3:0] {
    REST,
    LOAD,
    MEASURE,
    PAY,
    FLOOR,
    JOIN,
    DECIDE,
    LEAVE,
    FOLLOW,
    FETCH_HEAD,
    STORE,
    PUT_BACK
  } state_e;

  state_e    state_q;
  newcomer_t newcomer;
  budget_t   stored, budget_q;
  rate_t     rate;
  ns_t       turn, turn_q, ns_q, ns;
  time_us_t  now_q, elapsed_q;
  debt_t     commands_q, bytes_q, addend_q;
  sectors_t  sectors_q;
  entry_t    next_q;
  logic      newcomer_valid, turn_valid, back_ready, ring_idle, live, starts, paid, charges, stir_q;
  logic      joins_q, in_turn_q, stays_q;

  logic [1:0]        cleared;
  logic [4:0]        newcomers;
  logic [TurnLog2:0] passed_q;
  links_t            links;

  logic [Namespaces-1:0] throttled_q;
  logic                  throttles_q;

  assign ns           = newcomer_valid ? newcomer.ns : in_turn_q ? turn_q : turn;
  assign starts       = state_q == REST && (newcomer_valid || in_turn_q || turn_valid);
  assign out_valid_o  = state_q == LEAVE;
  assign out_o        = budget_q.head.waiter;
  assign read_o       = state_q == FETCH_HEAD;
  assign read_entry_o = next_q;
  assign idle_o       = cleared == '1 && ring_idle && newcomers == '0 && !stir_q && now_q == now_us_i;

  assign paid    = (budget_q.command_debt < 0 || rate.command == '0)
                   && (budget_q.byte_debt < 0 || rate.sector == '0);
  assign charges = state_q == DECIDE && paid && live;

  // Time counts in full while a command waits for that debt, so that a clock which jumps costs no
  // rate.
  function automatic debt_t floored(debt_t earlier, debt_t after, logic waiting);
    if (waiting && earlier >= 0) return after;
    if (below(earlier, BurstLog2)) return earlier;
    return below(after, BurstLog2) ? -(debt_t'(1) << (BurstLog2 + Fraction)) : after;
  endfunction

  function automatic logic below(debt_t debt, int log2);
    return debt[$bits(debt_t)-1] && ~debt >> (log2 + Fraction) != '0;
  endfunction

  always_ff @(posedge clk_i) begin
    // The bytes' cost is multiplied out, one bit a cycle.
    if (sectors_q != '0) begin
      if (sectors_q[0]) budget_q.byte_debt <= budget_q.byte_debt + addend_q;
      sectors_q <= sectors_q >> 1;
      addend_q  <= addend_q << 1;
    end

    case (state_q)
      REST: begin
        if (starts) begin
          {ns_q, joins_q, state_q} <= {ns, newcomer_valid, LOAD};
          if (!newcomer_valid && !in_turn_q) {turn_q, in_turn_q, passed_q} <= {turn, 1'b1, 6'd0};
        end
      end
      LOAD: begin
        budget_q       <= stored;
        budget_q.stamp <= now_q;
        elapsed_q       <= now_q - stored.stamp;
        state_q         <= MEASURE;
      end
      MEASURE: begin
        if (elapsed_q >> LongestLog2 != '0) elapsed_q <= time_us_t'(2) << LongestLog2;
        state_q <= PAY;
      end
      PAY: begin
        commands_q <= budget_q.command_debt - (debt_t'(elapsed_q) << Fraction);
        bytes_q    <= budget_q.byte_debt - (debt_t'(elapsed_q) << Fraction);
        state_q    <= FLOOR;
      end
      FLOOR: begin
        budget_q.command_debt <= floored(budget_q.command_debt, commands_q, budget_q.waiting);
        budget_q.byte_debt    <= floored(budget_q.byte_debt, bytes_q, budget_q.waiting);
        state_q                <= joins_q ? JOIN : DECIDE;
      end
      JOIN: begin
        if (!budget_q.waiting) budget_q.head <= newcomer.command;
        budget_q.waiting <= 1'b1;
        budget_q.tail    <= newcomer.command.waiter.ticket.id;
        state_q           <= STORE;
      end
      DECIDE: begin
        if (charges) begin
          budget_q.command_debt <= budget_q.command_debt + (debt_t'(rate.command) << (Fraction - 12));
          {sectors_q, addend_q}  <= {budget_q.head.sectors, debt_t'(rate.sector)};
        end
        in_turn_q <= paid || !live;
        state_q   <= paid || !live ? LEAVE : STORE;
      end
      LEAVE: if (out_ready_i) state_q <= FOLLOW;
      FOLLOW: begin
        next_q            <= entry_t'(links[2'(out_o.ticket.id)]);
        passed_q          <= passed_q + 1'b1;
        budget_q.waiting <= out_o.ticket.id != budget_q.tail;
        in_turn_q         <= out_o.ticket.id != budget_q.tail && !passed_q[TurnLog2];
        state_q           <= out_o.ticket.id != budget_q.tail ? FETCH_HEAD : STORE;
      end
      FETCH_HEAD: begin
        budget_q.head <= '{
            waiter: '{conn: command_i.conn, ticket: command_i.tail.placement.ticket},
            sectors: command_i.tail.placement.sectors
        };
        if (read_done_i) state_q <= STORE;
      end
      STORE: begin
        stays_q <= budget_q.waiting;
        if (sectors_q == '0) state_q <= joins_q || in_turn_q ? REST : PUT_BACK;
      end
      default: if (back_ready) state_q <= REST;
    endcase

    now_q  <= now_us_i;
    stir_q <= now_q != now_us_i || life_valid_i || control_i.valid || state_q == FOLLOW;
    if (control_i.valid && control_i.op == STORE_RATE) begin
      limited_o[ns_t'(control_i.index)]   <= rate_i != '0;
      throttled_q[ns_t'(control_i.index)] <= 1'b0;
    end
    throttles_q <= state_q == DECIDE && !paid;
    if (throttles_q) throttled_q[ns_q] <= 1'b1;
    if (control_i.valid) throttled_o <= throttled_q[ns_t'(control_i.index)];
    if (rst_i) {state_q, in_turn_q, sectors_q, stir_q, limited_o} <= '0;
  end

  stream_fifo #(.data_t(newcomer_t), .Depth(16)) u_newcomers (
    .clk_i, .rst_i,
    .in_valid_i, .in_ready_o, .in_data_i({in_ns_i, in_i}),
    .out_valid_o(newcomer_valid), .out_ready_i(state_q == JOIN), .out_data_o(newcomer),
    .level_o(newcomers)
  );

  target_ring #(.item_t(ns_t), .Depth(Namespaces)) u_ring (
    .clk_i, .rst_i, .idle_o(ring_idle), .stir_i(stir_q),
    .add_i(state_q == JOIN && !budget_q.waiting), .added_i(ns_q),
    .turn_valid_o(turn_valid), .turn_ready_i(state_q == REST && !newcomer_valid && !in_turn_q),
    .turn_o(turn),
    .back_valid_i(state_q == PUT_BACK && stays_q), .back_ready_o(back_ready), .back_i(ns_q),
    .resting_i(state_q == REST && !in_turn_q)
  );

  state_ram #(.data_t(budget_t), .Depth(Namespaces), .Style("distributed"), .Early(1'b1)) u_budgets (
    .clk_i, .rst_i, .ready_o(cleared[0]),
    .write_i(state_q == STORE), .write_addr_i(ns_q), .write_data_i(budget_q),
    .read_i(starts), .read_addr_i(ns), .read_data_o(stored)
  );

  state_ram #(.data_t(rate_t), .Depth(Namespaces), .Style("distributed"), .Early(1'b1)) u_rates (
    .clk_i, .rst_i, .ready_o(),
    .write_i(control_i.valid && control_i.op == STORE_RATE), .write_addr_i(ns_t'(control_i.index)),
    .write_data_i(rate_i),
    .read_i(state_q == LOAD), .read_addr_i(ns_q), .read_data_o(rate)
  );

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed"), .Early(1'b1)) u_live (
    .clk_i, .rst_i, .ready_o(cleared[1]),
    .write_i(life_valid_i), .write_addr_i(life_conn_i), .write_data_i(life_i),
    .read_i(state_q == FLOOR), .read_addr_i(budget_q.head.waiter.conn), .read_data_o(live)
  );

  ram #(
    .data_t(links_t), .Depth(QueueEntries / LinkLanes), .Lanes(LinkLanes), .Style("ultra")
  ) u_links (
    .clk_i,
    .write_i     (LinkLanes'(state_q == JOIN && budget_q.waiting) << 2'(budget_q.tail)),
    .write_addr_i(budget_q.tail[$bits(entry_t)-1:2]),
    .write_data_i({LinkLanes{link_t'(newcomer.command.waiter.ticket.id)}}),
    .read_i      (state_q == DECIDE),
    .read_addr_i (out_o.ticket.id[$bits(entry_t)-1:2]),
    .read_data_o (links)
  );
endmodule
