// Cuts a burst of whole messages into bursts of one segment each, between messages. No message is
// longer than the MSS. If all is withheld, a bare ACK is left. Any other burst passes at once.
module tcp_aligner
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import tcp_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_i,

  input  logic               in_valid_i,
  output logic               in_ready_o,
  input  burst_t             in_data_i,

  input  logic               share_valid_i,
  output logic               share_ready_o,
  input  share_t             share_i,

  output logic               out_valid_o,
  input  logic               out_ready_i,
  output burst_t             out_data_o,

  output port_t              port_o,
  output logic signed [15:0] surplus_o  // Bytes that will be sent beyond what was charged.
);
  typedef enum logic [1:0] {
    START,
    WEIGH,
    ADD,
    OFFER
  } state_e;

  state_e                           state_q;
  seq_t                             seq_q;
  burst_bytes_t                     bytes_q;
  logic [$clog2(SharesInSegment):0] shares_q;
  logic                             ended_q, first_q, empty_q, starts;

  assign starts        = state_q == START && in_valid_i && in_data_i.whole && share_valid_i;
  assign share_ready_o = starts || state_q == ADD;
  assign out_valid_o   = in_data_i.whole ? state_q == OFFER : in_valid_i;
  assign in_ready_o    = out_ready_i && (!in_data_i.whole || (state_q == OFFER && ended_q));

  always_comb begin
    out_data_o = in_data_i;
    if (in_data_i.whole) begin
      out_data_o.seq   = seq_q;
      out_data_o.bytes = bytes_q;
      out_data_o.ect   = in_data_i.ect && !empty_q;
      out_data_o.cwr   = in_data_i.cwr && !empty_q && first_q;
    end
  end

  always_ff @(posedge clk_i) begin
    surplus_o <= '0;
    port_o    <= in_data_i.port;
    if (share_ready_o) begin
      state_q  <= share_i.last ? OFFER : WEIGH;
      ended_q  <= share_i.last;
      shares_q <= shares_q + 1'b1;
    end
    unique case (state_q)
      START: begin
        if (starts) begin
          seq_q     <= in_data_i.seq - seq_t'(share_i.before_pull);
          bytes_q   <= share_i.withheld ? '0 : share_i.bytes;
          shares_q  <= 1;
          first_q   <= 1'b1;
          empty_q   <= share_i.withheld;
          surplus_o <= 16'(share_i.before_pull) - 16'(WithheldCharge) -
              (share_i.withheld ? 16'(share_i.bytes) : '0);
        end
      end
      WEIGH: begin
        if (share_valid_i) begin
          automatic logic fits = 16'(bytes_q) + 16'(share_i.bytes) <= 16'(in_data_i.mss) &&
              int'(shares_q) < SharesInSegment;
          state_q <= fits || share_i.withheld ? ADD : OFFER;
        end
      end
      ADD: begin
        if (share_i.withheld) surplus_o <= -16'(share_i.bytes);
        else bytes_q <= bytes_q + share_i.bytes;
      end
      default: begin
        if (out_ready_i) begin
          state_q <= ended_q ? START : ADD;
          seq_q   <= seq_q + seq_t'(bytes_q);
          {bytes_q, shares_q, first_q} <= '0;
        end
      end
    endcase
    if (rst_i) {state_q, surplus_o} <= {START, 16'b0};
  end
endmodule
