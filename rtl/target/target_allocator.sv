// Gives each claim a tag and all its pages at once, and keeps slots on offer.
// Shares take turns, and within a share the oldest claim goes first. The scheduler lets a large
// command of I/O claim only pages that are free. Four cycles, and one more for each further page.
module target_allocator
  import bridge_pkg::*;
  import fabric_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic                    clk_i,
  input  logic                    rst_i,
  output logic                    idle_o,

  input  logic [QueuedShares-1:0] claim_valid_i,
  input  claim_t                  claim_i[QueuedShares],
  output count_t                  unclaimed_o[IoShares],

  // Every tag that is handed out, slots included.
  output charge_t                 charge_o,
  output tag_t                    charge_tag_o,
  output port_t                   charge_port_o,
  output host_t                   charge_host_o,

  output logic                    granted_valid_o,
  input  logic                    granted_ready_i,
  output tagged_entry_t           granted_o,

  output slot_offer_t             slot_offer_o[2],
  input  logic [1:0]              slot_take_i,

  // One of the comparator's pages, for a tag that has none of that pool. Held until lent_o.
  input  logic                    lend_i,
  input  tag_t                    lend_tag_i,
  output logic                    lent_o,

  input  charge_t                 end_i,
  input  charge_t                 release_i,
  input  tag_t                    release_tag_i,
  output levels_t                 levels_o,

  output allocate_t               to_net_allocate_o,
  output allocate_t               to_ssd_allocate_o,
  input  logic                    allocated_i
);
  localparam page_count_t SlotPages[2] = '{6'd1, 6'd2};

  typedef logic [Shares-1:0] shares_t;

  shares_t     wanted, affordable, eligible, settled, eligible_q, won;
  claim_t      oldest[Shares];
  page_count_t cost[Shares];
  count_t      room[IoShares];
  logic        tags_filled, tag_valid, chosen_q, allocating_q, busy_q, finish, has_pages;
  logic        start, granted_room, to_net_q, to_ssd_q, lends, lending_q;
  tag_t        tag;
  share_e      winner;
  entry_t      entry_q;

  assign eligible  = wanted & affordable;
  assign start     = !busy_q && !lend_i && tag_valid && eligible != '0;
  assign lends     = !busy_q && lend_i;
  assign lent_o    = lending_q && allocated_i;
  assign has_pages = uses_to_net(charge_o.share) || uses_to_ssd(charge_o.share);
  assign finish    = allocating_q && (allocated_i || !has_pages);
  assign idle_o    = tags_filled && !busy_q && eligible == '0 && settled == '1 && !granted_valid_o;

  assign to_net_allocate_o = '{valid: to_net_q, tag: charge_tag_o, pages: charge_o.cost};
  assign to_ssd_allocate_o = '{valid: to_ssd_q, tag: charge_tag_o, pages: charge_o.cost};

  claim_t claim;
  logic   to_net, to_ssd;

  round_robin #(.Inputs(Shares)) u_turns (
    .clk_i, .rst_i, .wants_i(eligible_q), .winner_o(won), .serves_i(chosen_q)
  );

  always_comb begin
    {claim, to_net, to_ssd} = '0;
    winner                  = share_e'(0);
    for (int i = 0; i < Shares; i++) begin
      winner = share_e'(winner | (won[i] ? share_e'(i) : share_e'(0)));
      claim  |= won[i] ? oldest[i] : '0;
      to_net |= won[i] && uses_to_net(share_e'(i));
      to_ssd |= won[i] && uses_to_ssd(share_e'(i));
    end
  end

  // A share is wanted only while there is room for its result, so the allocator never waits for
  // one share's consumer while another could go.
  always_ff @(posedge clk_i) begin
    eligible_q     <= eligible;
    chosen_q       <= start;
    busy_q         <= start || lends || (busy_q && !finish && !lent_o);
    lending_q      <= lends || (lending_q && !allocated_i);
    charge_o.valid <= chosen_q;
    to_net_q       <= (chosen_q && to_net) || lends;
    to_ssd_q       <= chosen_q && to_ssd;
    allocating_q   <= chosen_q || (allocating_q && !finish);
    if (chosen_q) begin
      charge_o.share <= winner;
      charge_o.cost  <= claim.cost;
      charge_tag_o   <= tag;
      charge_port_o  <= claim.port;
      charge_host_o  <= claim.host;
      entry_q        <= claim.id;
    end
    if (lends) {charge_tag_o, charge_o.cost} <= {lend_tag_i, page_count_t'(1)};

    if (rst_i) begin
      chosen_q       <= 1'b0;
      busy_q         <= 1'b0;
      charge_o.valid <= 1'b0;
      to_net_q       <= 1'b0;
      to_ssd_q       <= 1'b0;
      allocating_q   <= 1'b0;
      lending_q      <= 1'b0;
    end
  end

  stream_stage #(.data_t(tagged_entry_t)) u_granted (
    .clk_i, .rst_i,
    .in_valid_i (finish && !is_slot(charge_o.share)),
    .in_ready_o (granted_room),
    .in_data_i  (tagged_entry_t'{entry: entry_q, tag: charge_tag_o}),
    .out_valid_o(granted_valid_o),
    .out_ready_i(granted_ready_i),
    .out_data_o (granted_o)
  );

  // Never full: it holds a claim per connection, or claims for one pool and one more per SSD.
  for (genvar i = 0; i < QueuedShares; i++) begin : g_queue
    logic                         room_left, valid, pop;
    logic [$clog2(Connections):0] level;

    assign pop        = charge_o.valid && charge_o.share == share_e'(i);
    assign wanted[i]  = valid && granted_room;
    assign settled[i] = valid || level == '0;
    assign cost[i]    = oldest[i].cost;

    stream_fifo #(.data_t(claim_t), .Depth(Connections), .Bypass(1)) u_claims (
      .clk_i, .rst_i,
      .in_valid_i (claim_valid_i[i]),
      .in_ready_o (room_left),
      .in_data_i  (claim_i[i]),
      .out_valid_o(valid),
      .out_ready_i(pop),
      .out_data_o (oldest[i]),
      .level_o    (level)
    );

`ifndef SYNTHESIS
    claim_fits: assert property (@(posedge clk_i) disable iff (rst_i)
      claim_valid_i[i] |-> room_left);
`endif

    if (i < IoShares) begin : g_unclaimed
      count_t claimed_q;

      always_ff @(posedge clk_i) begin
        claimed_q <= claimed_q + (claim_valid_i[i] ? count_t'(claim_i[i].cost) : '0)
                     - (pop ? count_t'(charge_o.cost) : '0);
        unclaimed_o[i] <= room[i] > claimed_q ? room[i] - claimed_q : '0;
        if (rst_i) claimed_q <= '0;
      end
    end
  end

  for (genvar kind = 0; kind < 2; kind++) begin : g_slot
    localparam int Share = QueuedShares + kind;

    logic valid, mine, exhausted_q;
    tag_t offered;

    assign mine               = charge_o.share == share_e'(Share);
    assign oldest[Share]      = '{cost: SlotPages[kind], default: '0};
    assign cost[Share]        = SlotPages[kind];
    assign settled[Share]     = 1'b1;
    assign slot_offer_o[kind] = '{valid: valid, exhausted: exhausted_q && !valid, tag: offered};

    always_ff @(posedge clk_i) exhausted_q <= !affordable[Share] && !(allocating_q && mine);

    stream_stage #(.data_t(tag_t)) u_offer (
      .clk_i, .rst_i,
      .in_valid_i (finish && mine),
      .in_ready_o (wanted[Share]),
      .in_data_i  (charge_tag_o),
      .out_valid_o(valid),
      .out_ready_i(slot_take_i[kind]),
      .out_data_o (offered)
    );
  end

  target_budget u_budget (
    .clk_i, .rst_i,
    .take_i      (charge_o),
    .end_i, .release_i,
    .cost_i      (cost),
    .affordable_o(affordable),
    .room_o      (room),
    .levels_o
  );

  id_pool #(.Count(Tags)) u_tags (
    .clk_i, .rst_i,
    .take_valid_o  (tag_valid),
    .take_ready_i  (chosen_q),
    .take_id_o     (tag),
    .return_valid_i(release_i.valid),
    .return_id_i   (release_tag_i),
    .free_o        (),
    .ready_o       (tags_filled)
  );
endmodule
