// What the parts of the TCP engine tell each other, and the sending side's context.
package tcp_pkg;
  import bridge_pkg::*;
  import byte_stream_pkg::*;

  typedef logic [31:0] seq_t;
  typedef logic [23:0] span_us_t;
  typedef logic [13:0] mss_t;
  typedef logic [22:0] window_t;

  typedef struct packed {
    span_us_t    min_rto;
    span_us_t    max_rto;
    span_us_t    initial_rto;
    span_us_t    min_probe;
    span_us_t    ack_delay;
    logic [5:0]  max_retries;
    logic [19:0] window;
  } settings_t;

  // Agreed in the handshake. Only `mss`, `burst` and `whole` can change later.
  typedef struct packed {
    port_t        port;
    mss_t         mss;
    burst_bytes_t burst;
    logic         whole;  // Segments end between the framer's messages.
    logic [3:0]   snd_scale;
    logic [3:0]   rcv_scale;
    logic         sack;
    logic         ecn;
  } options_t;

  typedef struct packed {
    options_t options;
    seq_t     snd_una;
    seq_t     rcv_nxt;
    window_t  snd_wnd;
  } opening_t;

  typedef struct packed {
    deadline_t send;  // Probe, retransmission or persist. Armed while anything is queued.
    deadline_t ack;
  } timers_t;

  // A black hole drops long segments and passes short ones. It is taken for one when so many
  // resends in a row were lost, each after a probe that arrived.
  /* verilator lint_off UNUSEDPARAM */
  localparam logic [2:0] BlackHoleStrikes = 3'd6;
  /* verilator lint_on UNUSEDPARAM */

  // A time-out may be a peer that pauses. So at first only the first segment is resent, and the
  // congestion window is suspended, not cut, until ACKs tell which it was (after RFC 5682).
  typedef enum logic [1:0] {
    DOUBT_NONE,
    DOUBT_PART,  // More was in flight than was resent. An ACK of any of that shows a pause.
    DOUBT_ALL    // Only a D-SACK of the probe's byte can show one.
  } doubt_e;

  // Byte counts start at snd_una, which keeps them short and free of wrap-around.
  typedef struct packed {
    logic          open;
    logic          scheduled;  // In its port's queue of turns. Outlives the connection.
    logic          parsing;    // Its parser may still have, or get, bytes of it. Outlives it too.
    logic          heard;      // An acceptable segment has come since the daemon last asked.
    options_t      options;
    timers_t       timers;

    seq_t          snd_una;
    stream_bytes_t queued;
    stream_bytes_t sent;       // The furthest ever sent.
    stream_bytes_t flight;     // The framer's cursor; below `sent` after a time-out.
    logic          restart;    // The framer's cursor is stale.
    logic          resend;     // Send the first segment again.
    logic          probe;      // Send the first byte, to force an ACK.
    logic          probed;     // That was tried since the last progress.
    window_t       snd_wnd;
    window_t       max_snd_wnd;
    seq_t          snd_wl1;    // SND.WL2 is always snd_una.

    stream_bytes_t cwnd;
    stream_bytes_t ssthresh;
    stream_bytes_t credit;     // Acknowledged since cwnd last grew in congestion avoidance.
    stream_bytes_t recover;    // RFC 6582; 0 once passed.
    logic          recovering; // Fast recovery, not a time-out's.
    logic [1:0]    dupacks;
    stream_bytes_t sacked;     // The furthest that the peer's SACK blocks have reached.
    doubt_e        doubt;
    mss_t          resent;     // By the time-out that is in doubt.
    logic          eased;      // `recover` was set by an ECN echo, not by a loss.
    logic          cwr_due;

    logic          timing;
    stream_bytes_t timed;
    span_us_t      timed_since;
    logic [26:0]   srtt_x8;    // 0 before the first sample.
    logic [26:0]   rttvar_x4;
    span_us_t      rtt_min;
    span_us_t      rto;
    logic [5:0]    retries;
    logic [2:0]    strikes;    // ACKs in a row of a probe's byte alone.
    logic          warned;     // Of a black hole, since the MSS was last set.

    seq_t          rcv_acked;  // Taken by the framer.
    mss_t          ack_slack;  // Bytes that may still be taken before an ACK is due.
    logic          ack_due;
    logic [2:0]    bare_acks;  // Owed without data, so that the peer counts them as duplicates.
    logic [3:0]    quick_acks; // Deliveries to acknowledge at once, while the peer recovers.
    logic          has_runs;
    logic          withheld;   // The last segment could not have had SACK blocks, for want of room.
    logic          echoing;    // A congestion mark has come, and no CWR since.
    logic          refusing;
    logic          inviting;   // Since a refusal under SACK, nothing was taken or parked.
    logic          paused;
    logic [15:0]   told_window;
  } sender_t;

  typedef enum logic [2:0] {
    DO_ACK,
    DO_RECEIPT,
    DO_PUSH,
    DO_TURN,
    DO_TIMER,
    DO_RESET,
    DO_RELEASE,  // The parser has seen the connection's end.
    DO_COMMAND
  } sender_op_e;

  typedef enum logic [2:0] {
    COMMAND_LOAD,
    COMMAND_OPEN,
    COMMAND_CLOSE,
    COMMAND_LISTEN,
    COMMAND_RESIZE
  } command_e;

  // What a segment's first SACK block says.
  typedef struct packed {
    logic          ahead;     // It has `bytes`, and ends `lead` beyond the ACK number.
    logic          repeated;  // It is a D-SACK of one byte, and so of a probe.
    stream_bytes_t lead;
    burst_bytes_t  bytes;     // Saturates.
  } sack_news_t;

  // Each kind reads only its own fields.
  typedef struct packed {
    sender_op_e   kind;
    command_e     command;
    burst_bytes_t bytes;       // DO_PUSH; DO_RECEIPT, but no more than it takes to make an ACK due.
    logic [20:0]  taken;       // DO_RECEIPT, with the FIN.
    logic         fin;
    logic         refused;
    logic         reopen;
    logic         pause;
    logic         acceptable;  // DO_ACK: the fields below count.
    seq_t         seq;
    seq_t         ack;
    logic [15:0]  window;
    logic         bare;        // Neither data nor FIN.
    logic         answer;      // The segment calls for a duplicate ACK.
    logic         parked;
    logic         has_runs;
    logic         congested;
    logic         ece;
    logic         cwr;
    sack_news_t   sack;
  } sender_op_t;

  typedef struct packed {
    conn_t      conn;
    sender_op_t op;
  } sender_request_t;

  // What an operation does beside changing the context. `bytes` is for `pull` and `send`.
  typedef struct packed {
    logic          done;
    logic          pull;
    pull_kind_e    pull_kind;
    stream_bytes_t bytes;
    logic          send;
    stream_bytes_t send_offset;
    logic          fresh;  // None of the bytes sent were sent before.
    logic          wants_turn;
    logic          gave_up;
    logic          black_hole;
    logic          timeout;
    logic          spurious;
    logic          eased;
    logic          fast_retransmit;
    logic          probe;
  } effects_t;

  // Segments of one connection, back to back. With no bytes, one bare ACK.
  typedef struct packed {
    conn_t        conn;
    port_t        port;
    logic         whole;  // Its pull is.
    mss_t         mss;
    seq_t         seq;
    seq_t         ack;
    logic [15:0]  window;
    burst_bytes_t bytes;
    logic         sacks;  // Only with no bytes.
    logic         ect;
    logic         ece;
    logic         cwr;    // For the first segment.
  } burst_t;

  // A whole burst may bring the withheld start of its first message, so its port is charged for
  // that until the framer has said.
  /* verilator lint_off UNUSEDPARAM */
  localparam burst_bytes_t WithheldCharge = 15'd8192;
  /* verilator lint_on UNUSEDPARAM */

  // Where a connection's sender stands after an operation.
  typedef struct packed {
    logic          opens;
    logic          offers;  // It sent a segment, with `rcv_acked` and `window`.
    seq_t          snd_una;
    stream_bytes_t sent;
    window_t       max_snd_wnd;
    seq_t          rcv_acked;
    logic [15:0]   window;
    logic [3:0]    rcv_scale;
  } standing_t;

  typedef logic [$bits(stream_bytes_t):0] ack_span_t;

  // The numbers that the peer's segments may carry.
  typedef struct packed {
    seq_t      snd_max;
    ack_span_t ack_span;    // How far before snd_max SND.UNA - MAX.SND.WND lies (RFC 5961).
    seq_t      right_edge;  // The furthest that any window of ours has reached.
  } bounds_t;

  typedef enum logic [2:0] {
    RECEIVE_SEGMENT,
    RECEIVE_QUERY,
    RECEIVE_OPEN,
    RECEIVE_REWIND,
    RECEIVE_CLOSE
  } receiver_op_e;

  typedef struct packed {
    conn_t       conn;
    receiver_op_e kind;
    seq_t        rcv_nxt;
  } receiver_order_t;

  // Beyond a gap, a connection keeps this many runs of adjacent bytes. They lie in shared pages.
  localparam int Runs = 4;
  localparam int ParkPages = build_pkg::SizeReorderPages;
  localparam int ParkPageChunks = 16;

  typedef logic [$clog2(ParkPages)-1:0] park_page_t;
  typedef logic [$clog2(ParkPageChunks)-1:0] park_row_t;
  typedef logic [$clog2(ParkPages*ParkPageChunks)-1:0] park_chunks_t;
  typedef logic [$clog2(Runs)-1:0] run_id_t;

  // The low bits of a sequence number, or its distance from another. No window of ours is longer.
  typedef logic [19:0] place_t;

  typedef struct packed {
    logic   used;
    place_t start;
    place_t stop;
  } run_t;

  // No two runs touch, and none touches rcv_nxt.
  typedef struct packed {
    run_t [Runs-1:0]    runs;
    run_id_t [Runs-1:0] recent;  // Each run's number, from the one that a segment met last.
    park_chunks_t       charge;  // At least the rows of the pages that they hold.
  } parked_t;

  // Where a segment's first stretch of new bytes lies among the runs.
  typedef struct packed {
    logic                  fits;      // There is such a stretch, and room to park it.
    logic                  follows;   // It goes on from `run`.
    logic                  precedes;  // `next` goes on from it.
    run_id_t               run;       // That it becomes part of.
    run_id_t               next;
    net_pkg::frame_bytes_t first;     // Within the payload.
    net_pkg::frame_bytes_t stop;
    place_t                reach;     // From rcv_nxt to its end, or to that of `next`.
  } placement_t;

  typedef struct packed {
    conn_t conn;
    seq_t  ack;
  } run_query_t;

  // What to do with a segment's bytes.
  typedef enum logic [1:0] {
    STORE_PASS,
    STORE_JOIN,  // Pass them, and then `run`.
    STORE_PARK,
    STORE_DROP   // There are none: forget the runs.
  } store_op_e;

  typedef struct packed {
    conn_t     conn;
    store_op_e kind;
    run_id_t   run;  // These four are a placement's.
    run_id_t   next;
    logic      follows;
    logic      precedes;
  } store_order_t;

  // The last row that is used in a page.
  typedef struct packed {
    park_page_t page;
    park_row_t  row;
  } page_end_t;

  typedef struct packed {
    park_page_t head;
    page_end_t  tail;
    logic       discards;
  } play_t;

  typedef enum logic [1:0] {
    EVENT_FIN,
    EVENT_RESET,
    EVENT_GAVE_UP,
    EVENT_BLACK_HOLE
  } event_e;

  typedef struct packed {
    conn_t  conn;
    event_e kind;
  } event_t;

  typedef struct packed {
    logic timeout;
    logic spurious;
    logic eased;
    logic fast_retransmit;
    logic probe;
    logic refusal;
  } sender_tally_t;

  function automatic logic any_run(run_t [Runs-1:0] runs);
    logic any = 1'b0;
    for (int i = 0; i < Runs; i++) any |= runs[i].used;
    return any;
  endfunction

  function automatic logic is_before(seq_t a, seq_t b);
    seq_t distance = a - b;
    return $signed(distance) < 0;
  endfunction

  function automatic stream_bytes_t smaller(stream_bytes_t a, stream_bytes_t b);
    return a < b ? a : b;
  endfunction

  function automatic stream_bytes_t larger(stream_bytes_t a, stream_bytes_t b);
    return a < b ? b : a;
  endfunction

  // What is left of `a` after `b`, or 0.
  function automatic stream_bytes_t beyond(stream_bytes_t a, stream_bytes_t b);
    logic [$bits(stream_bytes_t):0] difference = {1'b0, a} - {1'b0, b};
    return difference[$bits(stream_bytes_t)] ? '0 : stream_bytes_t'(difference);
  endfunction

  // The sender, about to send everything again. The peer may have dropped what it has SACKed.
  function automatic sender_t gone_back(sender_t sender);
    sender.flight  = '0;
    sender.restart = 1'b1;
    sender.doubt   = DOUBT_NONE;
    {sender.resend, sender.recovering, sender.dupacks, sender.sacked} = '0;
    return sender;
  endfunction

  // The sender after a time-out that was for loss (RFC 5681, 3.1).
  function automatic sender_t collapsed(sender_t sender, stream_bytes_t loss_window);
    sender.cwnd     = stream_bytes_t'(sender.options.mss);
    sender.ssthresh = loss_window;
    sender.credit   = '0;
    sender.doubt    = DOUBT_NONE;
    sender.cwr_due  = 1'b1;
    return sender;
  endfunction
endpackage
