// Seals a segment from its headers and the forecast of its payload, before the payload has passed.
// The seal is timed so that the MAC can then take a beat in every cycle.
module net_tx_forecast
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,

  input  logic         header_valid_i,
  input  logic         header_first_i,
  input  beat_t        header_i,  // Zero after the headers.
  input  layout_t      layout_i,
  input  frame_bytes_t payload_bytes_i,  // From the next cycle on.

  input  logic         piece_valid_i,  // Of that payload; it enters the packer now.
  input  forecast_t    forecast_i,
  input  port_t        port_i,
  output logic         used_o,

  output logic         seal_valid_o,
  output port_t        seal_port_o,
  output checksums_t   sums_o,

  output logic         idle_o
);
  // A beat takes three cycles through the packer and up to three through its FIFO, a seal one.
  localparam int Stages = 5;

  checksums_t                 header_sums, header_sums_q;
  logic [ChecksumLatency:1]   summed_q;
  logic [Stages:1]            valid_q;
  logic [16:0]                folded_q, total_q;
  logic [1:0][7:0]            payload_q;

  net_checksums u_headers (
    .clk_i, .rst_i,
    .valid_i(header_valid_i), .first_i(header_first_i), .data_i(header_i),
    .layout_i, .sums_o(header_sums)
  );

  // Once the headers are summed, the frame before has its seal too, so seals stay in order.
  assign used_o = piece_valid_i && forecast_i.valid && summed_q[ChecksumLatency] &&
      forecast_i.bytes == $bits(forecast_i.bytes)'(payload_bytes_i);
  assign seal_valid_o = valid_q[Stages];
  assign idle_o       = valid_q == '0;

  always_ff @(posedge clk_i) begin
    summed_q <= header_valid_i ? 1 : {summed_q[ChecksumLatency-1:1], 1'b1};
    valid_q  <= rst_i ? '0 : {valid_q[Stages-1:1], used_o};
    if (used_o) begin
      seal_port_o   <= port_i;
      header_sums_q <= header_sums;
      folded_q      <= fold(32'(forecast_i.sum));
    end
    if (valid_q[1]) payload_q <= 16'(fold(32'(folded_q)));
    if (valid_q[2]) total_q <= 17'(header_sums_q.transport) + 17'({payload_q[0], payload_q[1]});
    if (valid_q[3]) sums_o <= '{ip: header_sums_q.ip, transport: 16'(fold(32'(total_q)))};
  end
endmodule
