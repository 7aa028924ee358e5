// What the parts of the framer exchange. A connection's unacknowledged stream is a linked list of
// items, one for each message.
package framer_pkg;
  import bridge_pkg::*;
  import framing_pkg::*;

  // Each connection has one blank item. The rest suffice for every page to leave in four messages,
  // and for every tag to have one more; beyond that, senders wait for acknowledgements.
  localparam int Items = 8192;

  typedef logic [$clog2(Items)-1:0] item_id_t;
  typedef logic [14:0] item_bytes_t;

  typedef struct packed {
    item_id_t next;
    message_t message;
  } item_t;

  // Bytes `from` up to `to` of a message; or none, and the release of its tag.
  typedef struct packed {
    logic        release_only;
    logic        alone;  // The pull is this message, all of it and no more.
    logic        sealed;  // For tls_sealer, which needs to know its last chunk.
    item_bytes_t from;
    item_bytes_t to;
    message_t    message;
  } slice_t;

  typedef enum logic [1:0] {
    PIECE_TEXT,
    PIECE_ROW,
    PIECE_DIGEST
  } piece_e;

  // One chunk of the stream, before its row or digest has arrived.
  typedef struct packed {
    piece_e      kind;
    logic        foretold;  // The message's forecast goes with it.
    logic        sealed;
    logic        last;  // Of a sealed slice.
    lane_t       lane;
    lane_count_t count;
    text_t       text;
  } piece_t;

  // What to do with a row that is being read.
  typedef struct packed {
    logic        zeros;
    logic        sent;      // A PIECE_ROW waits for it.
    logic        digested;
    logic        first;
    logic        last;
    logic [3:0]  unused_dwords;
    logic [31:0] seed;
    logic        chained;
    logic        carries;   // The digest goes on in the chain's next message.
    logic        forgets;   // Not a row: the chain's tag is released.
    tag_t        tag;
    part_t       part;
  } row_use_t;

  // A connection's list starts with the blank item of the same number. Links are stored XORed with
  // that number, so that a table of zeros is right.
  function automatic item_id_t link_for(conn_t conn, item_id_t link);
    return link ^ item_id_t'(conn);
  endfunction

  function automatic item_bytes_t in_bytes(dwords_t dwords);
    return {dwords, 2'b00};
  endfunction
endpackage
