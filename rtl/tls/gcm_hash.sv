// Computes the tags of records from their ciphertext, a step a cycle, and never stalls.
//
// A multiplication takes two cycles, so each lane runs two sums in turn. A block is added to the
// sum of the block Stride before it, and that is multiplied by H^Stride. The last Stride blocks,
// the lengths among them, get their own exponents instead, and their products add up to the hash.
module gcm_hash
  import gcm_pkg::*;
  import gcm_field_pkg::*;
(
  input  logic      clk_i,
  input  logic      rst_i,

  input  logic      step_valid_i,
  input  exponent_t step_exponent_i,
  input  blocks_t   step_text_i,  // Zero outside the text.
  input  logic      step_opens_i,
  input  hash_t     job_i,  // With the step that opens, as is the next.
  input  block_t    pad_i,

  output logic      tag_valid_o,
  output block_t    tag_o
);
  localparam int HeaderBytes = 5;

  typedef struct packed {
    logic             opens;
    logic             closes;
    logic [Lanes-1:0] ends_sum;
  } role_t;

  function automatic block_t record_header(logic [15:0] length);
    return block_t'({length[7:0], length[15:8], 8'h03, 8'h03, 8'h17});
  endfunction

  // Of the additional data and the text: in bits, each big-endian in eight bytes.
  function automatic block_t lengths(text_bytes_t bytes);
    logic [23:0] bits = 24'(bytes) << 3;
    return {bits[7:0], bits[15:8], bits[23:16], 40'b0, 8'(8 * HeaderBytes), 56'b0};
  endfunction

  // Stage 1 works out what each lane does. A job's registers last until its successor opens.
  element_t                  powers_q[Stride];  // From H up.
  text_bytes_t               bytes_q;
  logic [15:0]               length_q;
  block_t                    pad_q;
  blocks_t                   text_q;
  logic [$clog2(Stride)-1:0] power_q[Lanes];
  logic [Lanes-1:0]          has_lengths_q;
  role_t                     role_q;
  logic                      takes, valid_q, continues_q, advances_q;

  assign takes = step_valid_i && step_exponent_i != '0;

  always_ff @(posedge clk_i) begin
    if (step_valid_i && step_opens_i) begin
      automatic element_t powers[Stride];
      for (int n = 1; n <= Stride; n++) begin
        if (n % 2 == 1) powers[n-1] = job_i.powers[n/2];
        else powers[n-1] = square(powers[(n-1)/2]);
        powers_q[n-1] <= powers[n-1];
      end
      bytes_q  <= job_i.bytes;
      length_q <= 16'(job_i.bytes) + 16'(TagBytes);
      pad_q    <= pad_i;
    end
    if (step_valid_i) begin
      text_q        <= step_text_i;
      continues_q   <= !step_opens_i && !role_q.opens;
      role_q.opens  <= step_opens_i;
      role_q.closes <= step_exponent_i <= exponent_t'(Lanes);
      for (int i = 0; i < Lanes; i++) begin
        automatic logic is_late = step_exponent_i <= exponent_t'(Stride + i);
        role_q.ends_sum[i] <= is_late && step_exponent_i > exponent_t'(i);
        has_lengths_q[i]   <= step_exponent_i == exponent_t'(i + 1);
        power_q[i]         <= is_late ? $clog2(Stride)'(step_exponent_i - exponent_t'(i + 1)) : '1;
      end
    end
    valid_q <= takes && !rst_i;
    // A step pushes the one before it through the multipliers. The last must go on by itself.
    advances_q <= !rst_i && (takes || (valid_q && role_q.closes));
  end

  // Stages 2 and 3 are the multipliers' loop, and stage 4 adds up the sums that have ended.
  element_t  sum_q[Lanes], factor_q[Lanes];
  partials_t partials_q[Lanes];
  role_t     sum_role_q, product_role_q;
  logic      sum_valid_q, product_valid_q;

  always_ff @(posedge clk_i) begin
    if (valid_q || product_valid_q) begin
      automatic element_t ended = '0;
      for (int i = 0; i < Lanes; i++) begin
        automatic element_t product = product_of(partials_q[i]);
        automatic block_t   block = text_q[i];
        if (role_q.opens && i == Lanes - 1) block |= record_header(length_q);
        if (has_lengths_q[i]) block |= lengths(bytes_q);
        if (valid_q) begin
          sum_q[i]    <= reflect(block) ^ (continues_q ? product : '0);
          factor_q[i] <= powers_q[power_q[i]];
        end
        ended ^= product_role_q.ends_sum[i] ? product : '0;
      end
      if (product_valid_q) tag_o <= (product_role_q.opens ? pad_q : tag_o) ^ reflect(ended);
    end
    if (advances_q) begin
      for (int i = 0; i < Lanes; i++) partials_q[i] <= partial_products(sum_q[i], factor_q[i]);
      sum_valid_q    <= valid_q;
      sum_role_q     <= role_q;
      product_role_q <= sum_role_q;
    end
    product_valid_q <= advances_q && sum_valid_q;
    tag_valid_o     <= product_valid_q && product_role_q.closes;
    if (rst_i) {sum_valid_q, product_valid_q, tag_valid_o} <= '0;
  end

`ifndef SYNTHESIS
  // A job has three steps at least, or the next would replace its pad too soon.
  pad_outlasts_its_use: assert property (@(posedge clk_i) disable iff (rst_i)
    step_valid_i && step_opens_i |-> !(sum_valid_q && sum_role_q.opens));
  jobs_do_not_overlap: assert property (@(posedge clk_i) disable iff (rst_i)
    valid_q && sum_valid_q |-> role_q.opens == sum_role_q.closes);
`endif
endmodule
