// Says whether the store takes a record, and whether its host should pause. Pausing keeps hosts to
// the cipher's pace, so that TCP's queue, which all connections share, does not back up.
module tls_admission
  import bridge_pkg::*;
  import entry_pkg::*;
  import tls_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  input  entry_ask_t   ask_i,
  input  page_count_t  wanted_i,  // From the second cycle of the ask.
  output entry_reply_t reply_o,

  input  logic         reserves_i,  // The pages of the last ask.
  input  free_pages_t  free_i,
  input  logic         draining_i,  // Records are on their way out, whatever the hosts do.

  input  logic         hold_valid_i,
  input  conn_t        hold_conn_i,
  input  logic         hold_i,  // NVMe/TCP wants no more of that connection for now.
  input  tenant_t      tenant_i,  // Of the hold or the freed pages.
  input  logic         frees_i,
  input  page_count_t  freed_i
);
  localparam int Roomy = RecordPages * 5 / 8;  // The rest is for what hosts send before they pause.
  localparam int HeldFloor = RecordPages / 2;  // Held records may stay long.
  localparam int LargeFloor = RecordPages / 16;  // Left for records of one page, such as a Keep Alive.

  logic        cleared, tenants_idle, held, held_q, fits_q, roomy_q;
  logic [4:1]  age_q;
  tenant_t     tenant;
  free_pages_t owned;

  state_ram #(
    .data_t(logic [$bits(tenant_t):0]), .Depth(Connections), .Style("distributed"), .Early(1'b1)
  ) u_holds (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(hold_valid_i), .write_addr_i(hold_conn_i), .write_data_i({hold_i, tenant_i}),
    .read_i(ask_i.valid), .read_addr_i(ask_i.conn), .read_data_o({held, tenant})
  );

  tls_tenants u_tenants (
    .clk_i, .rst_i, .idle_o(tenants_idle), .looks_up_i(age_q[1]), .tenant_i(tenant), .owned_o(owned),
    .takes_i(reserves_i), .taken_i(wanted_i),
    .returns_i(frees_i), .returner_i(tenant_i), .returned_i(freed_i)
  );

  logic reopens, go_on;

  assign reopens = ask_i.kind == ASK_REOPEN;
  assign go_on   = roomy_q && !held_q;
  assign idle_o  = cleared && tenants_idle;
  assign reply_o = '{
    plenty:  1'b0,
    valid:   age_q[4] && (fits_q || held_q || reopens || !draining_i),
    granted: fits_q && (go_on || !reopens),
    pause:   !go_on
  };

  always_ff @(posedge clk_i) begin
    age_q <= ask_i.valid && !reply_o.valid && !rst_i ? {age_q[3:1], 1'b1} : '0;
    if (ask_i.valid) begin
      automatic int spare = int'(free_i) - int'(wanted_i);
      // A tenant may have twice what it leaves to the others.
      automatic logic large_fits = spare >= LargeFloor && int'(owned) / 2 < spare;
      held_q  <= held;
      fits_q  <= wanted_i == '0 || (held ? spare >= HeldFloor : wanted_i == 1 ? free_i != '0 : large_fits);
      roomy_q <= int'(free_i) >= Roomy || !draining_i;
    end
  end
endmodule
