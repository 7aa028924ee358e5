// Counts the pages that each tenant has in the store. It keeps what they have taken apart from what
// they have returned, since both may change in one cycle.
module tls_tenants
  import tls_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  output logic        idle_o,

  input  logic        looks_up_i,
  input  tenant_t     tenant_i,
  output free_pages_t owned_o,  // Two cycles later.
  input  logic        takes_i,  // For the tenant that was looked up last.
  input  page_count_t taken_i,

  input  logic        returns_i,  // Not in two cycles in a row.
  input  tenant_t     returner_i,
  input  page_count_t returned_i
);
  localparam int Tenants = 2 ** $bits(tenant_t);

  logic        cleared, valid, engine_idle;
  tenant_t     tenant_q, returner;
  page_count_t pages;
  free_pages_t taken, taken_q, returned, sum, new_sum;

  state_ram #(.data_t(free_pages_t), .Depth(Tenants)) u_taken (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(takes_i), .write_addr_i(tenant_q), .write_data_i(taken_q + free_pages_t'(taken_i)),
    .read_i(looks_up_i), .read_addr_i(tenant_i), .read_data_o(taken)
  );

  context_engine #(.ctx_t(free_pages_t), .op_t(page_count_t), .Depth(Tenants)) u_returns (
    .clk_i, .rst_i,
    .in_valid_i(returns_i), .in_ready_o(), .in_id_i(returner_i), .in_op_i(returned_i),
    .valid_o(valid), .id_o(returner), .op_o(pages), .ctx_o(sum), .ctx_i(new_sum), .done_i(1'b1),
    .idle_o(engine_idle)
  );

  state_ram #(.data_t(free_pages_t), .Depth(Tenants)) u_returned (
    .clk_i, .rst_i, .ready_o(),
    .write_i(valid), .write_addr_i(returner), .write_data_i(new_sum),
    .read_i(looks_up_i), .read_addr_i(tenant_i), .read_data_o(returned)
  );

  assign new_sum = sum + free_pages_t'(pages);
  assign idle_o  = cleared && engine_idle;

  always_ff @(posedge clk_i) begin
    if (looks_up_i) tenant_q <= tenant_i;
    taken_q <= taken;
    owned_o <= taken - returned;
  end
endmodule
