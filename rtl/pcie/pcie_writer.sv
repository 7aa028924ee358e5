// Turns one port's memory writes into rows. It takes a beat every cycle, but pauses for one when a
// beat lies across two rows, which needs an address that is not a multiple of the beat's size.
module pcie_writer
  import bridge_pkg::*;
  import dma_pkg::*;
  import tlp_pkg::*;
#(
  parameter root_port_t Port      = '0,
  parameter type        request_t = request_beat_t  // Of half a row, or of a whole one.
) (
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  logic          beat_valid_i,
  output logic          beat_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  request_t      beat_i,
  /* verilator lint_on UNUSEDSIGNAL */

  output logic          row_valid_o,
  input  logic          row_ready_i,
  output dma_write_t    row_o
);
  localparam int RowDwords = BeatBytes / 4;
  localparam int Dwords = $bits(beat_i.data) / 32;
  localparam int Depth = 32;
  localparam int RowsInPipeline = 6;

  typedef logic [$clog2(Dwords)-1:0] dword_t;
  typedef logic [Dwords-1:0][31:0] dwords_t;

  function automatic dwords_t turned(dwords_t data, dword_t by);
    for (int i = 0; i < $bits(by); i++) begin
      if (by[i]) data = data << (32 << i) | data >> 32 * Dwords - (32 << i);
    end
    return data;
  endfunction

  // Whether a strobed dword lies beyond the row. Looking at the shifted lanes would be deeper.
  function automatic logic spills(logic [Dwords-1:0][3:0] strobe, logic [3:0] from);
    logic [Dwords-1:0] used, beyond;
    for (int i = 0; i < Dwords; i++) used[i] = strobe[i] != '0;
    beyond = Dwords'(~({RowDwords{1'b1}} >> from));
    return (used & beyond) != '0;
  endfunction

  // Stage 1: the beat's dwords in the lanes that they have in a row, or in either half of one.
  logic         accept, inside_q, room_q, turned_q, spills_q, ends_row_q, last_q;
  logic [11:2]  at, next_q;  // No request crosses a 4 KiB boundary.
  logic [15:0]  requester_q;
  row_address_t address_q;
  lane_mask_t   this_row_q, next_row_q;
  dwords_t      turned_data_q;

  assign beat_ready_o = room_q && !spills_q;
  assign accept       = beat_valid_i && beat_ready_o;
  assign at           = inside_q ? next_q : beat_i.header.address[11:2];

  always_ff @(posedge clk_i) begin
    turned_q <= accept || spills_q;
    spills_q <= 1'b0;
    if (accept) begin
      automatic lane_mask_t [1:0] lanes = (2 * BeatBytes)'(beat_i.strobe) << 4 * at[5:2];
      inside_q      <= !beat_i.last;
      next_q        <= at + 10'(Dwords);
      spills_q      <= spills(beat_i.strobe, at[5:2]);
      ends_row_q    <= beat_i.last || at[5] || Dwords == RowDwords;
      last_q        <= beat_i.last;
      requester_q   <= beat_i.header.requester_id;
      address_q     <= {beat_i.header.address[63:12], at[11:6]};
      this_row_q    <= lanes[0];
      next_row_q    <= lanes[1];
      turned_data_q <= turned(beat_i.data, dword_t'(at));
    end else if (spills_q) begin
      ends_row_q      <= last_q;
      address_q[11:6] <= address_q[11:6] + 1'b1;
      this_row_q      <= next_row_q;
    end
    if (rst_i) begin
      inside_q <= 1'b0;
      turned_q <= 1'b0;
      spills_q <= 1'b0;
    end
  end

  // Stage 2: the row fills.
  logic                       complete_q, fresh_q;
  requester_t                 row_requester_q;
  row_address_t               row_address_q;
  lane_mask_t                 row_mask_q;
  logic [RowDwords-1:0][31:0] row_data_q;
  logic [$clog2(Depth):0]     level;

  always_ff @(posedge clk_i) begin
    complete_q <= turned_q && ends_row_q && (this_row_q != '0 || (!fresh_q && row_mask_q != '0));
    room_q     <= int'(level) < Depth - RowsInPipeline;
    if (turned_q) begin
      fresh_q         <= ends_row_q;
      row_requester_q <= '{port: Port, id: requester_q};
      row_address_q   <= address_q;
      row_mask_q      <= fresh_q ? this_row_q : this_row_q | row_mask_q;
      for (int i = 0; i < RowDwords; i++) begin
        if (this_row_q[4*i+:4] != '0) row_data_q[i] <= turned_data_q[i%Dwords];
      end
    end
    if (rst_i) begin
      complete_q <= 1'b0;
      fresh_q    <= 1'b1;
    end
  end

  stream_fifo #(.data_t(dma_write_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_rows (
    .clk_i, .rst_i,
    .in_valid_i (complete_q),
    .in_ready_o (),
    .in_data_i  ({row_requester_q, row_address_q, row_mask_q, row_data_q}),
    .out_valid_o(row_valid_o),
    .out_ready_i(row_ready_i),
    .out_data_o (row_o),
    .level_o    (level)
  );

  assign idle_o = !turned_q && !complete_q && level == '0;
endmodule
