// Counts each namespace's commands and each SSD's slots, one change per cycle.
module target_usage
  import bridge_pkg::*;
  import target_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  output logic        idle_o,

  input  logic        valid_i,
  input  logic        up_i,
  input  logic        down_i,
  input  usage_t      usage_i,
  output logic [15:0] ns_in_flight_o,  // Two cycles after a valid_i that is neither up nor down.

  input  backend_t    backend_i,
  output slot_count_t backend_slots_o,  // One cycle after backend_i.
  output slot_count_t all_slots_o
);
  logic        cleared, change_q, down_q, report_q;
  ns_t         ns_q;
  logic [15:0] commands;
  slot_count_t slots_q[Ssds], step;

  assign step   = down_i ? '1 : slot_count_t'(1);
  assign idle_o = cleared && !change_q;

  always_ff @(posedge clk_i) begin
    change_q <= valid_i && usage_i.mapped && (up_i || down_i);
    report_q <= valid_i && !up_i && !down_i;
    if (valid_i) begin
      ns_q   <= usage_i.ns;
      down_q <= down_i;
    end
    backend_slots_o <= backend_i.is_local ? '0 : slots_q[backend_i.ssd];
    if (report_q) ns_in_flight_o <= commands;
    if (valid_i && usage_i.slot && !usage_i.backend.is_local) begin
      slots_q[usage_i.backend.ssd] <= slots_q[usage_i.backend.ssd] + step;
    end
    if (valid_i && usage_i.slot) all_slots_o <= all_slots_o + step;
    if (rst_i) begin
      change_q    <= 1'b0;
      slots_q     <= '{default: '0};
      all_slots_o <= '0;
    end
  end

  state_ram #(.data_t(logic [15:0]), .Depth(Namespaces)) u_commands (
    .clk_i, .rst_i,
    .ready_o     (cleared),
    .write_i     (change_q),
    .write_addr_i(ns_q),
    .write_data_i(commands + (down_q ? '1 : 16'd1)),
    .read_i      (valid_i),
    .read_addr_i (usage_i.ns),
    .read_data_o (commands)
  );
endmodule
