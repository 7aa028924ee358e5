// Acts on labelled rows, one per cycle and without stalls: data goes to its pages, a whole command
// to the target, and a finished H2CData PDU to the table of transfers. After a fatal error it drops
// the connection's rows, but still returns the slots that the parser took for them. It keeps the
// header at fault until the connection is opened again.
module nvme_tcp_receiver
  import bridge_pkg::*;
  import buffer_pkg::*;
  import fabric_pkg::*;
  import nvme_pkg::*;
  import nvme_tcp_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,

  input  logic          valid_i,
  input  logic          first_i,
  input  logic          last_i,
  input  label_t        label_i,
  input  lane_mask_t    mask_i,
  input  beat_t         data_i,

  output logic          write_valid_o,
  output buffer_write_t write_o,
  output logic          cmd_valid_o,
  output fabric_cmd_t   cmd_o,
  output logic          transfer_valid_o,
  output transfer_op_t  transfer_o,
  output logic          fault_valid_o,
  output fault_t        fault_o,

  input  logic          quote_wanted_i,  // Until quote_valid_o.
  input  conn_t         quote_conn_i,
  output logic          quote_valid_o,
  output quote_t        quote_o,

  output logic          digest_error_o,
  output logic          idle_o
);
  // Two cycles for the digest.
  logic [2:1] valid_q;
  /* verilator lint_off UNUSEDSIGNAL */
  label_t     label_q[2:1], label;
  /* verilator lint_on UNUSEDSIGNAL */
  lane_mask_t mask_q[2:1];
  beat_t      data_q[2:1];
  logic       starts, wrong;

  assign starts = first_i && label_i.starts_field;

  parser_digest u_digest (
    .clk_i, .rst_i, .valid_i(valid_i && label_i.digested), .conn_i(label_i.conn),
    .restarts_i(starts && label_i.field inside {FIELD_COMMON, FIELD_DATA}),
    .inverts_i(starts && label_i.field inside {FIELD_COMMON, FIELD_HDGST, FIELD_DATA, FIELD_DDGST}),
    .mask_i, .data_i, .wrong_o(wrong)
  );

  always_ff @(posedge clk_i) begin
    valid_q <= rst_i ? '0 : {valid_q[1], valid_i};
    if (valid_i) begin
      label_q[1]            <= label_i;
      label_q[1].ends_field <= label_i.ends_field && last_i;
      if (!first_i) label_q[1].row <= label_q[1].row + 1'b1;
      mask_q[1] <= mask_i;
      data_q[1] <= data_i;
    end
    if (valid_q[1]) begin
      label_q[2] <= label_q[1];
      mask_q[2]  <= mask_q[1];
      data_q[2]  <= data_q[1];
    end
  end

  logic live, cleared, opens, bad_header, bad_data, fails, closes, ends_pdu, is_command, accepts;

  assign label      = label_q[2];
  assign opens      = label.field == FIELD_OPEN;
  assign bad_header = label.field == FIELD_HDGST && label.ends_field && wrong;
  assign bad_data   = label.field == FIELD_DDGST && label.ends_field && wrong;
  assign fails      = live && (bad_header || label.field == FIELD_FAULT);
  assign closes     = fails || label.field == FIELD_CLOSE;
  assign ends_pdu   = label.ends_field && label.ends_pdu;
  assign is_command = label.header.pdu_type == PduCapsuleCmd;
  assign accepts    = ends_pdu && live && !bad_header;

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_live (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(valid_q[2] && (opens || closes)), .write_addr_i(label.conn), .write_data_i(opens),
    .read_i(valid_q[1]), .read_addr_i(label_q[1].conn), .read_data_o(live)
  );

  // A command waits in its connection's row of this RAM until its last byte has come. Other
  // headers are put there too, in case they must be quoted.
  typedef struct packed {
    conn_t       conn;
    logic        has_slot;
    tag_t        tag;
    logic        discard;
    logic        corrupt;
    logic [13:0] inline_bytes;
  } pending_t;

  logic [3:1] pending_valid_q;
  pending_t   pending_q[3:1];
  sqe_t       stored, sqe_q;
  logic       keeps, quotes, quoting_q;

  assign keeps = valid_q[2] && live &&
      label.field inside {FIELD_SQE, FIELD_IDS, FIELD_EXTENT, FIELD_QUOTE};
  assign quotes = quote_wanted_i && !pending_valid_q[1] && !quoting_q && !quote_valid_o;

  ram #(.data_t(sqe_t), .Depth(Connections), .Lanes(BeatBytes), .Style(ShallowStyle)) u_sqes (
    .clk_i,
    .write_i(keeps ? mask_q[2] : '0), .write_addr_i(label.conn), .write_data_i(data_q[2]),
    .read_i(pending_valid_q[1] || quotes),
    .read_addr_i(pending_valid_q[1] ? pending_q[1].conn : quote_conn_i), .read_data_o(stored)
  );

  // A header digest starts a row after a command, and follows the 16 bytes of an H2CData header.
  localparam int Digest = framing_pkg::DigestBytes, Later = ShortHeaderBytes - CommonBytes;

  ram #(.data_t(logic [31:0]), .Depth(Connections), .Lanes(Digest)) u_header_digests (
    .clk_i,
    .write_i(valid_q[2] && live && label.field == FIELD_HDGST
             ? mask_q[2][0+:Digest] | mask_q[2][Later+:Digest] : '0),
    .write_addr_i(label.conn), .write_data_i(data_q[2][0+:Digest] | data_q[2][Later+:Digest]),
    .read_i(quotes), .read_addr_i(quote_conn_i), .read_data_o(quote_o.hdgst)
  );

  assign quote_o.specific = sqe_q;

  always_ff @(posedge clk_i) begin
    write_valid_o    <= valid_q[2] && live && label.field == FIELD_DATA;
    transfer_valid_o <= valid_q[2] && (opens || closes || (accepts && !is_command));
    fault_valid_o    <= valid_q[2] && fails;
    digest_error_o   <= valid_q[2] && live && bad_data;
    pending_valid_q <= {
      pending_valid_q[2:1],
      valid_q[2] && ((accepts && is_command) ||
                     (label.has_slot && (ends_pdu || label.field == FIELD_CLOSE)))
    };
    if (valid_q[2]) begin
      write_o <= '{addr: '{tag: label.tag, row: label.row}, mask: mask_q[2], data: data_q[2]};
      transfer_o <= '{
        kind: opens ? TRANSFER_OPEN : closes ? TRANSFER_CLOSE : TRANSFER_FINISH,
        conn: label.conn, ttag: ttag_t'(label.tag), corrupt: bad_data, ends_fetch: label.ends_fetch,
        default: '0
      };
      fault_o <= '{
        conn: label.conn, header: label.header,
        fes: label.field == FIELD_FAULT ? label.verdict.fes : FES_HEADER_DIGEST,
        fei: label.field == FIELD_FAULT ? label.verdict.fei : FEI_PDU_TYPE
      };
      pending_q[1] <= '{
        conn: label.conn, has_slot: label.has_slot, tag: label.tag, discard: !accepts,
        corrupt: bad_data, inline_bytes: label.inline_bytes
      };
    end
    if (pending_valid_q[1]) pending_q[2] <= pending_q[1];
    if (pending_valid_q[2]) pending_q[3] <= pending_q[2];
    if (pending_valid_q[2] || quoting_q) sqe_q <= stored;
    {quote_valid_o, quoting_q} <= rst_i ? '0 : {quoting_q, quotes};
    if (rst_i) {write_valid_o, transfer_valid_o, fault_valid_o, pending_valid_q} <= '0;
  end

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic status_t check_sgl(sqe_t sqe, pending_t pending);
    sgl_data_block_t sgl = sqe.dptr;
    if (pending.corrupt) return StatusTransientTransportError;
    // In a Fabrics command, PSDT 0 does not mean PRPs: any data has an SGL all the same.
    if (sqe.psdt == '0 && sqe.opc != OpcFabrics) return StatusInvalidField;
    if (pending.has_slot) begin
      if (sgl.identifier != SglDataBlockOffset) return StatusSglDescriptorTypeInvalid;
      if (sgl.address != '0) return StatusSglOffsetInvalid;
      if (sgl.length != 32'(pending.inline_bytes)) return StatusDataSglLengthInvalid;
    end else if (sgl.length != '0) begin
      if (sgl.identifier == SglDataBlockOffset) return StatusDataSglLengthInvalid;
      if (sgl.identifier != SglTransportDataBlock) return StatusSglDescriptorTypeInvalid;
      if (sgl.length[31:24] != '0) return StatusInvalidField;
    end
    return StatusSuccess;
  endfunction

  function automatic sgl_keyed_t as_keyed(sgl_data_block_t sgl);
    return '{identifier: SglKeyedDataBlock, key: '0, length: 24'(sgl.length), address: '0};
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  assign cmd_valid_o = pending_valid_q[3];
  assign idle_o      = cleared && valid_q == '0 && pending_valid_q == '0 && !transfer_valid_o;

  always_comb begin
    cmd_o = '{
      conn: pending_q[3].conn, has_slot: pending_q[3].has_slot, tag: pending_q[3].tag,
      discard: pending_q[3].discard, status: check_sgl(sqe_q, pending_q[3]), sqe: sqe_q
    };
    cmd_o.sqe.dptr = as_keyed(sqe_q.dptr);
  end
endmodule
