// What the protocols on a TCP stream share: the messages that they give the framer to send, and the
// chores that their parsers are given.
package framing_pkg;
  import bridge_pkg::*;

  /* verilator lint_off UNUSEDPARAM */
  localparam int ProtocolNvme = 0, ProtocolIwarp = 1, Protocols = 2;
  localparam int DigestBytes = 4;  // CRC-32C, in both protocols.
  localparam int TextBytes = 60;
  localparam int MaxDataBytes = 16384;  // Bounds what a resend must read again for a digest.
  // With TLS a message is a record, which holds 16,384 bytes with lead and trail.
  localparam int PartBytes = build_pkg::HasTls ? MaxDataBytes / 2 : MaxDataBytes;
  localparam int DataUnitBytes = 1024;
  /* verilator lint_on UNUSEDPARAM */

  typedef logic [12:0] dwords_t;
  typedef logic [$clog2(MaxTransferBytes/PartBytes)-1:0] part_t;  // A place in a chain.
  typedef logic [TextBytes-1:0][7:0] text_t;
  typedef logic [$clog2(MaxTransferBytes/DataUnitBytes)-1:0] data_units_t;

  // A lead, data from a tag's pages, a digest and a trail; any of them may be absent. The lead is
  // the start of `text`, and the trail is as much of its end as `size` leaves. So a message holds
  // all that its bytes depend on. With a link it is exactly as wide as eight URAMs.
  //
  // One digest may cover a chain of messages, which take a tag's pages from their start. All but
  // the last have PartBytes of data, and end with it. The last is `digested` and `releases`.
  typedef struct packed {
    dwords_t     size;
    logic [2:0]  lead;      // In dwords.
    dwords_t     data;
    logic        digested;  // The data is followed by the complement of its CRC.
    logic        chained;
    logic        zeros;     // The data is zeros; leave the pages unread.
    logic        releases;  // The tag is released when the message is acknowledged.
    tag_t        tag;
    data_units_t start;     // Of the data, in the pages.
    logic [31:0] seed;      // The CRC register before the data.
    text_t       text;
  } message_t;

  // One-hot, since all that a parser does hangs on it.
  typedef enum logic [3:0] {
    DO_DELIVERY = 4'b0001,
    DO_CLOSE    = 4'b0010,
    DO_COMMAND  = 4'b0100,
    DO_RETRY    = 4'b1000   // See whether a refused connection can go on.
  } chore_e;

  function automatic logic is_chore(chore_e chore, chore_e kind);
    return (chore & kind) != '0;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic dwords_t in_dwords(logic [14:0] bytes);
    return bytes[14:2];
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */
endpackage
