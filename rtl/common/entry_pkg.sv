// How a transport gets leave to take a message from its peer, since each needs a queue entry.
//
// While there is plenty it takes messages without asking. Otherwise it asks before each one, and
// leaves a message that is denied with the peer. A grant is good until that message has arrived
// or the connection has closed.
package entry_pkg;
  import bridge_pkg::*;

  /* verilator lint_off UNUSEDPARAM */
  localparam int AskerTcp = 0, AskerIwarp = 1, AskerRoce = 2, AskerPerf = 3, Askers = 4;
  /* verilator lint_on UNUSEDPARAM */

  typedef logic [12:0] backlog_t;  // Commands that a transport has taken and still holds.

  typedef enum logic [1:0] {
    ASK_MESSAGE,  // For a message that is cheap to refuse.
    ASK_STREAM,   // For one in a byte stream, where a refusal may cost the peer a time-out.
    ASK_REOPEN    // May a stream that was paused or refused go on? Takes no entry.
  } ask_kind_e;

  // Holds until the cycle of its reply, and no longer.
  typedef struct packed {
    logic      valid;
    ask_kind_e kind;
    conn_t     conn;
  } entry_ask_t;

  typedef struct packed {
    logic plenty;   // A level.
    logic valid;    // A pulse, with the two below.
    logic granted;
    logic pause;    // Have the peer send no more, until ASK_REOPEN is granted.
  } entry_reply_t;
endpackage
