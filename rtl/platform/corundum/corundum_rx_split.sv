// Shares one port's received frames between the bridge and the NIC, and never stalls the port.
// The bridge gets those for its MAC address. Pause frames, LLDP, and ARP and neighbour discovery
// for a group go to both.
// A NIC that falls behind loses frames of its own: whole, or cut short and marked bad.
module corundum_rx_split
  import corundum_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
#(
  parameter int UserWidth = 97
) (
  input  logic                 clk_i,
  input  logic                 rst_i,
  input  station_t             station_i,

  input  logic                 mac_valid_i,
  input  mac_beat_t            mac_i,
  input  logic [UserWidth-1:0] mac_user_i,

  output logic                 bridge_valid_o,
  output mac_beat_t            bridge_o,
  output logic                 bridge_error_o,

  output logic                 nic_valid_o,
  input  logic                 nic_ready_i,
  output mac_beat_t            nic_o,
  output logic [UserWidth-1:0] nic_user_o
);
  // The NIC has a deep FIFO of its own, and stalls only when that is full.
  localparam int Depth = 32;

  typedef struct packed {
    logic [UserWidth-1:0] user;
    mac_beat_t            beat;
  } item_t;

  /* verilator lint_off UNUSEDSIGNAL */
  head_t head;
  /* verilator lint_on UNUSEDSIGNAL */
  logic  own, shared, inside_q, valid_q, first_q, for_bridge_q, for_nic_q;
  item_t item_q;

  assign head   = parse_head(mac_i.data, layout_of(mac_i.data));
  assign own    = station_i.enable && head.destination == station_i.mac;
  assign shared = station_i.enable && (is_neighbor_group(head.destination) ||
      head.destination inside {MacControlAddress, NearestBridgeAddress} ||
      (head.destination == '1 && head.ethertype == EthertypeArp));

  always_ff @(posedge clk_i) begin
    valid_q <= mac_valid_i;
    item_q  <= '{user: mac_user_i, beat: mac_i};
    first_q <= !inside_q;
    if (mac_valid_i) inside_q <= !mac_i.last;
    if (!inside_q) {for_bridge_q, for_nic_q} <= {own || shared, !own};
    if (rst_i) {valid_q, inside_q} <= '0;
  end

  assign bridge_valid_o = valid_q && for_bridge_q;
  assign bridge_o       = item_q.beat;
  assign bridge_error_o = item_q.user[UserBad];

  // The last place in the FIFO is kept for a beat that ends a frame.
  logic [$clog2(Depth):0] level;
  logic                   tight, open_q, push;
  item_t                  item;

  assign tight = int'(level) >= Depth - 1;
  assign push  = valid_q && (first_q ? for_nic_q && !tight : open_q);

  always_comb begin
    item = item_q;
    if (tight && !item_q.beat.last) {item.beat.last, item.user[UserBad]} = '1;
  end

  always_ff @(posedge clk_i) if (valid_q) open_q <= push && !item.beat.last;

  stream_fifo #(.data_t(item_t), .Depth(Depth), .NeverFull(1)) u_fifo (
    .clk_i, .rst_i, .in_valid_i(push), .in_ready_o(), .in_data_i(item),
    .out_valid_o(nic_valid_o), .out_ready_i(nic_ready_i), .out_data_o({nic_user_o, nic_o}),
    .level_o(level)
  );
endmodule
