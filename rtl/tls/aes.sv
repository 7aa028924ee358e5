// Encrypts Lanes blocks a cycle with AES-128 or AES-256, in 15 cycles, and never stalls.
// A key holds for the blocks that come two or more cycles after it, and the next may follow after
// 15. Each round's key is replaced just ahead of those blocks, so all rounds share one schedule.
module aes
  import aes_pkg::*;
#(
  parameter int Lanes = 1
) (
  input  logic               clk_i,
  input  logic               rst_i,

  input  logic               key_valid_i,
  output logic               key_ready_o,
  input  logic               key_aes_256_i,
  input  state_t [1:0]       key_i,  // AES-128 has the lower half.

  input  logic               in_valid_i,
  input  state_t [Lanes-1:0] in_i,

  output logic               out_valid_o,
  output state_t [Lanes-1:0] out_o
);
  localparam int Last = Rounds256;

  logic [Last:0]   new_key, valid_q;
  logic [Last-1:0] aes_256_q;  // Bit r is of the block that enters round r.
  logic            aes_256;
  state_t          round_key, keys_q[Last+1];

  aes_key_schedule u_schedule (
    .clk_i,
    .rst_i,
    .start_i    (key_valid_i && key_ready_o),
    .ready_o    (key_ready_o),
    .aes_256_i  (key_aes_256_i),
    .key_i,
    .round_o    (new_key),
    .aes_256_o  (aes_256),
    .round_key_o(round_key)
  );

  assign out_valid_o = valid_q[Last];

  always_ff @(posedge clk_i) begin
    valid_q   <= rst_i ? '0 : {valid_q[Last-1:0], in_valid_i};
    aes_256_q <= {aes_256_q[Last-2:0], aes_256};
    for (int r = 0; r <= Last; r++) if (new_key[r]) keys_q[r] <= round_key;
  end

  for (genvar lane = 0; lane < Lanes; lane++) begin : g_lane
    state_t after_q[Last];  // The state after each round.
    state_t bypass_q[Rounds128:Last-2];  // AES-128 goes around the rounds that it lacks.

    always_ff @(posedge clk_i) begin
      if (in_valid_i) after_q[0] <= in_i[lane] ^ keys_q[0];
      if (valid_q != '0) begin
        bypass_q[Rounds128] <= after_q[Rounds128-1];
        for (int r = Rounds128 + 1; r < Last - 1; r++) bypass_q[r] <= bypass_q[r-1];
      end
      for (int r = 1; r < Last; r++) begin
        if (valid_q[r-1]) begin
          if (r < Rounds128 || aes_256_q[r]) after_q[r] <= round(after_q[r-1], keys_q[r], 1'b1);
          else if (r == Last - 1) after_q[r] <= bypass_q[Last-2];
        end
      end
      if (valid_q[Last-1]) out_o[lane] <= round(after_q[Last-1], keys_q[Last], 1'b0);
    end
  end
endmodule
