// Finds the namespace that an NSID means to a controller, in two cycles. Each namespace has one
// NSID, and each controller sees some namespaces, of which no two have the same.
module target_names
  import bridge_pkg::*;
  import target_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  output logic        cleared_o,

  input  logic        find_i,
  input  conn_t       controller_i,
  input  logic [31:0] nsid_i,  // Also that of a STORE_MAP or a STORE_NAMESPACE.
  output logic        found_o,
  output ns_t         index_o,

  input  control_t    control_i,
  input  logic        visible_i,
  output logic [31:0] visible_o  // Two cycles after a LOAD_MAP.
);
  localparam int Groups = Namespaces / 8;

  typedef logic [Namespaces-1:0] set_t;

  logic [31:0] nsids_q[Namespaces];
  logic        edits, loads, finding_q, editing_q;
  conn_t       clear_q;
  set_t        visible, named_q, edited;

  logic [Groups-1:0] found_q, low_q[3];

  assign found_o   = found_q != '0;
  assign edits     = control_i.valid && control_i.op == STORE_MAP;
  assign loads     = control_i.valid && control_i.op == LOAD_MAP;
  assign visible_o = visible[32*(control_i.ns/32)+:32];

  // The match is encoded in two steps, since the RAM's output is late: in groups of eight, and
  // then among them.
  always_comb begin
    index_o = ns_t'({low_q[2] != '0, low_q[1] != '0, low_q[0] != '0});
    for (int group = 0; group < Groups; group++) index_o |= found_q[group] ? ns_t'(8 * group) : '0;
  end

  // A namespace takes the place of another with its NSID in one step, so that no command finds
  // neither.
  always_comb begin
    edited               = visible_i ? visible & ~named_q : visible;
    edited[control_i.ns] = visible_i;
  end

  always_ff @(posedge clk_i) begin
    if (control_i.valid && control_i.op == STORE_NAMESPACE) begin
      nsids_q[ns_t'(control_i.index)] <= nsid_i;
    end
    if (find_i || edits) for (int i = 0; i < Namespaces; i++) named_q[i] <= nsids_q[i] == nsid_i;
    if (finding_q) begin
      for (int group = 0; group < Groups; group++) begin
        automatic logic [7:0] meant = visible[8*group+:8] & named_q[8*group+:8];
        found_q[group]  <= meant != '0;
        low_q[0][group] <= (meant & 8'hAA) != '0;
        low_q[1][group] <= (meant & 8'hCC) != '0;
        low_q[2][group] <= (meant & 8'hF0) != '0;
      end
    end
    finding_q <= find_i;
    editing_q <= edits;
    if (!cleared_o) {cleared_o, clear_q} <= {1'b0, clear_q} + 1'b1;
    if (rst_i) {cleared_o, clear_q, finding_q, editing_q} <= '0;
  end

  ram #(.data_t(set_t), .Depth(Connections), .Style(ShallowStyle)) u_visible (
    .clk_i,
    .write_i     (editing_q || !cleared_o),
    .write_addr_i(cleared_o ? control_i.index : clear_q),
    .write_data_i(cleared_o ? edited : '0),
    .read_i      (find_i || edits || loads),
    .read_addr_i (find_i ? controller_i : control_i.index),
    .read_data_o (visible)
  );

`ifndef SYNTHESIS
  one_namespace_an_nsid: assert property (@(posedge clk_i) disable iff (rst_i)
    finding_q |-> $onehot0(visible & named_q));
`endif
endmodule
