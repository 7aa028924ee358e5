// Builds RoCEv2 frames, one chunk per cycle: headers, payload, and zeros where the ICRC will go.
module net_roce_builder
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_i,

  input  logic                header_valid_i,
  output logic                header_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  literal_t            header_i,
  /* verilator lint_on UNUSEDSIGNAL */

  input  logic                payload_valid_i,
  output logic                payload_ready_o,
  input  chunk_t              payload_i,
  input  logic                steady_i,  // With the first row of a steady packet.

  input  logic [EthPorts-1:0] room_i,  // For a packet of any size.
  output logic [EthPorts-1:0] beat_valid_o,
  output mac_beat_t           beat_o,

  // From the next cycle, the frame being built stays ahead of the MAC, its seal included.
  output logic [EthPorts-1:0] ahead_o,

  // Follows each frame's last beat.
  output logic [EthPorts-1:0] seal_valid_o,
  output packet_seal_t        seal_o,

  output logic                idle_o
);
  typedef enum logic [1:0] {
    HEADER,
    PAYLOAD,
    TRAILER
  } state_e;

  typedef struct packed {
    port_t        port;
    layout_t      layout;
    frame_bytes_t icrc_offset;
  } meta_t;

  state_e state_q;
  logic   chunk_valid, packer_ready, beat_valid, beat_first, packer_idle, sealed, seal_idle;
  logic   begun_q;  // A whole beat of headers has gone.
  chunk_t chunk;
  meta_t  meta, meta_q, beat_meta;
  /* verilator lint_off UNUSEDSIGNAL */
  meta_t  sealed_meta;
  /* verilator lint_on UNUSEDSIGNAL */

  // The packer pauses only between frames.
  assign header_ready_o  = state_q == HEADER && (begun_q || room_i[header_i.port]) && packer_ready;
  assign payload_ready_o = state_q == PAYLOAD;
  assign chunk_valid     = (header_valid_i && header_ready_o) ||
      (payload_valid_i && payload_ready_o) || state_q == TRAILER;

  always_comb begin
    chunk      = state_q == HEADER ? header_i.chunk : payload_i;
    chunk.last = state_q == TRAILER;
    meta       = meta_q;  // Only the last beat needs icrc_offset.
    if (state_q == HEADER) {meta.port, meta.layout} = {header_i.port, header_i.layout};
    if (state_q == TRAILER) begin
      chunk.lane                = '0;
      chunk.count               = lane_count_t'(IcrcBytes);
      chunk.data[IcrcBytes-1:0] = '0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (chunk_valid) begin
      unique case (state_q)
        HEADER: begin
          state_q <= is_whole(header_i.chunk) ? HEADER : PAYLOAD;
          begun_q <= is_whole(header_i.chunk);
          meta_q <= '{
            port: header_i.port, layout: header_i.layout,
            icrc_offset: header_i.payload_bytes +
                frame_bytes_t'({begun_q, lane_t'(header_i.chunk.count)})
          };
        end
        PAYLOAD: if (payload_i.last) state_q <= TRAILER;
        default: state_q <= HEADER;
      endcase
    end
    if (rst_i) {state_q, begun_q} <= {HEADER, 1'b0};
  end

  byte_packer #(.meta_t(meta_t)) u_packer (
    .clk_i, .rst_i,
    .in_valid_i(chunk_valid), .in_ready_o(packer_ready), .in_chunk_i(chunk),
    .in_start_i('0), .in_meta_i(meta),
    .out_valid_o(beat_valid), .out_first_o(beat_first), .out_last_o(beat_o.last),
    .out_mask_o(beat_o.keep), .out_data_o(beat_o.data), .out_meta_o(beat_meta),
    .idle_o(packer_idle)
  );

  net_icrc u_icrc (
    .clk_i, .rst_i, .valid_i(beat_valid), .first_i(beat_first), .last_i(beat_o.last),
    .data_i(beat_o.data), .layout_i(beat_meta.layout), .icrc_o(seal_o.icrc)
  );

  delay_line #(.data_t(meta_t), .Cycles(ChecksumLatency)) u_meta (
    .clk_i, .rst_i,
    .in_valid_i(beat_valid && beat_o.last), .in_data_i(beat_meta),
    .out_valid_o(sealed), .out_data_o(sealed_meta),
    .idle_o(seal_idle)
  );

  logic  ahead;
  port_t ahead_port;

  // The seal lags the trailer by the packer's three cycles and the ICRC's. This lags as much.
  delay_line #(.data_t(port_t), .Cycles(3 + ChecksumLatency)) u_ahead (
    .clk_i, .rst_i,
    .in_valid_i(payload_valid_i && payload_ready_o && steady_i), .in_data_i(meta_q.port),
    .out_valid_o(ahead), .out_data_o(ahead_port),
    .idle_o()
  );

  assign ahead_o       = EthPorts'(ahead) << ahead_port;
  assign beat_valid_o  = EthPorts'(beat_valid) << beat_meta.port;
  assign seal_valid_o  = EthPorts'(sealed) << sealed_meta.port;
  assign seal_o.offset = sealed_meta.icrc_offset;
  assign idle_o        = state_q == HEADER && packer_idle && seal_idle;
endmodule
