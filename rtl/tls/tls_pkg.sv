// TLS 1.3's records (RFC 8446, 5.2), and what the parts that seal and open them exchange.
package tls_pkg;
  import bridge_pkg::*;
  import gcm_pkg::*;

  /* verilator lint_off UNUSEDPARAM */
  localparam int HeaderBytes = 5;
  localparam int MaxTextBytes = 2 ** 14 + 1;
  // What we send ends in its content type and two bytes of padding, so sizes stay in dwords.
  localparam int TrailerBytes = 3;
  localparam int OverheadBytes = HeaderBytes + TrailerBytes + TagBytes;
  localparam logic [7:0] Alert = 8'd21, ApplicationData = 8'd23;
  localparam logic [15:0] LegacyRecordVersion = 16'h0303;

  localparam int RecordPages = build_pkg::SizeRecordPages;
  localparam int RecordPageBytes = 1024;
  /* verilator lint_on UNUSEDPARAM */

  // With its first byte highest.
  typedef struct packed {
    logic [7:0]  opaque_type;
    logic [15:0] legacy_record_version;
    logic [15:0] length;
  } record_header_t;

  typedef enum logic [1:0] {
    TLS_CLEAR,
    TLS_SEAL,
    TLS_OPEN
  } tls_op_e;

  typedef enum logic [2:0] {
    CAUSE_BAD_HEADER,
    CAUSE_TOO_LONG,
    CAUSE_BAD_TAG,
    CAUSE_ALERT,
    CAUSE_NOT_DATA,
    CAUSE_UNFINISHED,
    CAUSE_KEY_SPENT
  } cause_e;

  // A connection's new key for one direction. It holds until it is done.
  typedef struct packed {
    logic           valid;
    logic           keyed;  // Or else the key is zeros, and the connection is without TLS.
    conn_t          conn;
    record_number_t first;
    key_t           key;
  } rekey_t;

  // A record, the first time that it is sent or received.
  typedef struct packed {
    logic        valid;
    conn_t       conn;
    text_bytes_t bytes;
  } key_use_t;

  typedef struct packed {
    logic     rekeyed;  // A pulse.
    key_use_t used;
  } sealing_t;

  // Which record a slice of the framer's is cut from.
  typedef struct packed {
    logic           rekeys;  // There is no slice: the connection's key changes here.
    logic           sealed;
    conn_t          conn;
    record_number_t number;
  } origin_t;

  typedef struct packed {
    logic  any;
    lane_t first;
    lane_t last;
  } lanes_t;

  // What to send of a record, of which `gcm` gives rows `first` to `last`.
  typedef struct packed {
    text_bytes_t bytes;
    text_row_t   first;
    text_row_t   first_sent;
    text_row_t   last;
    lanes_t      header;
    lanes_t      text;  // Its first lane is in row first_sent, and its last in row `last`.
    lanes_t      tag;
  } cut_t;

  // A received record lies in a linked list of pages: its tag in the first row, and then its text.
  typedef logic [$clog2(RecordPages)-1:0] record_page_t;
  typedef logic [$clog2(RecordPages):0] free_pages_t;
  typedef logic [4:0] page_count_t;
  typedef logic [9:0] tenant_t;  // Connections that share a bound on their pages.

  typedef struct packed {
    record_page_t                                 page;
    logic [$clog2(RecordPageBytes/BeatBytes)-1:0] row;
  } record_row_t;

  typedef struct packed {
    record_page_t first;
    page_count_t  taken;
    page_count_t  reserved;  // More than taken, until the record is whole.
  } pages_t;

  typedef enum logic [2:0] {
    NEWS_OPENED,
    NEWS_STORED,   // A whole record.
    NEWS_FAILED,   // With the pages of an unfinished record, as is the next.
    NEWS_CLOSED,
    NEWS_FORGED,   // The record on its way to the parser is at fault.
    NEWS_PARSED,
    NEWS_REFUSED,  // The parser took only `bytes`.
    NEWS_REOPENED
  } news_kind_e;

  // For tls_queues.
  typedef struct packed {
    news_kind_e  kind;
    conn_t       conn;
    cause_e      cause;
    logic        pause;
    text_bytes_t bytes;
    pages_t      pages;
  } news_t;

  // A record to open and give to the parser, or the end of its connection.
  typedef struct packed {
    logic           closed;
    logic           resume;
    conn_t          conn;
    record_number_t number;
    record_page_t   first;
    text_bytes_t    bytes;
    text_bytes_t    skip;  // The parser has these already.
  } opening_t;

  // Of the last byte of a text that is not padding.
  typedef struct packed {
    logic        is_data;
    logic        is_alert;
    text_bytes_t at;  // So the length of the content.
  } content_t;

  function automatic text_row_t row_of(text_bytes_t offset);
    return text_row_t'(offset >> $bits(lane_t));
  endfunction

  function automatic chunk_t chunk_of(beat_t data, lane_t first, lane_t last);
    return '{
      last: 1'b0, lane: first, count: lane_count_t'(last) - lane_count_t'(first) + 1'b1, data: data
    };
  endfunction
endpackage
