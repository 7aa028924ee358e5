// Appends the protocols' messages to their connections' lists, two cycles each, and tells TCP how
// long they are. A list always ends in a blank item, which the next one overwrites, so the list's
// reader never needs to know where it ends.
module framer_appender
  import bridge_pkg::*;
  import byte_stream_pkg::*;
  import framer_pkg::*;
  import framing_pkg::*;
  import tls_pkg::*;
(
  input  logic                 clk_i,
  input  logic                 rst_i,

  input  logic [Protocols-1:0] message_valid_i,
  output logic [Protocols-1:0] message_ready_o,
  input  conn_t                message_conn_i[Protocols],
  input  message_t             message_i[Protocols],

  input  logic                 blank_valid_i,
  output logic                 blank_ready_o,
  input  item_id_t             blank_i,

  input  logic                 room_i,  // For two more pushes.
  output logic                 item_valid_o,
  output item_id_t             item_id_o,
  output item_t                item_o,
  output logic                 push_valid_o,  // A cycle before its item, since a pull takes longer.
  output push_t                push_o,

  /* verilator lint_off UNUSEDSIGNAL */
  input  rekey_t               rekey_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output key_use_t             used_o,

  output logic                 idle_o
);
  logic     cleared, picks, picked_q, source, source_q, sealed;
  dwords_t  size;
  conn_t    conn_q;
  item_id_t tail;

  assign source = message_valid_i[!source_q] ? !source_q : source_q;
  assign picks  = message_valid_i != '0 && !picked_q && blank_valid_i && room_i && cleared;

  state_ram #(.data_t(item_id_t), .Depth(Connections)) u_tails (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(picked_q), .write_addr_i(conn_q), .write_data_i(link_for(conn_q, blank_i)),
    .read_i(picks), .read_addr_i(message_conn_i[source]), .read_data_o(tail)
  );

  if (build_pkg::HasTls) begin : g_tls
    state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_sealed (
      .clk_i, .rst_i, .ready_o(),
      .write_i(rekey_i.valid), .write_addr_i(rekey_i.conn), .write_data_i(rekey_i.keyed),
      .read_i(picks), .read_addr_i(message_conn_i[source]), .read_data_o(sealed)
    );
  end else begin : g_no_tls
    assign sealed = 1'b0;
  end

  // From here on a message's size is that of its record.
  assign size = message_i[source_q].size + (sealed ? dwords_t'(OverheadBytes / 4) : '0);

  assign message_ready_o = Protocols'(picked_q) << source_q;
  assign blank_ready_o   = picked_q;
  assign push_valid_o    = picked_q;
  assign push_o          = '{conn: conn_q, bytes: in_bytes(size)};
  assign idle_o          = cleared && !picked_q && !item_valid_o;

  always_ff @(posedge clk_i) begin
    picked_q     <= picks;
    item_valid_o <= picked_q;
    used_o.valid <= picked_q && sealed;
    if (picks) begin
      source_q <= source;
      conn_q <= message_conn_i[source];
    end
    if (picked_q) begin
      item_id_o <= link_for(conn_q, tail);
      item_o    <= '{next: blank_i, message: message_i[source_q]};
      item_o.message.size <= size;
      used_o.conn  <= conn_q;
      used_o.bytes <= in_bytes(message_i[source_q].size) | 15'(TrailerBytes);
    end
    if (rst_i) {picked_q, item_valid_o, used_o.valid, source_q} <= '0;
  end

`ifndef SYNTHESIS
  picked_message_is_there: assert property (@(posedge clk_i) disable iff (rst_i)
    picked_q |-> message_valid_i[source_q] && blank_valid_i);
`endif
endmodule
