// Arithmetic in GHASH's field: GF(2^128), modulo x^128 + x^7 + x^2 + x + 1 (SP 800-38D, 6.3).
// A multiplication takes two cycles: `partial_products`, then `product_of`. Karatsuba's method,
// applied twice, makes it of nine 32-bit multiplications instead of sixteen.
package gcm_field_pkg;
  import gcm_pkg::*;

  // Each level has the products of the low halves, the high halves, and the halves' sums.
  typedef logic [2:0][2:0][63:0] partials_t;

  // Turns a block into an element, or back: a block starts with the highest bit of its first byte.
  function automatic element_t reflect(element_t bits);
    bits = ((bits & {16{8'h0f}}) << 4) | ((bits >> 4) & {16{8'h0f}});
    bits = ((bits & {16{8'h33}}) << 2) | ((bits >> 2) & {16{8'h33}});
    return ((bits & {16{8'h55}}) << 1) | ((bits >> 1) & {16{8'h55}});
  endfunction

  function automatic element_t times_x(element_t a);
    return (a << 1) ^ (a[127] ? 128'h87 : '0);
  endfunction

  function automatic element_t reduce(element_t high, element_t low);
    // What the shifts below push out of `high` is reduced along with it.
    high ^= (high >> 127) ^ (high >> 126) ^ (high >> 121);
    return low ^ high ^ (high << 1) ^ (high << 2) ^ (high << 7);
  endfunction

  function automatic element_t square(element_t a);
    /* verilator no_inline_task */
    element_t high = '0, low = '0;
    for (int i = 0; i < 64; i++) begin
      low[2*i]  = a[i];
      high[2*i] = a[64+i];
    end
    return reduce(high, low);
  endfunction

  // The sum is a tree of what a LUT can take: three products, or six sums.
  function automatic logic [63:0] carryless_product(logic [31:0] a, logic [31:0] b);
    /* verilator no_inline_task */
    logic [63:0] total = '0, six = '0, three = '0;
    for (int i = 0; i < 32; i++) begin
      three ^= (64'(a) << i) & {64{b[i]}};
      if (i % 3 == 2 || i == 31) begin
        six   ^= three;
        three = '0;
      end
      if (i == 17 || i == 31) begin
        total ^= six;
        six   = '0;
      end
    end
    return total;
  endfunction

  function automatic logic [2:0][63:0] half_partials(logic [1:0][31:0] a, logic [1:0][31:0] b);
    return {
      carryless_product(a[0] ^ a[1], b[0] ^ b[1]),
      carryless_product(a[1], b[1]),
      carryless_product(a[0], b[0])
    };
  endfunction

  function automatic partials_t partial_products(logic [1:0][63:0] a, logic [1:0][63:0] b);
    /* verilator no_inline_task */
    return {
      half_partials(a[0] ^ a[1], b[0] ^ b[1]), half_partials(a[1], b[1]), half_partials(a[0], b[0])
    };
  endfunction

  function automatic element_t half_product(logic [2:0][63:0] parts);
    return {parts[1], parts[0]} ^ {32'b0, parts[0] ^ parts[1] ^ parts[2], 32'b0};
  endfunction

  function automatic element_t product_of(partials_t partials);
    /* verilator no_inline_task */
    element_t low = half_product(partials[0]);
    element_t high = half_product(partials[1]);
    element_t middle = half_product(partials[2]) ^ low ^ high;
    return reduce(high ^ (middle >> 64), low ^ (middle << 64));
  endfunction
endpackage
