// Expands a key into one round key a cycle (FIPS 197, 5.2): key r is on the output r + 1 cycles
// after the start, with bit r of round_o set. AES-128 repeats its last key up to round 14.
module aes_key_schedule
  import aes_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_i,

  input  logic               start_i,
  output logic               ready_o,
  input  logic               aes_256_i,
  input  state_t [1:0]       key_i,

  output logic [Rounds256:0] round_o,
  output logic               aes_256_o,
  output state_t             round_key_o
);
  state_t     newest_q;  // AES-256 works one round key ahead. AES-128 needs only the last word.
  logic [7:0] rcon_q;
  logic       rotates_q, expands_q;

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      round_key_o <= key_i[0];
      newest_q    <= {key_i[aes_256_i][3], key_i[1][2:0]};
      aes_256_o   <= aes_256_i;
      rcon_q      <= 8'h01;
      rotates_q   <= 1'b1;
    end else if (expands_q) begin
      automatic word_t  word = sub_word(newest_q[3]);
      automatic word_t  sum = rotates_q ? word_t'(rcon_q) : '0;
      automatic state_t key;
      if (rotates_q) word = rot_word(word);
      for (int i = 0; i < 4; i++) begin
        sum    ^= round_key_o[i];
        key[i] = sum ^ word;
      end
      round_key_o <= aes_256_o ? newest_q : key;
      newest_q    <= key;
      rotates_q   <= !(aes_256_o && rotates_q);
      if (rotates_q) rcon_q <= 8'(xtimes(word_t'(rcon_q)));
    end

    round_o   <= {round_o[Rounds256-1:0], start_i};
    ready_o   <= !start_i && (ready_o || round_o[Rounds256-1]);
    expands_q <= start_i || (expands_q && !round_o[aes_256_o ? Rounds256-1 : Rounds128-1]);
    if (rst_i) begin
      round_o   <= '0;
      ready_o   <= 1'b1;
      expands_q <= 1'b0;
    end
  end

`ifndef SYNTHESIS
  one_key_at_a_time: assert property (@(posedge clk_i) disable iff (rst_i) start_i |-> ready_o);
`endif
endmodule
