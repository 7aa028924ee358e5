// Each connection's path, for the daemon and for both writers of headers, in that order. A path
// is on path_o in the cycle after its grant. Neither writer asks in two cycles running.
module net_paths
  import bridge_pkg::*;
  import net_pkg::*;
(
  input  logic  clk_i,

  input  logic  command_valid_i,
  input  logic  command_load_i,
  input  conn_t command_conn_i,
  input  path_t path_i,
  output logic  command_done_o,
  output logic  loaded_o,

  input  logic  roce_asks_i,
  input  conn_t roce_conn_i,
  output logic  roce_granted_o,
  input  logic  tcp_asks_i,
  input  conn_t tcp_conn_i,
  output logic  tcp_granted_o,

  output path_t path_o
);
  assign roce_granted_o = !command_valid_i;
  assign tcp_granted_o  = !command_valid_i && !roce_asks_i;

  ram #(.data_t(path_t), .Depth(Connections)) u_paths (
    .clk_i,
    .write_i     (command_valid_i && !command_load_i),
    .write_addr_i(command_conn_i),
    .write_data_i(path_i),
    .read_i      (command_valid_i ? command_load_i : roce_asks_i || tcp_asks_i),
    .read_addr_i (command_valid_i ? command_conn_i : roce_asks_i ? roce_conn_i : tcp_conn_i),
    .read_data_o (path_o)
  );

  always_ff @(posedge clk_i) begin
    command_done_o <= command_valid_i;
    loaded_o       <= command_valid_i && command_load_i;
  end
endmodule
