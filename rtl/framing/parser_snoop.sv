// Keeps a piece of an 8-byte header word for a cycle, and puts it in its place. The word is then
// `word & kept_o | bytes_o`. Bytes past a piece's end land where the next will overwrite them.
module parser_snoop (
  input  logic        clk_i,

  input  logic        wanted_i,
  input  logic        reads_i,
  input  logic [63:0] head_i,
  input  logic [2:0]  at_i,  // Where in the word the piece starts.

  output logic        valid_o,
  output logic [63:0] kept_o,
  output logic [63:0] bytes_o
);
  logic [63:0] bytes_q;
  logic [2:0]  at_q;

  assign kept_o  = ~({64{1'b1}} << 8 * at_q);
  assign bytes_o = bytes_q << 8 * at_q;

  always_ff @(posedge clk_i) begin
    valid_o <= wanted_i && reads_i;
    if (wanted_i) {bytes_q, at_q} <= {head_i, at_i};
  end
endmodule
