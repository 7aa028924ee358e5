// Merges the bridge's frames with the NIC's, whole. While both wait they share the port evenly by
// beats, with no idle cycle. The bridge's frames have tag 0: the NIC heeds only the completions
// whose tag has its top bit set.
module corundum_tx_merge
  import corundum_pkg::*;
  import net_pkg::*;
#(
  parameter int UserWidth = 17
) (
  input  logic                 clk_i,
  input  logic                 rst_i,

  input  logic                 nic_valid_i,
  output logic                 nic_ready_o,
  input  mac_beat_t            nic_i,
  input  logic [UserWidth-1:0] nic_user_i,

  // A frame has a gap only if the core's reset has taken its rest. It then ends as a bad one, so
  // that the NIC does not wait for it.
  input  logic                 bridge_valid_i,
  output logic                 bridge_ready_o,
  input  mac_beat_t            bridge_i,

  output logic                 mac_valid_o,
  input  logic                 mac_ready_i,
  output mac_beat_t            mac_o,
  output logic [UserWidth-1:0] mac_user_o
);
  typedef struct packed {
    logic [UserWidth-1:0] user;
    mac_beat_t            beat;
  } item_t;

  logic              bridges_turn_q, inside_q, cut_q;
  logic              cut, offer, other_waits, room, move, ahead, passes_turn;
  logic signed [9:0] lead_q;  // Beats that the bridge has sent more than the NIC, as both waited.
  item_t             item;

  assign cut            = bridges_turn_q && inside_q && (cut_q || !bridge_valid_i);
  assign offer          = bridges_turn_q ? bridge_valid_i || inside_q : nic_valid_i;
  assign other_waits    = bridges_turn_q ? nic_valid_i : bridge_valid_i;
  assign move           = offer && room;
  assign ahead          = bridges_turn_q == (lead_q >= 0);
  assign passes_turn    = !inside_q && !offer;
  assign nic_ready_o    = room && !bridges_turn_q;
  assign bridge_ready_o = room && bridges_turn_q && !cut_q;

  always_comb begin
    item = bridges_turn_q ? '{user: '0, beat: bridge_i} : '{user: nic_user_i, beat: nic_i};
    if (cut) {item.user[UserBad], item.beat.last, item.beat.keep} = '1;
  end

  always_ff @(posedge clk_i) begin
    cut_q <= cut && !room;
    if (move) inside_q <= !item.beat.last;
    if (other_waits) begin
      if (move) lead_q <= lead_q + (bridges_turn_q ? 10'sd1 : -10'sd1);
      if (passes_turn || (move && item.beat.last && ahead)) bridges_turn_q <= !bridges_turn_q;
    end
    // A side with nothing to send saves nothing up, which keeps the lead within one frame.
    if (passes_turn) lead_q <= '0;
    if (rst_i) {bridges_turn_q, inside_q, cut_q, lead_q} <= '0;
  end

  stream_stage #(.data_t(item_t)) u_out (
    .clk_i, .rst_i, .in_valid_i(offer), .in_ready_o(room), .in_data_i(item),
    .out_valid_o(mac_valid_o), .out_ready_i(mac_ready_i), .out_data_o({mac_user_o, mac_o})
  );
endmodule
