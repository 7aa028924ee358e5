// Sweeps a copy of every connection's deadlines, one a cycle, and names those that have passed.
// It rests once it has seen them all at the current time, or has found none armed.
module deadline_sweep
  import bridge_pkg::*;
#(
  parameter  int  Deadlines = 2,
  localparam type timers_t  = deadline_t [Deadlines-1:0]
) (
  input  logic     clk_i,
  input  logic     rst_i,
  input  time_us_t now_i,

  input  logic     write_i,
  input  conn_t    write_conn_i,
  input  timers_t  write_timers_i,

  output logic     due_valid_o,
  input  logic     due_ready_i,
  output conn_t    due_conn_o,

  output logic     idle_o
);
  localparam int Depth = 8;

  typedef logic [$clog2(Connections):0] count_t;

  function automatic logic has_armed(timers_t timers);
    logic any = 1'b0;
    for (int i = 0; i < Deadlines; i++) any |= timers[i].armed;
    return any;
  endfunction

  function automatic logic has_due(timers_t timers, time_us_t now);
    logic any = 1'b0;
    for (int i = 0; i < Deadlines; i++) any |= has_passed(timers[i], now);
    return any;
  endfunction

  time_us_t               then_q;
  count_t                 left_q, unarmed_q;  // To visit, and visited in a row with nothing armed.
  conn_t                  next_q, conn_q[3:1];
  logic [2:1]             visiting_q;
  timers_t                stored, timers_q;
  logic                   cleared, room_q, visit, due_q, any_armed;
  logic [$clog2(Depth):0] level;

  assign any_armed = unarmed_q != count_t'(Connections);
  assign visit     = left_q != '0 && room_q && any_armed;
  assign idle_o    = cleared && (left_q == '0 || !any_armed) && visiting_q == '0 && !due_q &&
      level == '0;

  state_ram #(.data_t(timers_t), .Depth(Connections)) u_deadlines (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i, .write_addr_i(write_conn_i), .write_data_i(write_timers_i),
    .read_i(visit), .read_addr_i(next_q), .read_data_o(stored)
  );

  always_ff @(posedge clk_i) begin
    then_q     <= now_i;
    room_q     <= cleared && int'(level) < Depth - 5;
    visiting_q <= {visiting_q[1], visit};
    due_q      <= 1'b0;
    if (visit) begin
      next_q    <= next_q + 1'b1;
      left_q    <= left_q - 1'b1;
      conn_q[1] <= next_q;
    end
    if (now_i != then_q) left_q <= count_t'(Connections);
    if (visiting_q[1]) begin
      conn_q[2] <= conn_q[1];
      timers_q  <= stored;
    end
    if (visiting_q[2]) begin
      conn_q[3] <= conn_q[2];
      due_q     <= has_due(timers_q, now_i);
      unarmed_q <= has_armed(timers_q) ? '0 : unarmed_q + count_t'(any_armed);
    end
    if (write_i && has_armed(write_timers_i)) begin
      // Visits under way predate this write, so they must not count towards a clean sweep.
      unarmed_q <= -count_t'($bits(visiting_q));
    end
    if (rst_i) begin
      next_q     <= '0;
      left_q     <= '0;
      unarmed_q  <= count_t'(Connections);
      visiting_q <= '0;
      due_q      <= 1'b0;
    end
  end

  stream_fifo #(.data_t(conn_t), .Depth(Depth), .NeverFull(1)) u_due (
    .clk_i, .rst_i,
    .in_valid_i(due_q), .in_ready_o(), .in_data_i(conn_q[3]),
    .out_valid_o(due_valid_o), .out_ready_i(due_ready_i), .out_data_o(due_conn_o),
    .level_o(level)
  );
endmodule
