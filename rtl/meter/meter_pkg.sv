// What the target says of each I/O command that ends, and what is counted of it.
package meter_pkg;
  import bridge_pkg::*;

  // Enough for a command that takes a minute.
  typedef logic [25:0] stamp_us_t;

  typedef logic [4:0] bucket_t;

  typedef enum logic [1:0] {
    KIND_READ,
    KIND_WRITE,
    KIND_OTHER,
    KIND_FAILED
  } kind_e;

  typedef struct packed {
    kind_e           kind;
    transfer_bytes_t bytes;
    stamp_us_t       arrived;
  } sample_t;

  // `valid` is a pulse, and never high for two cycles in a row.
  typedef struct packed {
    logic                          valid;
    conn_t                         conn;
    logic [$clog2(Namespaces)-1:0] ns;
    logic                          on_ssd;
    ssd_t                          ssd;
    sample_t                       sample;
  } ending_t;

  typedef struct packed {
    logic [63:0] us;
    logic [63:0] bytes;
    logic [63:0] commands;
  } counts_t;
endpackage
