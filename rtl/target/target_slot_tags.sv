// Counts the tags of in-capsule writes by port and by host. A slot's tag outlasts its page, until
// the host acknowledges the response, so one that is not being acknowledged would take them all.
module target_slot_tags
  import bridge_pkg::*;
  import target_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,
  output logic     idle_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  sharing_t sharing_i,
  /* verilator lint_on UNUSEDSIGNAL */

  input  port_t    port_i,
  input  host_t    host_i,
  input  logic     taken_i,
  input  logic     freed_i,
  input  logic     of_host_i,  // The tag counts for the host too.
  output logic     clogged_o   // The port or the host of the cycle before has too many.
);
  localparam int SharedTags = IoSlots * 3 / 2;
  localparam int LoneHostTags = Tags * 3 / 4;

  logic                changed_q, freed_q, of_host_q, counted_q, port_clogged_q, host_clogged;
  logic [1:0]          cleared;
  logic [EthPorts-1:0] ports_clogged_q;
  port_t               port_q;
  host_t               host_q, counted_host_q;
  count_t              ports_q[EthPorts], tags, tags_next, tags_q;

  assign tags_next = tags + (freed_q ? '1 : count_t'(1));
  assign clogged_o = port_clogged_q || host_clogged;
  assign idle_o    = cleared == '1 && !changed_q && !counted_q;

  always_ff @(posedge clk_i) begin
    changed_q      <= taken_i || freed_i;
    counted_q      <= changed_q && of_host_q;
    port_clogged_q <= ports_clogged_q[port_i];
    if (taken_i || freed_i) begin
      {freed_q, of_host_q, port_q, host_q} <= {freed_i, of_host_i, port_i, host_i};
    end
    if (changed_q) begin
      ports_q[port_q] <= ports_q[port_q] + (freed_q ? '1 : count_t'(1));
      counted_host_q  <= host_q;
      tags_q          <= tags_next;
    end
    for (int p = 0; p < EthPorts; p++) begin
      ports_clogged_q[p] <= sharing_i.two_ports && ports_q[p] >= count_t'(SharedTags);
    end
    if (rst_i) begin
      {changed_q, counted_q} <= '0;
      ports_q <= '{default: '0};
    end
  end

  state_ram #(.data_t(count_t), .Depth(Hosts), .Style("distributed")) u_tags (
    .clk_i, .rst_i, .ready_o(cleared[0]),
    .write_i(changed_q && of_host_q), .write_addr_i(host_q), .write_data_i(tags_next),
    .read_i(taken_i || freed_i), .read_addr_i(host_i), .read_data_o(tags)
  );

  state_ram #(.data_t(logic), .Depth(Hosts), .Style("distributed")) u_clogged (
    .clk_i, .rst_i, .ready_o(cleared[1]),
    .write_i(counted_q), .write_addr_i(counted_host_q),
    .write_data_i(tags_q >= count_t'(sharing_i.two_hosts ? SharedTags : LoneHostTags)),
    .read_i(1'b1), .read_addr_i(host_i), .read_data_o(host_clogged)
  );
endmodule
