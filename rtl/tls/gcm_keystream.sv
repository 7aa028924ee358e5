// Cuts jobs into steps, and gives each with its keystream, up to 32 steps ahead of their use.
// A job takes a cycle more than it has steps, and at least the 15 of its key schedule.
module gcm_keystream
  import bridge_pkg::*;
  import gcm_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_i,
  output logic    idle_o,

  input  logic    job_valid_i,
  output logic    job_ready_o,
  input  cipher_t job_i,

  output logic    out_valid_o,
  input  logic    out_ready_i,
  output keyed_t  out_o
);
  localparam int Depth = 32;  // More than the cycles in which a step's credit comes back.
  localparam int AesCycles = aes_pkg::Rounds256 + 1;
  localparam int RowBlocks = BeatBytes / BlockBytes;
  localparam int MaxExponent = Stride + Lanes;

  typedef enum logic [1:0] {
    Idle,
    Opening,
    Text,
    Closing
  } state_e;

  typedef logic signed [12:0] position_t;  // Counts blocks from the start of the text.

  state_e           state_q;
  logic [11:0][7:0] nonce_q;
  position_t        position_q, end_q;  // The end is past the block of lengths.
  text_row_t        last_q;
  logic [3:0]       tail_q;
  logic             hashed_q, key_ready, starts, room, issues, ends_row;

  assign job_ready_o = state_q == Idle && key_ready;
  assign starts      = job_valid_i && job_ready_o;
  assign issues      = state_q != Idle && room;
  assign ends_row    = state_q == Text && position_q[1:0] == 2'(RowBlocks - Lanes);

  always_ff @(posedge clk_i) begin
    if (starts) begin
      state_q    <= job_i.hashed ? Opening : Text;
      position_q <= job_i.hashed ? position_t'(-Lanes) : position_t'({job_i.first, 2'b0});
      end_q      <= position_t'((16'(job_i.bytes) + 16'(2 * BlockBytes - 1)) >> 4);
      tail_q     <= job_i.bytes[3:0] - 1'b1;
      last_q     <= job_i.last;
      hashed_q   <= job_i.hashed;
      nonce_q    <= job_i.nonce;
    end else if (issues) begin
      position_q <= position_q + position_t'(Lanes);
      if (state_q == Opening) state_q <= Text;
      if (ends_row && position_q[10:2] == last_q) state_q <= hashed_q ? Closing : Idle;
      if (state_q == Closing) state_q <= Idle;
    end
    if (rst_i) state_q <= Idle;
  end

  // The step that enters AES. The next job replaces the nonce only as this leaves.
  logic                   issued_q;
  step_t                  step_q, step;
  position_t              exponent_q;
  logic [Lanes-1:0][15:0] counters_q;
  blocks_t                counter_blocks;

  always_ff @(posedge clk_i) begin
    issued_q <= issues && !rst_i;
    if (issues) begin
      step_q <= '{
        hashed: hashed_q,
        opens: state_q == Opening,
        has_text: state_q == Text,
        ends_row: ends_row,
        block: position_q[1:0] & 2'(-Lanes),
        exponent: '0,
        tail: tail_q
      };
      exponent_q <= end_q - position_q;
      // The text counts from 2, so the block before it gets 1, which makes the tag's pad.
      for (int i = 0; i < Lanes; i++) counters_q[i] <= 16'(12'(position_q + position_t'(2 + i)));
    end
  end

  always_comb begin
    step = step_q;
    if (exponent_q > position_t'(MaxExponent)) step.exponent = exponent_t'(MaxExponent);
    else if (exponent_q >= 0) step.exponent = exponent_t'(exponent_q);
  end

  for (genvar i = 0; i < Lanes; i++) begin : g_lane
    assign counter_blocks[i] = {counters_q[i][7:0], counters_q[i][15:8], 16'b0, nonce_q};
  end

  logic                   keyed_valid;
  step_t                  keyed_step;
  blocks_t                keystream;
  logic [$clog2(Depth):0] level;

  aes #(.Lanes(Lanes)) u_aes (
    .clk_i,
    .rst_i,
    .key_valid_i  (job_valid_i && state_q == Idle),
    .key_ready_o  (key_ready),
    .key_aes_256_i(job_i.aes_256),
    .key_i        (job_i.key),
    .in_valid_i   (issued_q),
    .in_i         (counter_blocks),
    .out_valid_o  (keyed_valid),
    .out_o        (keystream)
  );

  delay_line #(.data_t(step_t), .Cycles(AesCycles)) u_steps (
    .clk_i,
    .rst_i,
    .in_valid_i (issued_q),
    .in_data_i  (step),
    .out_valid_o(),
    .out_data_o (keyed_step),
    .idle_o     ()
  );

  fifo_level #(.Depth(Depth)) u_credits (
    .clk_i,
    .rst_i,
    .push_i (issues),
    .pop_i  (out_valid_o && out_ready_i),
    .level_o(level),
    .room_o (room)
  );

  stream_fifo #(.data_t(keyed_t), .Depth(Depth), .NeverFull(1'b1)) u_keyed (
    .clk_i,
    .rst_i,
    .in_valid_i(keyed_valid),
    .in_ready_o(),
    .in_data_i ({keyed_step, keystream}),
    .out_valid_o,
    .out_ready_i,
    .out_data_o(out_o),
    .level_o   ()
  );

  assign idle_o = job_ready_o && level == '0;

  if (RowBlocks % Lanes != 0) begin : g_check
    $fatal(1, "gcm_keystream: Lanes must be 1, 2 or 4");
  end
endmodule
