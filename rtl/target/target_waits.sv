// Knows which tags wait for their host: for write data, for the Write of a fused pair, or for the
// acknowledgement of a response.
// A sweep names the connection of each that was already waiting at the sweep before.
module target_waits
  import bridge_pkg::*;
(
  input  logic  clk_i,
  input  logic  rst_i,
  output logic  idle_o,

  input  logic  routed_i,  // Never in two cycles running.
  input  tag_t  routed_tag_i,
  input  conn_t routed_conn_i,
  input  logic  routed_to_host_i,

  input  logic  released_valid_i,
  output logic  released_ready_o,
  input  tag_t  released_i,

  input  logic  sweep_i,
  output logic  sweeping_o,
  output logic  overdue_valid_o,  // The sweep waits here.
  input  logic  overdue_ready_i,
  output conn_t overdue_o
);
  typedef logic [1:0] epoch_t;

  typedef struct packed {
    logic   waits;
    epoch_t since;
    conn_t  conn;
  } wait_t;

  logic   cleared, reads, read_q, found_q;
  epoch_t epoch_q, age;
  tag_t   tag_q;
  wait_t  stored, wait_q;

  assign released_ready_o = !routed_i;
  assign reads            = sweeping_o && !read_q && !found_q && !overdue_valid_o;
  assign age              = epoch_q - wait_q.since;
  assign overdue_o        = wait_q.conn;
  assign idle_o           = cleared && !read_q && !found_q && !reads;

  state_ram #(.data_t(wait_t), .Depth(Tags)) u_waits (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i     (routed_i || released_valid_i),
    .write_addr_i(routed_i ? routed_tag_i : released_i),
    .write_data_i('{waits: routed_i && routed_to_host_i, since: epoch_q, conn: routed_conn_i}),
    .read_i      (reads),
    .read_addr_i (tag_q),
    .read_data_o (stored)
  );

  always_ff @(posedge clk_i) begin
    read_q  <= reads;
    found_q <= read_q;
    if (read_q) wait_q <= stored;
    if (overdue_ready_i) overdue_valid_o <= 1'b0;
    if (found_q) begin
      overdue_valid_o <= wait_q.waits && age > 1;
      tag_q           <= tag_q + 1'b1;
      sweeping_o      <= tag_q != tag_t'(Tags - 1);
    end
    if (sweep_i) epoch_q <= epoch_q + 1'b1;
    if (sweep_i || rst_i) {tag_q, read_q, found_q, overdue_valid_o} <= '0;
    if (sweep_i || rst_i) sweeping_o <= !rst_i;
    if (rst_i) epoch_q <= '0;
  end
endmodule
