// Checks every range of a Dataset Management command against its namespace, adds the slice's
// offset and clears its context attributes, in place. One command at a time.
module target_ranges
  import bridge_pkg::*;
  import nvme_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  logic          in_valid_i,  // There is room for every tag.
  input  tagged_entry_t in_i,

  output logic          read_o,
  output entry_t        read_entry_o,
  input  logic          read_done_i,
  input  command_t      command_i,

  output access_t       access_o,  // Held until accessed_i.
  input  logic          accessed_i,
  input  logic [31:0]   rdata_i,

  output logic          event_valid_o,
  input  logic          event_ready_i,
  output event_t        event_o
);
  typedef enum logic [1:0] {
    ATTRIBUTES,
    LENGTH,
    SLBA_LOW,
    SLBA_HIGH
  } range_word_e;

  typedef enum logic [2:0] {
    IDLE,
    LOAD,
    READ,
    ADD,
    COMPARE,
    WRITE,
    PASSED,
    FAILED
  } state_e;

  typedef logic [$bits(lba_t):0] lba_sum_t;

  state_e           state_q;
  range_word_e      word_q;
  logic             valid;
  tagged_entry_t    command;
  dsm_cdw11_cdw10_t dsm;
  logic [7:0]       range_q, last_q;
  lba_t             offset_q, size_q;
  logic [31:0]      length_q;
  logic [63:0]      slba_q;
  lba_sum_t         end_q;

  logic [$clog2(Tags):0] level;

  assign dsm           = {command_i.head.cdw11, command_i.head.cdw10};
  assign idle_o        = level == '0;
  assign read_o        = state_q == LOAD;
  assign read_entry_o  = command.entry;
  assign event_valid_o = state_q inside {PASSED, FAILED};

  assign event_o = '{
      tag: command.tag,
      kind: state_q == PASSED ? EV_RANGES_CHECKED : EV_RESPOND,
      status: state_q == PASSED ? StatusSuccess : StatusLbaOutOfRange,
      default: '0
  };

  assign access_o = '{
      valid: state_q inside {READ, WRITE},
      write: state_q == WRITE,
      tag: command.tag,
      addr: word_addr_t'({range_q, word_q}),
      wdata: word_q == SLBA_LOW ? slba_q[31:0] : word_q == SLBA_HIGH ? slba_q[63:32] : '0
  };

  always_ff @(posedge clk_i) begin
    case (state_q)
      IDLE: if (valid) state_q <= LOAD;
      LOAD: begin
        offset_q <= command_i.tail.placement.slba;
        size_q   <= command_i.tail.placement.namespace_blocks;
        last_q   <= dsm.nr;
        range_q  <= '0;
        word_q   <= LENGTH;
        if (read_done_i) state_q <= READ;
      end
      READ: begin
        if (accessed_i) begin
          {slba_q, length_q} <= {rdata_i, slba_q};
          word_q             <= range_word_e'(word_q + 1'b1);
          if (word_q == SLBA_HIGH) state_q <= ADD;
        end
      end
      ADD: begin
        end_q   <= lba_sum_t'(lba_t'(slba_q)) + lba_sum_t'(length_q);
        slba_q  <= 64'(lba_t'(lba_t'(slba_q) + offset_q));
        state_q <= slba_q[63:$bits(lba_t)] != '0 ? FAILED : COMPARE;
      end
      COMPARE: state_q <= end_q > lba_sum_t'(size_q) ? FAILED : WRITE;
      WRITE: begin
        if (accessed_i) begin
          word_q <= word_q == ATTRIBUTES ? SLBA_LOW : word_q == SLBA_LOW ? SLBA_HIGH : LENGTH;
          if (word_q == SLBA_HIGH) begin
            range_q <= range_q + 1'b1;
            state_q <= range_q == last_q ? PASSED : READ;
          end
        end
      end
      default: if (event_ready_i) state_q <= IDLE;
    endcase
    if (rst_i) state_q <= IDLE;
  end

  stream_fifo #(.data_t(tagged_entry_t), .Depth(Tags)) u_waiting (
    .clk_i, .rst_i,
    .in_valid_i,
    .in_ready_o (),
    .in_data_i  (in_i),
    .out_valid_o(valid),
    .out_ready_i(event_valid_o && event_ready_i),
    .out_data_o (command),
    .level_o    (level)
  );
endmodule
