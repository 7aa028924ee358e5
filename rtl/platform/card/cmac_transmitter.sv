// Gives a CMAC the core's frames, each only once it is whole, since the CMAC's clock is the faster
// and it allows no gap. Without a link it signals a remote fault, and frames are discarded.
module cmac_transmitter
  import bridge_pkg::*;
  import card_pkg::*;
  import crossing_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  logic          link_up_i,
  input  logic          fec_i,
  input  logic          valid_i,
  output logic          ready_o,
  input  beat_t         data_i,
  input  lane_mask_t    keep_i,
  input  logic          last_i,

  input  logic          mac_clk_i,
  input  logic          mac_rst_i,
  input  from_cmac_tx_t mac_i,
  output to_cmac_tx_t   mac_o
);
  // The least that keeps jumbo frames at line rate. More would delay pause frames, and our stop.
  localparam int Depth = 256;

  side_t              near, far;
  logic               skip_q, stored, taken, link_up, fec, enable_q;
  net_pkg::mac_beat_t beat;

  crossing_reset u_reset (
    .near_clk_i(clk_i), .near_rst_i(rst_i), .near_o(near),
    .far_clk_i(mac_clk_i), .far_rst_i(mac_rst_i), .far_o(far)
  );

  // A frame whose start fell into a reset must not leave as a shorter one.
  always_ff @(posedge clk_i) begin
    if (valid_i && ready_o) skip_q <= !last_i && (skip_q || near.hold);
    if (rst_i) skip_q <= 1'b0;
  end

  stream_outbound #(.data_t(net_pkg::mac_beat_t), .Depth(Depth)) u_frames (
    .clk_i, .side_i(near), .valid_i(valid_i && !skip_q), .ready_o,
    .data_i({last_i, keep_i, data_i}),
    .far_clk_i(mac_clk_i), .far_side_i(far), .far_valid_o(stored), .far_ready_i(taken),
    .far_data_o(beat)
  );

  sync_bit u_link (.clk_i(mac_clk_i), .level_i(link_up_i), .level_o(link_up));
  sync_bit u_fec (.clk_i(mac_clk_i), .level_i(fec_i), .level_o(fec));

  assign taken = mac_i.tx_axis_tready || !enable_q;

  always_ff @(posedge mac_clk_i) begin
    if (!stored || (taken && beat.last)) enable_q <= link_up;
    if (mac_rst_i || far.hold) enable_q <= 1'b0;
  end

  assign mac_o = '{
    tx_axis_tvalid:      stored && enable_q,
    tx_axis_tdata:       beat.data,
    tx_axis_tkeep:       beat.keep,
    tx_axis_tlast:       beat.last,
    ctl_tx_enable:       enable_q,
    ctl_tx_send_rfi:     !enable_q,
    ctl_tx_rsfec_enable: fec
  };
endmodule
