// Rings the doorbells behind one root port, oldest first and at most once in Spacing cycles. A
// doorbell that changes again while it waits is rung once, with its latest value. So they coalesce
// under load, and a lone command waits for nothing.
module ssd_doorbells
  import bridge_pkg::*;
  import dma_pkg::*;
  import ssd_pkg::*;
#(
  parameter root_port_t Port    = '0,
  parameter int         Spacing = 32
) (
  input  logic            clk_i,
  input  logic            rst_i,
  output logic            idle_o,
  input  logic [Ssds-1:0] running_i,

  input  logic            ring_valid_i,
  input  ring_t           ring_i,

  output logic            doorbell_valid_o,
  input  logic            doorbell_ready_i,
  output doorbell_t       doorbell_o
);
  localparam int Doorbells = 2 ** $bits(doorbell_id_t);

  doorbell_t                  latest[Doorbells];
  logic [Doorbells-1:0]       queued_q;
  logic [$clog2(Spacing)-1:0] rest_q;
  logic [$clog2(Doorbells):0] level;
  logic                       changes, waiting, rested_q, take;
  doorbell_id_t               oldest;

  assign changes = ring_valid_i && ring_i.port == Port;
  // Never in the cycle of a change, which might be to this very doorbell.
  assign take    = waiting && rested_q && !doorbell_valid_o && !changes;
  assign idle_o  = level == '0 && rested_q && !doorbell_valid_o;

  stream_fifo #(.data_t(doorbell_id_t), .Depth(Doorbells), .NeverFull(1), .Bypass(1)) u_order (
    .clk_i, .rst_i,
    .in_valid_i(changes && !queued_q[ring_i.id]), .in_ready_o(), .in_data_i(ring_i.id),
    .out_valid_o(waiting), .out_ready_i(take), .out_data_o(oldest),
    .level_o(level)
  );

  always_ff @(posedge clk_i) begin
    if (changes) latest[ring_i.id] <= '{address: ring_i.address, value: 16'(ring_i.value)};
  end

  always_ff @(posedge clk_i) begin
    if (changes) queued_q[ring_i.id] <= 1'b1;
    if (doorbell_ready_i) doorbell_valid_o <= 1'b0;
    if (waiting && !doorbell_valid_o) doorbell_o <= latest[oldest];
    if (!rested_q) {rest_q, rested_q} <= {rest_q - 1'b1, rest_q == 1};
    if (take) begin
      queued_q[oldest] <= 1'b0;
      doorbell_valid_o <= running_i[oldest.ssd];
      rest_q           <= $bits(rest_q)'(Spacing - 1);
      rested_q         <= 1'b0;
    end
    if (rst_i) begin
      queued_q         <= '0;
      doorbell_valid_o <= 1'b0;
      rested_q         <= 1'b1;
    end
  end
endmodule
