// Turns a connection's credit in slots into a cap on TCP's window. Each write takes a whole slot,
// so the coming ones are taken to be as long as the latest. Before the first there is no telling,
// and a host's queues tend to start together, so each gets one segment. One a cycle, two cycles later.
module fabric_window
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import fabric_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  input  logic         cmd_valid_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  fabric_cmd_t  cmd_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic         credit_valid_i,
  input  slot_credit_t credit_i,

  output logic         cap_valid_o,
  output window_cap_t  cap_o
);
  // Of the latest command with a slot.
  typedef struct packed {
    logic       connects;  // It was a Fabrics command.
    logic [1:0] shift;     // Its data was at least CapUnitBytes << this long.
  } latest_t;

  logic                 cleared, credit_valid_q;
  /* verilator lint_off UNUSEDSIGNAL */
  nvme_pkg::sgl_keyed_t sgl;
  /* verilator lint_on UNUSEDSIGNAL */
  latest_t              latest, stored;
  slot_credit_t         credit_q;
  cap_units_t           units;

  assign sgl = cmd_i.sqe.dptr;

  always_comb begin
    latest = '{connects: cmd_i.sqe.opc == nvme_pkg::OpcFabrics, shift: '0};
    for (int i = 1; i < 4; i++) if (int'(sgl.length) / (CapUnitBytes << i) != 0) latest.shift = 2'(i);
  end

  state_ram #(.data_t(latest_t), .Depth(Connections), .Style("distributed")) u_lengths (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(cmd_valid_i && cmd_i.has_slot), .write_addr_i(cmd_i.conn), .write_data_i(latest),
    .read_i(credit_valid_i), .read_addr_i(credit_i.conn), .read_data_o(stored)
  );

  assign units  = cap_units_t'(credit_q.slots) << stored.shift;
  assign idle_o = cleared && !credit_valid_q && !cap_valid_o;

  always_ff @(posedge clk_i) begin
    {cap_valid_o, credit_valid_q} <= rst_i ? '0 : {credit_valid_q, credit_valid_i};
    if (credit_valid_i) credit_q <= credit_i;
    if (credit_valid_q) begin
      cap_o <= '{
        conn: credit_q.conn, capped: credit_q.limited,
        units: stored.connects || (credit_q.holds_none && units < SegmentUnits) ? SegmentUnits
            : units
      };
    end
  end
endmodule
