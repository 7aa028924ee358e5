// What the parts of the load generator exchange.
package perf_pkg;
  import bridge_pkg::*;

  typedef struct packed {
    logic       writes;
    logic       random;
    logic [3:0] size;
  } workload_t;

  // A command's identifier is all that its successor needs, so a job needs no table.
  typedef struct packed {
    logic [7-$bits(ssd_t):0] unused;
    logic       rewinds;
    logic [5:0] span;
    logic       block_4k;
    ssd_t       job;
  } cid_t;

  typedef struct packed {
    conn_t conn;
    cid_t  cid;
  } turn_t;

  // Marsaglia's xorshift32.
  function automatic logic [31:0] next_random(logic [31:0] state);
    state ^= state << 13;
    state ^= state >> 17;
    return state ^ state << 5;
  endfunction
endpackage
