// Says when so much of a frame is in the transmit crossing that the CMAC cannot catch up with the
// rest, even if it takes a beat in every cycle. So nothing depends on how long its bursts are. The
// frame must come without gaps. Its IP header gives its length; any other counts as the longest.
module cmac_head_start
  import bridge_pkg::*;
(
  input  logic  clk_i,
  input  logic  inside_i,  // The beat on offer is not a frame's first.
  input  logic  step_i,
  input  beat_t data_i,
  output logic  is_ahead_o  // With the beat on offer.
);
  localparam int CorePs = 4000, MacPs = 3103;
  // The FIFO's pointer crosses once in a round trip. That takes up to seven cycles if each way uses
  // all its 4 ns, and a synchroniser may add one of the MAC's.
  localparam int LagPs = 7 * CorePs + MacPs;
  localparam int UnitBytes = 256, LongestUnits = MaxFrameBytes / UnitBytes;

  typedef logic [5:0] count_t;
  typedef count_t [2**$bits(count_t)-1:0] table_t;

  // How many beats must wait for the next, by the whole units in an IP header's length.
  function automatic table_t waits();
    table_t beats;
    for (int i = 0; i < $size(beats); i++) begin
      int later_beats = ((i < LongestUnits ? i : LongestUnits) + 1) * UnitBytes / BeatBytes;
      beats[i] = count_t'((later_beats * (CorePs - MacPs) + LagPs - 1) / CorePs);
    end
    return beats;
  endfunction

  localparam table_t Waits = waits();

  /* verilator lint_off UNUSEDSIGNAL */
  header_pkg::headers_t headers;
  /* verilator lint_on UNUSEDSIGNAL */
  count_t               units_q, waits_q, taken_q;

  assign headers    = header_pkg::parse_headers(data_i, header_pkg::layout_of(data_i));
  assign is_ahead_o = inside_i && taken_q == waits_q;

  always_ff @(posedge clk_i) begin
    if (inside_i) begin
      waits_q <= Waits[units_q];
      if (step_i && !is_ahead_o) taken_q <= taken_q + 1'b1;
    end else begin
      units_q <= headers.ip.valid ? headers.ip.length[$clog2(UnitBytes)+:$bits(count_t)] : '1;
      waits_q <= '1;
      taken_q <= count_t'(1);
    end
  end
endmodule
