// Knows, for each namespace of each controller, whether it has writes that may be only in an SSD's
// volatile cache, and whether the daemon has found such writes lost. One operation a cycle.
module target_cache
  import bridge_pkg::*;
  import target_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  input  logic         completed_i,  // An SSD has completed a command. Never in two cycles running.
  input  tag_t         completed_tag_i,
  input  origin_t      completed_origin_i,
  input  logic         completed_well_i,

  input  logic         flush_valid_i,  // A Flush is about to be submitted.
  output logic         flush_ready_o,
  input  tag_t         flush_tag_i,
  input  origin_t      flush_origin_i,
  output logic         verdict_valid_o,
  output logic         lost_o,         // With the verdict: the Flush must fail instead.

  input  control_t     control_i,
  output logic         control_done_o,
  input  cache_state_t state_i,
  output cache_state_t state_o
);
  // Wide words make the table quick to clear.
  localparam int Lanes = 64;

  // A Flush covers the writes that completed before it was submitted. One at a time takes them
  // over, and gives them back if it fails. Any other changes nothing, which errs on the safe side.
  typedef struct packed {
    logic written;
    logic flushing;
    logic lost;
  } entry_t;

  typedef logic [Lanes-1:0] lanes_t;

  typedef struct packed {
    lanes_t written;
    lanes_t flushing;
    lanes_t lost;
  } word_t;

  typedef struct packed {
    logic [$clog2(Connections*Namespaces/Lanes)-1:0] word;
    logic [$clog2(Lanes)-1:0]                        lane;
  } addr_t;

  typedef enum logic [2:0] {
    WRITTEN,
    FLUSH_STARTS,
    FLUSHED,
    FLUSH_FAILED,
    LOAD,
    STORE
  } kind_e;

  typedef struct packed {
    kind_e                    kind;
    logic [$clog2(Lanes)-1:0] lane;
    tag_t                     tag;
  } op_t;

  logic   ready, counts, control_waits_q, valid, took_over, engine_idle, looking_q;
  addr_t  addr;
  op_t    in_op, op;
  tag_t   tag_q;
  word_t  word, word_next;
  entry_t entry;

  assign counts = completed_i && (completed_origin_i.effect == EFFECT_FLUSHES ||
                                  (completed_origin_i.effect == EFFECT_WRITES && completed_well_i));

  assign flush_ready_o = ready && !completed_i;  // `counts` would be too late for the address.
  assign entry         = {word.written[op.lane], word.flushing[op.lane], word.lost[op.lane]};
  assign idle_o        = engine_idle && !control_waits_q && !verdict_valid_o;

  always_comb begin
    if (completed_i) begin
      addr       = completed_origin_i.key;
      in_op.kind = completed_origin_i.effect == EFFECT_WRITES ? WRITTEN
                   : completed_well_i ? FLUSHED : FLUSH_FAILED;
    end else if (flush_valid_i) begin
      addr       = flush_origin_i.key;
      in_op.kind = FLUSH_STARTS;
    end else begin
      addr       = {control_i.index, control_i.ns};
      in_op.kind = control_i.op == STORE_CACHE ? STORE : LOAD;
    end
    in_op.lane = addr.lane;
    in_op.tag  = completed_i ? completed_tag_i : flush_tag_i;
  end

  function automatic lanes_t where(logic condition);
    return lanes_t'(condition) << op.lane;
  endfunction

  always_comb begin
    automatic lanes_t starts = where(op.kind == FLUSH_STARTS), stores = where(op.kind == STORE);
    automatic lanes_t takes = starts & ~word.lost & ~word.flushing;
    automatic lanes_t ends = where(took_over && op.kind inside {FLUSHED, FLUSH_FAILED});
    word_next = '{
        written: (word.written & ~takes & ~stores)
                 | (op.kind == FLUSH_FAILED ? word.flushing & ends : '0)
                 | where(op.kind == WRITTEN || (op.kind == STORE && state_i.unflushed)),
        flushing: (word.flushing & ~ends & ~stores) | (takes & word.written),
        lost: (word.lost & ~starts & ~stores) | (state_i.lost ? stores : '0)
    };
  end

  always_ff @(posedge clk_i) begin
    if (flush_ready_o && !flush_valid_i) control_waits_q <= 1'b0;
    if (control_i.valid && control_i.op inside {LOAD_CACHE, STORE_CACHE}) control_waits_q <= 1'b1;
    looking_q       <= counts;
    verdict_valid_o <= valid && op.kind == FLUSH_STARTS;
    control_done_o  <= valid && op.kind inside {LOAD, STORE};
    if (counts) tag_q <= completed_tag_i;
    if (valid) lost_o <= entry.lost;
    if (valid && op.kind == LOAD) begin
      state_o <= '{unflushed: entry.written || entry.flushing, lost: entry.lost};
    end
    if (rst_i) {control_waits_q, verdict_valid_o, control_done_o} <= '0;
  end

  context_engine #(
    .ctx_t(word_t), .op_t(op_t), .Depth(2 ** $bits(addr.word)), .Style("ultra")
  ) u_entries (
    .clk_i, .rst_i,
    .in_valid_i(completed_i ? counts : flush_valid_i || control_waits_q), .in_ready_o(ready),
    .in_id_i(addr.word), .in_op_i(in_op),
    .valid_o(valid), .id_o(), .op_o(op), .ctx_o(word), .ctx_i(word_next), .done_i(1'b1),
    .idle_o(engine_idle)
  );

  ram #(.data_t(logic), .Depth(Tags), .Style("distributed")) u_takers (
    .clk_i,
    .write_i(valid && op.kind == FLUSH_STARTS), .write_addr_i(op.tag),
    .write_data_i(entry.written && !entry.flushing),
    .read_i(looking_q), .read_addr_i(tag_q), .read_data_o(took_over)
  );
endmodule
