// What each controller may do with each namespace. A command is looked up here twice: when it
// arrives, and at its last check. The answer is there two cycles later, for one cycle.
module target_map
  import bridge_pkg::*;
  import target_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,
  output logic     cleared_o,

  input  logic     arrival_i,  // Never during an operation of the daemon.
  input  map_key_t arrival_key_i,
  output logic     free_o,     // The last check may ask in this cycle.
  input  logic     recheck_i,
  input  map_key_t recheck_key_i,
  output access_e  access_o,

  input  control_t control_i,
  input  access_e  access_i
);
  localparam int Lanes = 64;  // Three UltraRAMs wide, and quick to clear.

  typedef logic [$bits(access_e)-1:0][Lanes-1:0] word_t;
  typedef logic [$clog2(Lanes)-1:0] lane_t;
  typedef logic [$bits(map_key_t)-$bits(lane_t)-1:0] row_t;

  logic  edits, editing_q;
  row_t  row, edited_row, clear_q;
  lane_t lane, lane_q, edited_lane;
  word_t word, edited;

  // An UltraRAM's output is too late for the whole choice of a lane.
  logic          reading_q;
  logic    [1:0] quarter_q;
  access_e [3:0] candidates_q;

  assign {edited_row, edited_lane} = {control_i.index, control_i.ns};

  assign edits       = control_i.valid && control_i.op == STORE_MAP;
  assign free_o      = !arrival_i && !control_i.valid && !editing_q;
  assign {row, lane} = arrival_i ? arrival_key_i
                       : control_i.valid ? {edited_row, edited_lane} : recheck_key_i;
  assign access_o    = candidates_q[quarter_q];

  always_comb begin
    automatic logic [Lanes-1:0] mask = Lanes'(1) << edited_lane;
    for (int i = 0; i < $bits(access_e); i++) edited[i] = access_i[i] ? word[i] | mask : word[i] & ~mask;
  end

  always_ff @(posedge clk_i) begin
    for (int i = 0; i < 4; i++) begin
      automatic lane_t at = {2'(i), lane_q[3:0]};
      if (reading_q) candidates_q[i] <= access_e'({word[2][at], word[1][at], word[0][at]});
    end
    quarter_q <= lane_q[5:4];
    lane_q    <= lane;
    reading_q <= arrival_i || recheck_i;
    editing_q <= edits;
    if (!cleared_o) {cleared_o, clear_q} <= {1'b0, clear_q} + 1'b1;
    if (rst_i) {cleared_o, clear_q, editing_q} <= '0;
  end

  ram #(.data_t(word_t), .Depth(2 ** $bits(row_t)), .Style("ultra")) u_access (
    .clk_i,
    .write_i     (editing_q || !cleared_o),
    .write_addr_i(cleared_o ? edited_row : clear_q),
    .write_data_i(cleared_o ? edited : word_t'(0)),
    .read_i      (arrival_i || edits || recheck_i),
    .read_addr_i (row),
    .read_data_o (word)
  );

`ifndef SYNTHESIS
  one_reader: assert property (@(posedge clk_i) disable iff (rst_i) recheck_i |-> free_o);
`endif
endmodule
