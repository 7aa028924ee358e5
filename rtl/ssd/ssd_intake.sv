// Merges all that changes a command's state into one ordered stream of events, one per cycle:
// submissions, rows that SSDs write, the completion entries in those rows, and sweeps of all tags.
module ssd_intake
  import backend_pkg::*;
  import bridge_pkg::*;
  import buffer_pkg::*;
  import dma_pkg::*;
  import ssd_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  logic          enable_i,
  output logic          idle_o,
  input  dma_base_t     base_i,

  input  logic          submit_valid_i,
  output logic          submit_ready_o,
  input  submission_t   submit_i,

  input  logic          write_valid_i,
  output logic          write_ready_o,
  input  dma_write_t    write_i,

  input  logic          sweep_i,  // One cycle. The next two inputs then hold until the sweep ends.
  input  event_e        sweep_kind_i,
  input  ssd_t          sweep_ssd_i,

  output logic          event_valid_o,
  output event_t        event_o,
  output logic          payload_valid_o,  // One cycle before the event of a data or admin row.
  output buffer_write_t payload_o
);
  localparam int EntryBytes = $bits(nvme_pkg::cqe_t) / 8;
  localparam int RowEntries = BeatBytes / EntryBytes;

  // An entry counts once its last dword, with the phase tag, is written. Only that dword matters.
  function automatic logic [RowEntries-1:0] entries_in(lane_mask_t mask);
    logic [RowEntries-1:0] entries;
    for (int i = 0; i < RowEntries; i++) entries[i] = mask[EntryBytes*(i+1)-1-:4] == '1;
    return entries;
  endfunction

  // Spelled out so that it merges with the logic after it, which a carry chain would not.
  function automatic logic [RowEntries-1:0] without_first(logic [RowEntries-1:0] entries);
    logic [RowEntries-1:0] behind = '0;
    for (int i = 1; i < RowEntries; i++) behind[i] = behind[i-1] || entries[i-1];
    return entries & behind;
  endfunction

  submission_t           submit_q;
  dma_write_t            row_q;
  region_e               region_q;
  logic [RowEntries-1:0] entries_q, later_entries;
  logic                  submitting_q, writing_q, sweeping_q, do_sweep, do_row;
  tag_t                  sweep_tag_q;
  logic [3:0]            sweep_wait_q;
  logic                  sweep_due_q;   // A sweep takes one cycle in 16 even under full load.
  logic [1:0]            entry;
  logic [3:0][4:0]       bytes_q;       // In each quarter of the row: counting all takes too long.
  /* verilator lint_off UNUSEDSIGNAL */
  address_t              address;
  nvme_pkg::cqe_t        cqe;
  /* verilator lint_on UNUSEDSIGNAL */
  cid_t                  cid;

  assign do_sweep        = sweeping_q && enable_i && !submitting_q && (!writing_q || sweep_due_q);
  assign do_row          = writing_q && !submitting_q && !do_sweep;
  assign later_entries   = region_q == REGION_CQ ? without_first(entries_q) : '0;
  assign submit_ready_o  = enable_i && !submitting_q;
  assign write_ready_o   = enable_i && (!writing_q || (do_row && later_entries == '0));
  assign idle_o          = !submitting_q && !writing_q && !sweeping_q && !event_valid_o;

  assign address         = row_q.address;
  assign entry           = entries_q[0] ? 2'd0 : entries_q[1] ? 2'd1 : entries_q[2] ? 2'd2 : 2'd3;
  assign cqe             = row_q.data[EntryBytes*entry+:EntryBytes];
  assign cid             = cqe.cid;
  assign payload_valid_o = do_row && region_q != REGION_CQ;
  assign payload_o = '{
    addr: '{tag: tag_t'(address.tag), row: address.row}, mask: row_q.mask, data: row_q.data
  };

  always_ff @(posedge clk_i) begin
    submitting_q <= submit_valid_i && submit_ready_o;
    if (submit_ready_o) submit_q <= submit_i;

    if (write_ready_o) writing_q <= write_valid_i;
    if (write_ready_o && write_valid_i) begin
      row_q     <= write_i;
      region_q  <= region_of(write_i.address, base_i);
      entries_q <= entries_in(write_i.mask);
      for (int i = 0; i < 4; i++) bytes_q[i] <= 5'($countones(write_i.mask[16*i+:16]));
    end else if (do_row) begin
      entries_q <= later_entries;
    end

    if (sweep_i) sweeping_q <= 1'b1;
    if (do_sweep) begin
      sweeping_q   <= sweep_tag_q != '1;
      sweep_tag_q  <= sweep_tag_q + 1'b1;
      sweep_wait_q <= 4'd1;
      sweep_due_q  <= 1'b0;
    end else if (!sweep_due_q) begin
      {sweep_due_q, sweep_wait_q} <= 5'(sweep_wait_q) + 1'b1;
    end

    if (rst_i) begin
      submitting_q <= 1'b0;
      writing_q    <= 1'b0;
      sweeping_q   <= 1'b0;
      sweep_tag_q  <= '0;
      sweep_due_q  <= 1'b1;
    end
  end

  always_ff @(posedge clk_i) begin
    event_valid_o <= !rst_i &&
        (submitting_q || do_sweep || (do_row && (region_q != REGION_CQ || entries_q != '0)));
    if (writing_q) begin
      event_o.requester  <= row_q.requester;
      event_o.row        <= address.row;
      event_o.bytes      <= lane_count_t'(bytes_q[0]) + lane_count_t'(bytes_q[1])
                          + lane_count_t'(bytes_q[2]) + lane_count_t'(bytes_q[3]);
      event_o.entry      <= entry;
      event_o.phase      <= cqe.p;
      event_o.status     <= cqe.status;
      event_o.generation <= region_q != REGION_CQ ? address.generation
                          : cid.zero || !is_tag(cid.tag) ? '0 : cid.generation;
    end
    if (submitting_q) begin
      event_o.kind       <= EVENT_SUBMIT;
      event_o.submission <= submit_q;
    end else if (do_sweep) begin
      event_o.kind           <= sweep_kind_i;
      event_o.submission.ssd <= sweep_ssd_i;
      event_o.submission.tag <= sweep_tag_q;
    end else if (writing_q) begin
      event_o.kind           <= region_q == REGION_DATA ? EVENT_DATA
                              : region_q == REGION_CQ ? EVENT_CQE
                              : region_q == REGION_ADMIN ? EVENT_ADMIN : EVENT_STRAY;
      event_o.submission.ssd <= address.ssd;
      event_o.submission.tag <= tag_t'(region_q == REGION_CQ ? cid.tag : address.tag);
    end
  end
endmodule
