// Adds up a beat's 16-bit words, one beat per cycle. The sum follows two cycles later and holds. It
// arrives late, from an adder.
module beat_sum
  import bridge_pkg::*;
(
  input  logic      clk_i,

  input  logic      valid_i,
  input  beat_t     data_i,

  output word_sum_t sum_o
);
  logic [BeatBytes/2-1:0][15:0] words;
  logic                         valid_q;
  logic [17:0]                  quads_q[8];
  logic [19:0]                  halves_q[2];

  assign words = data_i;
  assign sum_o = word_sum_t'(halves_q[0]) + word_sum_t'(halves_q[1]);

  always_ff @(posedge clk_i) begin
    valid_q <= valid_i;
    if (valid_i) begin
      for (int i = 0; i < 8; i++) begin
        quads_q[i] <= 18'(words[4*i]) + 18'(words[4*i+1]) + 18'(words[4*i+2]) + 18'(words[4*i+3]);
      end
    end
    if (valid_q) begin
      for (int i = 0; i < 2; i++) begin
        halves_q[i] <= 20'(quads_q[4*i]) + 20'(quads_q[4*i+1]) +
                       20'(quads_q[4*i+2]) + 20'(quads_q[4*i+3]);
      end
    end
  end
endmodule
