// The seam between nvme_rdma and a reliable RDMA transport. Nothing in it is particular to RoCEv2
// or to iWARP. Local memory is named by tag, and a tag has one piece of work at a time.
//
// The transport reads a tag's pages itself, as often as it must send them. It ends every piece of
// work exactly once, whatever happens to the connection: a Send with `sent`, after which it reads
// those pages no more, and a Read with an arrival that has `ends`.
package rdma_pkg;
  import bridge_pkg::*;

  // A message from the peer has a head of this size, and perhaps a body. Ours are all ReplyBytes.
  /* verilator lint_off UNUSEDPARAM */
  localparam int HeadBytes = 64;
  localparam int ReplyBytes = 16;

  localparam int CarrierRoce = 0, CarrierIwarp = 1, Carriers = 2;
  /* verilator lint_on UNUSEDPARAM */

  typedef logic [13:0] message_bytes_t;

  // An RDMA Read of `length` bytes; or an RDMA Write of them, unless there are none, and a Send.
  typedef struct packed {
    conn_t                   conn;
    tag_t                    tag;
    logic                    is_read;
    logic                    zeros;        // Write zeros and leave the pages unread.
    logic                    invalidates;  // The Send invalidates `key`.
    transfer_bytes_t         length;       // A multiple of 4.
    logic [63:0]             address;
    logic [31:0]             key;
    logic [8*ReplyBytes-1:0] reply;        // The first byte is the lowest.
  } work_t;

  // Before it takes a message with a body, the transport claims a place for that, and waits for
  // this answer. It gives every place back in one arrival that has `ends`.
  typedef struct packed {
    logic           granted;
    tag_t           tag;
    message_bytes_t capacity;  // For head and body.
  } grant_t;

  // A transport that cannot afford that wait says on which connection it `expects` messages, and
  // stops for a cycle before it names another. It may then be shown a spare place. It `takes` that
  // in the cycle after it saw it, and heeds no other for two more.
  /* verilator lint_off UNUSEDPARAM */
  localparam int SpareBytes = HeadBytes + PageBytes;
  /* verilator lint_on UNUSEDPARAM */

  typedef struct packed {
    logic  expects;
    conn_t conn;
    logic  takes;
  } spare_use_t;

  typedef struct packed {
    logic valid;
    tag_t tag;
  } spare_t;

  // Bytes, in order, for a message or a Read. Unless it is empty, they follow as chunks, the
  // final one marked last. Nothing is used before `ends`, so bytes may come ahead of their check.
  // A broken arrival is empty, and ends a message with a body or a Read that is cut off.
  typedef struct packed {
    conn_t           conn;
    logic            is_read;
    logic            has_tag;
    tag_t            tag;
    transfer_bytes_t offset;
    logic            empty;
    logic            ends;
    logic            broken;
    message_bytes_t  length;  // Of the message, with `ends`.
  } arrival_t;
endpackage
