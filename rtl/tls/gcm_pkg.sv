// AES-GCM as TLS 1.3 uses it (RFC 8446, 5.2 and 5.3). In each array of bytes, the first is byte 0.
package gcm_pkg;
  import bridge_pkg::*;

  /* verilator lint_off UNUSEDPARAM */
  localparam int Lanes = build_pkg::TlsLanes > 1 ? build_pkg::TlsLanes : 1;  // Blocks a cycle.
  localparam int BlockBytes = 16;
  localparam int TagBytes = 16;
  localparam int Stride = 2 * Lanes;  // GHASH runs this many sums, each over every Stride-th block.
  localparam int Powers = Stride / 2;  // Of H that are stored. The even ones are cheap squares.
  /* verilator lint_on UNUSEDPARAM */

  typedef logic [BlockBytes-1:0][7:0] block_t;
  typedef logic [127:0] element_t;  // Of GF(2^128). Bit i is the coefficient of x^i.
  typedef logic [47:0] record_number_t;
  typedef logic [14:0] text_bytes_t;  // Of a TLSInnerPlaintext: 1 to 16,385.
  typedef logic [8:0] text_row_t;

  // What the daemon gives.
  typedef struct packed {
    logic             aes_256;
    logic [31:0][7:0] key;  // AES-128 has the first 16 bytes.
    logic [11:0][7:0] iv;
    block_t           h;
  } secret_t;

  // What `gcm` keeps for a connection. `gcm_key_maker` makes it, and nothing else looks inside.
  typedef struct packed {
    logic                  aes_256;
    logic [31:0][7:0]      key;
    logic [11:0][7:0]      iv;
    element_t [Powers-1:0] powers;  // H, H^3, H^5 and so on.
  } key_t;

  // Rows `first` to `last` of a record's text, 64 bytes each.
  typedef struct packed {
    conn_t          conn;
    record_number_t number;
    text_bytes_t    bytes;  // Of the whole text. The record's header follows from it.
    text_row_t      first;
    text_row_t      last;
    logic           hashed;  // They are all of its rows, and the tag is wanted.
  } job_t;

  // The rest is the engine's own. It works in steps of Lanes blocks. A hashed job has one step
  // before those of its text, and one after them.
  typedef block_t [Lanes-1:0] blocks_t;

  // The power of H by which GHASH multiplies a block: 1 for the lengths, 2 for the last of the
  // text, and 0 beyond them. It saturates where every lane's is above Stride.
  typedef logic [$clog2(Stride+Lanes+1)-1:0] exponent_t;

  typedef struct packed {
    logic       hashed;
    logic       opens;     // Its last lane stands for the additional data, and has the tag's pad.
    logic       has_text;
    logic       ends_row;
    logic [1:0] block;     // Of lane 0, within its row.
    exponent_t  exponent;  // Of lane 0. Each further lane's is one less.
    logic [3:0] tail;      // The last byte of the text, within its block.
  } step_t;

  typedef struct packed {
    step_t   step;
    blocks_t keystream;
  } keyed_t;

  // What the keystream needs of a job and its key.
  typedef struct packed {
    logic             aes_256;
    logic [31:0][7:0] key;
    logic [11:0][7:0] nonce;
    text_bytes_t      bytes;
    text_row_t        first;
    text_row_t        last;
    logic             hashed;
  } cipher_t;

  // What GHASH needs of them.
  typedef struct packed {
    element_t [Powers-1:0] powers;
    text_bytes_t           bytes;
  } hash_t;
endpackage
