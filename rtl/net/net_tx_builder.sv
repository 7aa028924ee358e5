// Builds frames, one chunk per cycle: a segment's headers and payload, or a control frame. When
// both wait they alternate. A segment waits for room in its port; a control frame is dropped.
module net_tx_builder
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
  input  forecast_t           forecast_i,
  output logic                queued_valid_o,
  output tx_queued_t          queued_o,

  input  logic                control_valid_i,
  output logic                control_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  literal_t            control_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic                control_dropped_o,

  input  logic [EthPorts-1:0] room_i,  // For a frame of any size.
  output logic [EthPorts-1:0] beat_valid_o,
  output logic                beat_last_o,
  output lane_mask_t          beat_keep_o,
  output beat_t               beat_data_o,

  // Follows each frame's last beat, or comes early if a forecast covers just its payload.
  output logic [EthPorts-1:0] seal_valid_o,
  output seal_t               seal_o,

  output logic                idle_o
);
  typedef enum logic [1:0] {
    HEADER,
    PAYLOAD,
    CONTROL,
    DROP_CONTROL
  } state_e;

  typedef struct packed {
    port_t   port;
    layout_t layout;
    logic    summed;
    logic    is_control;
    logic    is_sealed;
  } meta_t;

  state_e       state_q;
  logic         control_turn_q, to_control;
  logic         begun_q;  // A whole beat of headers has gone.
  layout_t      layout_q, foretold_layout_q;
  frame_bytes_t left_q, unfilled;
  logic         piece_valid, fills, chunk_valid, packer_ready;
  chunk_t       piece, chunk;
  meta_t        meta, beat_meta;
  forecast_t    forecast_q;  // Of the chunk in the cutter.
  logic         foretold, foretold_q;

  assign to_control      = control_valid_i && !begun_q && (control_turn_q || !header_valid_i);
  assign header_ready_o =
      state_q == HEADER && !to_control && (begun_q || room_i[header_i.port]) && packer_ready;
  assign control_ready_o = state_q == DROP_CONTROL || (state_q == CONTROL && packer_ready);

  chunk_cutter #(.WantBits($bits(frame_bytes_t))) u_cutter (
    .clk_i, .rst_i,
    .in_valid_i(payload_valid_i), .in_ready_o(payload_ready_o), .in_data_i(payload_i),
    .want_i    (left_q),
    .valid_o   (piece_valid),
    .take_i    (state_q == PAYLOAD),  // The packer pauses only between frames.
    .piece_o   (piece),
    .fills_o   (fills),
    .unfilled_o(unfilled)
  );

  always_comb begin
    unique case (state_q)
      HEADER: begin
        chunk_valid = header_valid_i && header_ready_o;
        chunk       = header_i.chunk;
        meta        = '{port: header_i.port, layout: header_i.layout, summed: 1'b1, default: '0};
      end
      PAYLOAD: begin
        chunk_valid = piece_valid;
        chunk       = piece;
        chunk.last  = fills;
        meta = '{
          port: queued_o.port, layout: layout_q, summed: 1'b1, is_control: 1'b0,
          is_sealed: foretold || foretold_q
        };
      end
      default: begin
        chunk_valid = control_valid_i && state_q == CONTROL;
        chunk       = control_i.chunk;
        meta = '{
          port: control_i.port, layout: control_i.layout, summed: control_i.summed,
          is_control: 1'b1, is_sealed: 1'b0
        };
      end
    endcase
  end

  always_ff @(posedge clk_i) begin
    queued_valid_o    <= 1'b0;
    control_dropped_o <= 1'b0;
    foretold_q        <= state_q == PAYLOAD && (foretold || foretold_q);
    if (foretold) foretold_layout_q <= layout_q;
    if (payload_valid_i && payload_ready_o) forecast_q <= forecast_i;
    unique case (state_q)
      HEADER: begin
        if (to_control) begin
          state_q           <= room_i[control_i.port] ? CONTROL : DROP_CONTROL;
          control_dropped_o <= !room_i[control_i.port];
          control_turn_q    <= 1'b0;
        end else if (header_valid_i) begin
          control_turn_q <= 1'b1;
          layout_q       <= header_i.layout;
          left_q         <= header_i.payload_bytes;
          queued_o       <= '{port: header_i.port, payload_bytes: header_i.payload_bytes};
          if (header_ready_o) begin
            begun_q <= is_whole(header_i.chunk);
            if (!header_i.chunk.last && !is_whole(header_i.chunk)) state_q <= PAYLOAD;
          end
        end
      end
      PAYLOAD: begin
        if (piece_valid) begin
          left_q         <= unfilled;
          queued_valid_o <= fills;
          if (fills) state_q <= HEADER;
        end
      end
      default: if (control_valid_i && control_ready_o && control_i.chunk.last) state_q <= HEADER;
    endcase
    if (rst_i) begin
      state_q        <= HEADER;
      begun_q        <= 1'b0;
      control_turn_q <= 1'b0;
      queued_valid_o <= 1'b0;
    end
  end

  logic       beat_valid, beat_first, packer_idle, sealed, seal_idle, early, forecast_idle;
  /* verilator lint_off UNUSEDSIGNAL */
  meta_t      sealed_meta;
  /* verilator lint_on UNUSEDSIGNAL */
  port_t      early_port;
  checksums_t sums, early_sums;

  net_tx_forecast u_forecast (
    .clk_i, .rst_i,
    .header_valid_i(header_valid_i && header_ready_o), .header_first_i(!begun_q),
    .header_i(header_i.chunk.data), .layout_i(header_i.layout),
    .payload_bytes_i(queued_o.payload_bytes),
    .piece_valid_i(state_q == PAYLOAD && piece_valid), .forecast_i(forecast_q),
    .port_i(queued_o.port), .used_o(foretold),
    .seal_valid_o(early), .seal_port_o(early_port), .sums_o(early_sums),
    .idle_o(forecast_idle)
  );

  byte_packer #(.meta_t(meta_t)) u_packer (
    .clk_i, .rst_i,
    .in_valid_i(chunk_valid), .in_ready_o(packer_ready), .in_chunk_i(chunk),
    .in_start_i('0), .in_meta_i(meta),
    .out_valid_o(beat_valid), .out_first_o(beat_first), .out_last_o(beat_last_o),
    .out_mask_o(beat_keep_o), .out_data_o(beat_data_o), .out_meta_o(beat_meta),
    .idle_o(packer_idle)
  );

  net_checksums u_checksums (
    .clk_i, .rst_i, .valid_i(beat_valid), .first_i(beat_first), .data_i(beat_data_o),
    .layout_i(beat_meta.layout), .sums_o(sums)
  );

  delay_line #(.data_t(meta_t), .Cycles(ChecksumLatency)) u_meta (
    .clk_i, .rst_i,
    .in_valid_i(beat_valid && beat_last_o && !beat_meta.is_sealed), .in_data_i(beat_meta),
    .out_valid_o(sealed), .out_data_o(sealed_meta),
    .idle_o(seal_idle)
  );

  assign beat_valid_o = EthPorts'(beat_valid) << beat_meta.port;
  assign seal_valid_o = EthPorts'(sealed || early) << (early ? early_port : sealed_meta.port);
  assign seal_o = early ? '{1'b1, 1'b0, foretold_layout_q, ~early_sums}
      : '{sealed_meta.summed, sealed_meta.is_control, sealed_meta.layout, ~sums};
  assign idle_o       = state_q == HEADER && packer_idle && seal_idle && forecast_idle;

`ifndef SYNTHESIS
  one_seal_at_a_time: assert property (@(posedge clk_i) disable iff (rst_i) !(sealed && early));
`endif
endmodule
