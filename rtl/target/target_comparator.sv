// Does a fused Compare for an SSD that has none. The block has been read into a borrowed page, and
// is compared with the host's a word at a time, in about 30 cycles each. An SSD borrows one page
// at a time, so that one which hangs leaves the others theirs.
module target_comparator
  import bridge_pkg::*;
  import nvme_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_i,
  output logic            idle_o,

  output logic [Ssds-1:0] may_borrow_o,
  input  logic            lent_i,
  input  ssd_t            lent_ssd_i,

  input  logic            in_valid_i,  // There is room for each page.
  input  read_back_t      in_i,

  output access_t         access_o,  // Held until accessed_i.
  output logic            access_to_ssd_o,
  input  logic            accessed_i,
  input  logic [31:0]     rdata_i,

  output logic            give_back_valid_o,
  input  logic            give_back_ready_i,
  output tag_t            give_back_o,

  output logic            event_valid_o,
  input  logic            event_ready_i,
  output event_t          event_o
);
  typedef enum logic [2:0] {
    IDLE,
    READ_HOSTS,
    READ_SSDS,
    COMPARE,
    GIVE_BACK,
    REPORT
  } state_e;

  state_e          state_q;
  logic            valid, differs_q, returns;
  read_back_t      job;
  logic [9:0]      word_q;
  logic [31:0]     difference_q;
  logic [Ssds-1:0] borrowed_q;

  logic [$clog2(ComparatorPages):0] level, lent_q;

  assign idle_o            = level == '0;
  assign may_borrow_o      = int'(lent_q) < ComparatorPages ? ~borrowed_q : '0;
  assign access_to_ssd_o   = state_q == READ_HOSTS;
  assign give_back_valid_o = state_q == GIVE_BACK;
  assign give_back_o       = job.outcome.tag;
  assign event_valid_o     = state_q == REPORT;
  assign returns           = event_valid_o && event_ready_i;

  assign access_o = '{
      valid: state_q inside {READ_HOSTS, READ_SSDS}, tag: job.outcome.tag,
      addr: word_addr_t'(word_q), default: '0
  };

  always_comb begin
    event_o = job.outcome;
    if (differs_q) event_o.status = StatusCompareFailure;
  end

  always_ff @(posedge clk_i) begin
    case (state_q)
      IDLE: begin
        if (valid) begin
          word_q    <= job.block_4k ? 10'(4096 / 4 - 1) : 10'(512 / 4 - 1);
          differs_q <= 1'b0;
          state_q   <= job.outcome.kind == EV_COMPLETED && job.outcome.status == StatusSuccess
                       ? READ_HOSTS : GIVE_BACK;
        end
      end
      READ_HOSTS: if (accessed_i) {difference_q, state_q} <= {rdata_i, READ_SSDS};
      READ_SSDS: if (accessed_i) {difference_q, state_q} <= {difference_q ^ rdata_i, COMPARE};
      COMPARE: begin
        differs_q <= difference_q != '0;
        word_q    <= word_q - 1'b1;
        state_q   <= difference_q != '0 || word_q == '0 ? GIVE_BACK : READ_HOSTS;
      end
      GIVE_BACK: if (give_back_ready_i) state_q <= REPORT;
      default: if (event_ready_i) state_q <= IDLE;
    endcase

    if (lent_i) borrowed_q[lent_ssd_i] <= 1'b1;
    if (returns) borrowed_q[job.ssd] <= 1'b0;
    if (lent_i != returns) lent_q <= returns ? lent_q - 1'b1 : lent_q + 1'b1;
    if (rst_i) {state_q, borrowed_q, lent_q} <= '0;
  end

  stream_fifo #(.data_t(read_back_t), .Depth(ComparatorPages), .NeverFull(1)) u_waiting (
    .clk_i, .rst_i,
    .in_valid_i, .in_ready_o(), .in_data_i(in_i),
    .out_valid_o(valid), .out_ready_i(returns), .out_data_o(job), .level_o(level)
  );
endmodule
