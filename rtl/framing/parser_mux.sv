// Shares what TCP receives among the protocols. A connection's deliveries go to the protocol that
// opened it last. A delivery takes three cycles, and its chunks one each.
module parser_mux
  import bridge_pkg::*;
  import byte_stream_pkg::*;
#(
  parameter int Parsers = framing_pkg::Protocols
) (
  input  logic                 clk_i,
  input  logic                 rst_i,
  output logic                 idle_o,

  input  logic                 delivery_valid_i,
  output logic                 delivery_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */
  input  delivery_t            delivery_i,  // The protocols see this too.
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic                 chunk_valid_i,
  output logic                 chunk_ready_o,
  input  chunk_t               chunk_i,
  output logic                 receipt_valid_o,
  input  logic                 receipt_ready_i,
  output receipt_t             receipt_o,

  input  logic [Parsers-1:0]   opened_valid_i,  // One at a time, as the daemon is their cause.
  input  conn_t                opened_i[Parsers],
  output logic [Parsers-1:0]   deliveries_valid_o,
  input  logic [Parsers-1:0]   deliveries_ready_i,
  output logic [Parsers-1:0]   chunks_valid_o,
  input  logic [Parsers-1:0]   chunks_ready_i,
  output chunk_t               chunks_o,
  input  logic [Parsers-1:0]   receipts_valid_i,
  output logic [Parsers-1:0]   receipts_ready_o,
  input  receipt_t             receipts_i[Parsers]
);
  typedef logic [$clog2(Parsers)-1:0] protocol_t;

  typedef struct packed {
    protocol_t to;
    chunk_t    chunk;
  } routed_t;

  logic      cleared, looks_up, found_q, known_q, route_room, route_valid;
  logic      stage_ready, staged_valid;
  protocol_t opener, owner, route;
  routed_t   staged;

  always_comb begin
    opener = '0;
    for (int i = 1; i < Parsers; i++) if (opened_valid_i[i]) opener = protocol_t'(i);
  end

  assign looks_up = delivery_valid_i && !known_q && route_room;

  state_ram #(.data_t(protocol_t), .Depth(Connections), .Style("distributed")) u_owners (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(opened_valid_i != '0), .write_addr_i(opened_i[opener]), .write_data_i(opener),
    .read_i(looks_up), .read_addr_i(delivery_i.conn), .read_data_o(owner)
  );

  // The delivery leaves TCP's queue a cycle after it is taken, since a parser's ready comes late.
  logic taken_q;

  assign deliveries_valid_o = Parsers'(known_q && !taken_q) << owner;
  assign delivery_ready_o   = taken_q;

  always_ff @(posedge clk_i) begin
    found_q <= looks_up;
    known_q <= looks_up || (known_q && !taken_q);
    taken_q <= (deliveries_valid_o & deliveries_ready_i) != '0;
    if (rst_i) {found_q, known_q, taken_q} <= '0;
  end

  stream_fifo #(.data_t(protocol_t), .Depth(8)) u_routes (
    .clk_i, .rst_i,
    .in_valid_i(found_q && !delivery_i.empty), .in_ready_o(route_room), .in_data_i(owner),
    .out_valid_o(route_valid), .out_ready_i(chunk_valid_i && stage_ready && chunk_i.last),
    .out_data_o(route), .level_o()
  );

  stream_slots #(.data_t(routed_t)) u_chunks (
    .clk_i, .rst_i,
    .in_valid_i(chunk_valid_i && route_valid), .in_ready_o(stage_ready),
    .in_data_i('{to: route, chunk: chunk_i}),
    .out_valid_o(staged_valid), .out_ready_i(chunks_ready_i[staged.to]), .out_data_o(staged)
  );

  stream_arbiter #(.data_t(receipt_t), .Inputs(Parsers)) u_receipts (
    .clk_i, .rst_i,
    .in_valid_i(receipts_valid_i), .in_ready_o(receipts_ready_o), .in_data_i(receipts_i),
    .out_valid_o(receipt_valid_o), .out_ready_i(receipt_ready_i), .out_data_o(receipt_o)
  );

  assign chunk_ready_o  = route_valid && stage_ready;
  assign chunks_valid_o = Parsers'(staged_valid) << staged.to;
  assign chunks_o       = staged.chunk;
  assign idle_o         = cleared && !receipt_valid_o;

`ifndef SYNTHESIS
  one_protocol_opens: assert property (@(posedge clk_i) disable iff (rst_i)
    $onehot0(opened_valid_i));
  route_has_room: assert property (@(posedge clk_i) disable iff (rst_i)
    found_q && !delivery_i.empty |-> route_room);
`endif
endmodule
