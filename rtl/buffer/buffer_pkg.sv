// How the data path reaches a command's payload: by tag and 64-byte row, never by page.
//
// Each pool has one write port and one read port for the data path. Both take a request every
// cycle and have no ready. A read is answered, in order, exactly ReadLatency cycles later, and
// sees every write presented in an earlier cycle; in the pool to the network, WriteLag cycles
// earlier still.
//
// That pool also maps what the data path writes. Its writer marks each command's first write to a
// page, and learns FillLatency cycles after every write whether that made a row whole. A row's
// first write clears the lanes that it leaves out.
package buffer_pkg;
  import bridge_pkg::*;

  /* verilator lint_off UNUSEDPARAM */
  localparam int ReadLatency = 12;
  localparam int WriteLag = 2;
  localparam int FillLatency = 7;
  /* verilator lint_on UNUSEDPARAM */

  typedef logic [$clog2(MaxTransferBytes/BeatBytes)-1:0] row_t;

  typedef struct packed {
    tag_t tag;
    row_t row;
  } buffer_addr_t;

  typedef struct packed {
    buffer_addr_t addr;
    lane_mask_t   mask;
    beat_t        data;
  } buffer_write_t;

  typedef logic [7:0] summed_rows_t;

  // Comes with each row that is read from the pool to the network. The tag's latest writes were its
  // first `rows` rows, whole and in order, and `sum` is theirs. With 0 rows nothing is known.
  typedef struct packed {
    summed_rows_t rows;
    word_sum_t    sum;
  } payload_sum_t;
endpackage
