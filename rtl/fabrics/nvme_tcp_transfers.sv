// The outstanding R2Ts, by tag. It lets H2CData into a tag's pages only from the connection that
// was asked, in order and within bounds, and answers each fetch exactly once: when its data is
// whole, or when a sweep finds that its connection is gone. Three cycles an operation.
module nvme_tcp_transfers
  import bridge_pkg::*;
  import fabric_pkg::*;
  import nvme_tcp_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  logic        op_valid_i,
  output logic        op_ready_o,
  input  transfer_op_t op_i,

  output logic        verdict_valid_o,  // Answers a claim.
  output verdict_t    verdict_o,
  output logic        ends_fetch_o,

  output logic        fetched_valid_o,
  input  logic        fetched_ready_i,
  output fetched_t    fetched_o,

  output logic        idle_o
);
  typedef struct packed {
    logic                     valid;
    conn_t                    conn;
    logic [15-$bits(tag_t):0] generation;
    logic [15:0]              cid;
    transfer_bytes_t          claimed;
    transfer_bytes_t          length;
    logic                     ended;  // The latest PDU had LAST_PDU.
    logic                     corrupt;
  } entry_t;

  typedef logic [$clog2(Tags):0] count_t;

  logic         valid, engine_idle, sweeps, live, live_q, cleared;
  transfer_op_t in_op, op;
  tag_t         tag, sweep_tag_q;
  entry_t       entry, entry_d;
  count_t       unswept_q, outstanding_q, answer_level;
  logic [2:0]   step_q;

  // The sweep uses only cycles that nothing else wants.
  assign sweeps = engine_idle && !op_valid_i && unswept_q != '0;

  always_comb begin
    in_op = op_i;
    if (!op_valid_i) begin
      in_op.kind     = TRANSFER_SWEEP;
      in_op.ttag.tag = sweep_tag_q;
    end
  end

  context_engine #(.ctx_t(entry_t), .op_t(transfer_op_t), .Depth(Tags)) u_entries (
    .clk_i, .rst_i,
    .in_valid_i(op_valid_i || sweeps), .in_ready_o(op_ready_o), .in_id_i(in_op.ttag.tag),
    .in_op_i(in_op),
    .valid_o(valid), .id_o(tag), .op_o(op), .ctx_o(entry), .ctx_i(entry_d), .done_i(step_q[2]),
    .idle_o(engine_idle)
  );

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_live (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i     (step_q[2] && op.kind inside {TRANSFER_OPEN, TRANSFER_CLOSE}),
    .write_addr_i(op.conn),
    .write_data_i(op.kind == TRANSFER_OPEN),
    .read_i      (valid),
    .read_addr_i (op.kind == TRANSFER_SWEEP ? entry.conn : op.conn),
    .read_data_o (live)
  );

  logic owned, begins, completes, breaks, answer_valid_q;
  fetched_t answer_q;

  assign owned     = entry.valid && entry.conn == op.conn;
  assign begins    = op.kind == TRANSFER_BEGIN && live_q;
  assign completes = op.kind == TRANSFER_FINISH && owned && op.ends_fetch;
  assign breaks =
      !live_q && (op.kind == TRANSFER_BEGIN || (op.kind == TRANSFER_SWEEP && entry.valid));

  always_comb begin
    entry_d = entry;
    if (step_q[1] && verdict_valid_o && !verdict_o.fatal) begin
      entry_d.claimed = entry.claimed + op.length;
      entry_d.ended   = op.last_pdu;
    end
    if (step_q[2]) begin
      if (op.kind == TRANSFER_FINISH && owned && op.corrupt) entry_d.corrupt = 1'b1;
      if (completes || breaks) entry_d.valid = 1'b0;
      if (begins) begin
        entry_d = '{
          valid: 1'b1, conn: op.conn, generation: op.ttag.generation, cid: op.cid,
          claimed: '0, length: op.length, ended: 1'b0, corrupt: 1'b0
        };
      end
    end
  end

  always_ff @(posedge clk_i) begin
    verdict_valid_o <= valid && step_q[0] && op.kind == TRANSFER_CLAIM;
    answer_valid_q  <= step_q[2] && (completes || breaks);
    if (valid) begin
      automatic logic [$bits(transfer_bytes_t):0] reach =
          {1'b0, transfer_bytes_t'(op.offset)} + {1'b0, op.length};
      automatic logic known = entry.conn == op.conn && entry.generation == op.ttag.generation;

      step_q       <= {step_q[1:0], step_q[2]};
      live_q       <= live;
      ends_fetch_o <= reach == {1'b0, entry.length};
      answer_q <= '{
        tag: tag,
        result: breaks ? FETCH_BROKEN : entry.corrupt || op.corrupt ? FETCH_CORRUPT : FETCH_OK
      };
      if (known && entry.ended && !op.last_pdu) begin
        verdict_o <= '{1'b1, FES_SEQUENCE_ERROR, FEI_PDU_TYPE};
      end else if (!known || !entry.valid) begin
        verdict_o <= '{1'b1, FES_INVALID_FIELD, FEI_TTAG};
      end else if (entry.cid != op.cid) begin
        verdict_o <= '{1'b1, FES_INVALID_FIELD, FEI_CCCID};
      end else if (op.offset >> $bits(transfer_bytes_t) != '0 || reach > {1'b0, entry.length}) begin
        verdict_o <= '{1'b1, FES_DATA_OUT_OF_RANGE, FEI_PDU_TYPE};
      end else if (transfer_bytes_t'(op.offset) != entry.claimed) begin
        verdict_o <= '{1'b1, FES_SEQUENCE_ERROR, FEI_PDU_TYPE};
      end else begin
        verdict_o <= '{1'b0, FES_NONE, FEI_PDU_TYPE};
      end
    end

    if (sweeps) begin
      sweep_tag_q <= sweep_tag_q + 1'b1;
      unswept_q   <= outstanding_q == '0 ? '0 : unswept_q - 1'b1;
    end
    if (step_q[2]) begin
      if (op.kind == TRANSFER_CLOSE) unswept_q <= count_t'(Tags);
      if (entry_d.valid != entry.valid) begin
        outstanding_q <= outstanding_q + (entry.valid ? '1 : count_t'(1));
      end
    end

    if (rst_i) begin
      step_q <= 3'b1;
      {sweep_tag_q, unswept_q, outstanding_q, answer_valid_q} <= '0;
    end
  end

  // Room for every tag, so that the receive path never waits for the target here.
  stream_fifo #(.data_t(fetched_t), .Depth(Tags), .NeverFull(1)) u_answers (
    .clk_i, .rst_i,
    .in_valid_i(answer_valid_q), .in_ready_o(), .in_data_i(answer_q),
    .out_valid_o(fetched_valid_o), .out_ready_i(fetched_ready_i), .out_data_o(fetched_o),
    .level_o(answer_level)
  );

  assign idle_o =
      engine_idle && cleared && unswept_q == '0 && !answer_valid_q && answer_level == '0;
endmodule
