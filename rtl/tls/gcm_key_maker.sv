// Makes what `gcm` keeps of a secret, in about 256 cycles for each lane after the first.
// The secret must be held from start_i for as long as key_o is used. No register keeps anything of
// the secret before it.
module gcm_key_maker
  import gcm_pkg::*;
  import gcm_field_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_i,

  input  logic    start_i,
  input  secret_t secret_i,

  output logic    done_o,
  output key_t    key_o
);
  element_t              h;
  element_t [Powers-1:0] powers;

  assign h     = reflect(secret_i.h);
  assign key_o = '{aes_256: secret_i.aes_256, key: secret_i.key, iv: secret_i.iv, powers: powers};

  if (Powers == 1) begin : g_only_h
    assign powers = h;

    always_ff @(posedge clk_i) done_o <= start_i && !rst_i;
  end else begin : g_powers
    // Each pass multiplies the last power by H, a bit a cycle, and stores it in one more.
    localparam int Passes = 2 * (Powers - 1);

    element_t [Powers-1:1]     odd_q;
    element_t                  factor_q, product_q;
    logic [$clog2(Passes)-1:0] pass_q;
    logic [7:0]                cycle_q;
    logic                      busy_q, passed, ends;

    assign powers = {odd_q, h};
    assign passed = cycle_q[7];
    assign ends   = busy_q && passed && int'(pass_q) == Passes - 1;

    always_ff @(posedge clk_i) begin
      if (start_i) begin
        factor_q                     <= h;
        {product_q, pass_q, cycle_q} <= '0;
      end else if (busy_q && passed) begin
        factor_q             <= product_q;
        pass_q               <= pass_q + 1'b1;
        {product_q, cycle_q} <= '0;
        if (pass_q[0]) odd_q <= $bits(odd_q)'({product_q, odd_q} >> $bits(element_t));
      end else if (busy_q) begin
        product_q <= times_x(product_q) ^ (factor_q[127] ? h : '0);
        factor_q  <= factor_q << 1;
        cycle_q   <= cycle_q + 1'b1;
      end
      busy_q <= !rst_i && (start_i || (busy_q && !ends));
      done_o <= !rst_i && !start_i && ends;
    end

`ifndef SYNTHESIS
    h_is_held: assert property (@(posedge clk_i) disable iff (rst_i)
      busy_q && !start_i |-> $stable(secret_i.h));
`endif
  end
endmodule
