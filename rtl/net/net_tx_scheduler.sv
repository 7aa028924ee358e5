// Gives connections turns to send, round robin within each port, while that port has room.
// Bytes count against a port from the turn that grants them until they leave for the MAC, so what
// is granted always fits, and a slow port never blocks the shared pipeline.
module net_tx_scheduler
  import bridge_pkg::*;
  import net_pkg::*;
#(
  parameter int LimitBytes = 32768  // The rest of the queue must hold the turns still under way.
) (
  input  logic                clk_i,
  input  logic                rst_i,

  // A connection asks for a turn at most once until it has had it.
  input  logic                ask_valid_i,
  input  conn_t               ask_conn_i,
  input  logic                granted_valid_i,
  input  logic [14:0]         granted_bytes_i,
  input  port_t               port_i,
  input  logic signed [15:0]  surplus_i,  // Corrects an earlier grant.
  input  port_t               surplus_port_i,

  input  logic                queued_valid_i,
  input  tx_queued_t          queued_i,
  input  port_level_t         level_i[EthPorts],
  input  logic                pipeline_room_i,
  output logic [EthPorts-1:0] room_o,
  output logic [EthPorts-1:0] vacant_o,  // A turn that is taken without asking wrongs no one.

  output logic [EthPorts-1:0] turn_valid_o,
  input  logic [EthPorts-1:0] turn_ready_i,
  output conn_t               turn_conn_o[EthPorts],

  output logic                idle_o
);
  logic [EthPorts-1:0] empty;

  for (genvar p = 0; p < EthPorts; p++) begin : g_port
    logic                         waiting;
    logic [16:0]                  pending_q, granted, queued, surplus;
    logic [$clog2(Connections):0] level;

    assign granted         = granted_valid_i && port_i == p ? 17'(granted_bytes_i) : '0;
    assign queued          = queued_valid_i && queued_i.port == p ? 17'(queued_i.payload_bytes) :
        '0;
    assign surplus         = surplus_port_i == p ? 17'(surplus_i) : '0;
    assign turn_valid_o[p] = waiting && room_o[p];
    assign empty[p]        = level == '0;

    always_ff @(posedge clk_i) begin
      pending_q   <= rst_i ? '0 : pending_q + granted + surplus - queued;
      vacant_o[p] <= room_o[p] && empty[p];
      room_o[p]   <= pipeline_room_i &&
          18'(pending_q) + 18'({level_i[p], lane_t'(0)}) < 18'(LimitBytes);
    end

    stream_fifo #(.data_t(conn_t), .Depth(Connections), .NeverFull(1), .Bypass(1)) u_turns (
      .clk_i, .rst_i,
      .in_valid_i(ask_valid_i && port_i == p), .in_ready_o(), .in_data_i(ask_conn_i),
      .out_valid_o(waiting), .out_ready_i(turn_ready_i[p] && room_o[p]),
      .out_data_o(turn_conn_o[p]),
      .level_o(level)
    );
  end

  assign idle_o = empty == '1;
endmodule
