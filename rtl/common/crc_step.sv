// The linear part of a reflected 32-bit CRC, as a flat XOR matrix: what a register that starts at
// zero holds after Bytes bytes of data, lane 0 first, and then Zeros zero bytes.
//
// A register's earlier value acts as if XORed into the next four bytes, so Bytes=4 moves a value
// through 4+Zeros zero bytes. Zeros may be negative, to move it back.
module crc_step #(
  parameter int          Bytes      = 64,
  parameter int          Zeros      = 0,
  parameter logic [31:0] Polynomial = 32'h82F63B78  // CRC-32C.
) (
  input  logic               enable_i,  // Costs no logic, and spares the simulator the work.
  input  logic [8*Bytes-1:0] data_i,
  output logic [31:0]        crc_o
);
  typedef logic [31:0][8*Bytes-1:0] matrix_t;

  function automatic logic [31:0] forward(logic [31:0] crc);
    return (crc >> 1) ^ (crc[0] ? Polynomial : '0);
  endfunction

  function automatic logic [31:0] backward(logic [31:0] crc);
    return crc[31] ? (crc ^ Polynomial) << 1 | 32'd1 : crc << 1;
  endfunction

  function automatic matrix_t build_matrix();
    matrix_t     matrix;
    logic [31:0] column = Polynomial;
    for (int i = 0; i < 8 * Zeros; i++) column = forward(column);
    for (int i = 0; i > 8 * Zeros; i--) column = backward(column);
    for (int in = 8 * Bytes - 1; in >= 0; in--) begin
      for (int out = 0; out < 32; out++) matrix[out][in] = column[out];
      column = forward(column);
    end
    return matrix;
  endfunction

  localparam matrix_t Matrix = build_matrix();

`ifdef SYNTHESIS
  localparam logic [31:0] Unused = 'x;
`else
  localparam logic [31:0] Unused = '0;  // With an x, the simulator would always compute.
`endif

  always_comb begin
    crc_o = Unused;
    if (enable_i) begin
      /* verilator unroll_disable */
      for (int out = 0; out < 32; out++) crc_o[out] = ^(data_i & Matrix[out]);
    end
  end
endmodule
