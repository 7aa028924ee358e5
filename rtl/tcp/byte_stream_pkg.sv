// The seam between TCP and the framer above it. TCP keeps no payload for resending.
package byte_stream_pkg;
  import bridge_pkg::*;

  typedef logic [23:0] stream_bytes_t;  // Holds all that one connection can have queued.
  typedef logic [14:0] burst_bytes_t;
  typedef logic [20:0] delivery_bytes_t;  // A segment, and all that waited beyond its gap.
  typedef logic [9:0] cap_units_t;

  /* verilator lint_off UNUSEDPARAM */
  localparam int CapUnitBytes = 512;
  // A host may send nothing into less than a full segment.
  localparam cap_units_t SegmentUnits = cap_units_t'(MaxFrameBytes / CapUnitBytes);
  localparam int SharesInSegment = 16;
  /* verilator lint_on UNUSEDPARAM */

  // The next bytes of a connection's stream. Unless it is empty, they follow as chunks, the final
  // one marked last.
  typedef struct packed {
    conn_t conn;
    logic  closed;  // The connection is gone. Empty, and the last delivery of it.
    logic  empty;
    logic  fin;     // The stream ends after these bytes.
    logic  resume;  // These are the bytes that the framer refused.
  } delivery_t;

  // What the framer took of a delivery; only that is acknowledged. After a refusal it discards
  // deliveries, without receipts, until one is marked `resume`, and later asks to `reopen`.
  // A pause shuts the window until a receipt without one, but loses nothing.
  typedef struct packed {
    conn_t           conn;
    delivery_bytes_t bytes;
    logic            fin;
    logic            refused;
    logic            reopen;
    logic            pause;
    logic            closed;  // Of the delivery that says so. The other fields then mean nothing.
  } receipt_t;

  // A cap on a connection's receive window, until the next one. No segment is sent just to tell
  // of it, so whoever lifts a cap of 0 must also have something to send.
  typedef struct packed {
    conn_t      conn;
    logic       capped;
    cap_units_t units;
  } window_cap_t;

  // The framer has this many more bytes to send.
  typedef struct packed {
    conn_t        conn;
    burst_bytes_t bytes;
  } push_t;

  // The framer keeps a cursor, and must give the same bytes however often they are pulled.
  typedef enum logic [1:0] {
    PULL_NEXT,     // Send from the cursor, and move it.
    PULL_RESTART,  // The same, after setting the cursor to the first unacknowledged byte.
    PULL_HEAD,     // Send from the first unacknowledged byte; leave the cursor.
    PULL_ACKED     // Send nothing: these bytes are acknowledged, or given up with the connection.
  } pull_kind_e;

  typedef struct packed {
    conn_t         conn;
    pull_kind_e    kind;
    logic          whole;
    logic          may_split;
    stream_bytes_t bytes;  // Not 0.
  } pull_t;

  // A `whole` pull is sent from the start of the message in which it begins. It withholds a message
  // of which it lacks the end, unless that is its only one and it `may_split`. The cursor moves on
  // all the same. The framer tells TCP the pull's share of each message.
  typedef struct packed {
    logic         last;
    logic         withheld;
    burst_bytes_t before_pull;  // Of its first message.
    burst_bytes_t bytes;
  } share_t;
endpackage
