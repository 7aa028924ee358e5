// What the stages of the target tell each other. docs/design/target.md shows how they connect.
package target_pkg;
  import bridge_pkg::*;
  import nvme_pkg::*;
  import page_pkg::*;

  localparam int Hosts = Connections / 2;  // A host with I/O has two queues at least.
  localparam int IoSlots = build_pkg::ShareCapsulePages;
  localparam int SlotsPerHolder = 128;
  localparam int Aborts = 4;
  localparam int ComparatorPages = 8;  // Of the pool to the network.
  localparam int Regions = 64;  // For each SSD.

  typedef logic [$clog2(QueueEntries)-1:0] entry_t;
  typedef logic [$clog2(Namespaces)-1:0] ns_t;
  typedef logic [$clog2(MaxQueueDepth)-1:0] queue_index_t;
  typedef logic [$clog2(IoSlots):0] slot_count_t;
  typedef logic [47:0] lba_t;
  typedef logic [11:0] count_t;
  typedef logic [$clog2(Hosts)-1:0] host_t;
  typedef logic [41:0] timeout_t;  // In microseconds. Holds any KATO.
  typedef logic [$clog2(MaxTransferBytes/512):0] sectors_t;
  typedef logic [$clog2(Regions)-1:0] region_t;

  // The daemon's tables. target_regs.rdl describes their fields and the operations.

  typedef enum logic [4:0] {
    LOAD_QUEUE,
    STORE_QUEUE,
    LOAD_MAP,
    STORE_MAP,
    LOAD_NAMESPACE,
    STORE_NAMESPACE,
    LOAD_SSD,
    STORE_SSD,
    COMPLETE,
    FETCH,
    PARK,
    DEFER,
    ANSWER,
    CLEAR_HALT,
    STORE_KEEP_ALIVE,
    LOAD_CACHE,
    STORE_CACHE,
    STORE_RATE,
    FENCE
  } control_op_e;

  // `valid` is a pulse. The rest, and all staging registers, hold until the operation is done.
  typedef struct packed {
    logic        valid;
    control_op_e op;
    conn_t       index;
    ns_t         ns;
  } control_t;

  typedef enum logic [1:0] {
    QUEUE_OFF,
    QUEUE_NEW,
    QUEUE_ADMIN,
    QUEUE_IO
  } queue_state_e;

  typedef struct packed {
    queue_state_e state;
    logic         no_sqhd;
    port_t        port;
    queue_index_t sqsize;  // Zero-based.
    conn_t        controller;
    host_t        host;
    logic [15:0]  sqid;
  } queue_t;

  typedef enum logic [1:0] {
    HALT_NONE,
    HALT_OVERFLOW,
    HALT_BROKEN,
    HALT_SILENT
  } halt_e;

  typedef struct packed {
    logic [9:0] in_flight;
    halt_e      halted;
  } queue_status_t;

  typedef struct packed {
    logic unflushed;
    logic lost;
  } cache_state_t;

  // Who shares the pools: each member means so many or more.
  typedef struct packed {
    logic two_ports;
    logic two_hosts;
    logic three_hosts;
  } sharing_t;

  typedef enum logic [2:0] {
    ACCESS_NONE,
    ACCESS_ALL,
    ACCESS_READ_ONLY,
    ACCESS_WRITES_RESERVED,
    ACCESS_RESERVED,
    ACCESS_PERSISTENT_LOSS,
    ACCESS_INACCESSIBLE,
    ACCESS_TRANSITION
  } access_e;

  typedef struct packed {
    access_e access;
    logic    visible;
  } map_t;

  typedef struct packed {
    conn_t controller;
    ns_t   ns;
  } map_key_t;

  // What becomes of a command that changes data, that flushes, or that does neither.
  function automatic status_t refusal(access_e access, logic changes, logic flushes);
    unique case (access)
      ACCESS_NONE: return StatusInvalidNamespace;
      ACCESS_ALL: return StatusSuccess;
      ACCESS_READ_ONLY: return changes ? StatusNamespaceWriteProtected : StatusSuccess;
      ACCESS_WRITES_RESERVED: return changes || flushes ? StatusReservationConflict : StatusSuccess;
      ACCESS_RESERVED: return StatusReservationConflict;
      ACCESS_PERSISTENT_LOSS: return StatusAnaPersistentLoss;
      ACCESS_INACCESSIBLE: return StatusAnaInaccessible;
      ACCESS_TRANSITION: return StatusAnaTransition;
    endcase
  endfunction

  function automatic logic changes_data(logic [7:0] opc);
    return opc inside {OpcWrite, OpcWriteZeroes, OpcDatasetManagement};
  endfunction

  // The time that a namespace's rate limit allows for each of these. 0 is no limit.
  typedef struct packed {
    logic [31:0] command;  // In units of 2^-12 us.
    logic [26:0] sector;   // For 512 bytes, in units of 2^-16 us.
  } rate_t;

  typedef struct packed {
    conn_t       conn;
    logic [15:0] cid;
  } command_id_t;

  typedef struct packed {
    logic is_local;  // No SSD is involved; `ssd` is then 0.
    ssd_t ssd;
  } backend_t;

  localparam backend_t LocalBackend = '{is_local: 1'b1, ssd: '0};

  typedef struct packed {
    logic        enabled;
    backend_t    backend;
    logic        block_4k;
    logic        compare;
    logic        write_zeroes;
    logic        dsm;
    logic        fused;
    page_count_t max_pages;
    lba_t        offset;
    lba_t        size;
  } namespace_t;

  typedef struct packed {
    status_t         status;
    logic [15:0]     cid;
    logic [31:0]     dw0;
    logic [31:0]     dw1;
    transfer_bytes_t length;
  } daemon_reply_t;

  // Parts of the NVMe commands that the target reads.

  typedef struct packed {
    logic        lr;
    logic        fua;
    logic [3:0]  prinfo;
    logic        deac;
    logic [8:0]  other;
    logic [15:0] nlb;
  } io_cdw12_t;

  typedef struct packed {
    logic [28:0] reserved;
    logic        ad;
    logic [1:0]  hints;
    logic [23:0] reserved_cdw10;
    logic [7:0]  nr;
  } dsm_cdw11_cdw10_t;

  localparam int DsmRangeBytes = 16;

  // A command on its way.

  // Where a command's tag and pages come from. The first three are scheduled by SSD too.
  typedef enum logic [2:0] {
    SHARE_READ,
    SHARE_WRITE,         // Solicited.
    SHARE_BARE,          // I/O without data, and refusals and answers on I/O queues.
    SHARE_REPLY,         // Keep Alive, and refusals and answers on other queues.
    SHARE_DAEMON_READ,   // Also the daemon's commands without data.
    SHARE_DAEMON_WRITE,
    SHARE_SLOT_IO,
    SHARE_SLOT_ADMIN
  } share_e;

  localparam int Shares = 8;
  localparam int IoShares = 3;
  localparam int QueuedShares = 6;

  function automatic logic is_io(share_e share);
    return share inside {SHARE_READ, SHARE_WRITE, SHARE_BARE};
  endfunction

  function automatic logic is_slot(share_e share);
    return share inside {SHARE_SLOT_IO, SHARE_SLOT_ADMIN};
  endfunction

  function automatic logic uses_to_net(share_e share);
    return share inside {SHARE_READ, SHARE_DAEMON_READ};
  endfunction

  function automatic logic uses_to_ssd(share_e share);
    return share inside {SHARE_WRITE, SHARE_DAEMON_WRITE, SHARE_SLOT_IO, SHARE_SLOT_ADMIN};
  endfunction

  typedef enum logic [1:0] {
    ROUTE_REPLY,  // Nothing to do but answer.
    ROUTE_DAEMON,
    ROUTE_IO,
    ROUTE_DSM
  } route_e;

  // What a command is counted against from its arrival to its end.
  typedef struct packed {
    logic     slot;
    backend_t backend;
    logic     mapped;
    ns_t      ns;
  } usage_t;

  // The response to a write that has run ahead of its rate limit.
  typedef struct packed {
    command_id_t id;
    status_t     status;
    ns_t         ns;
    sectors_t    sectors;
  } postponed_t;

  typedef struct packed {
    fabric_pkg::fabric_cmd_t cmd;
    logic                    answer;     // To a command that has ended, with dw0 in cdw10.
    logic                    postponed;  // That answer is a postponed_t, with sectors in cdw11.
    queue_state_e            state;
    port_t                   port;
    host_t                   host;
    conn_t                   controller;
    logic                    found;  // The controller has a namespace with that NSID.
    ns_t                     index;
    namespace_t              ns;
  } arrival_t;

  // In a fused pair, with the values of FUSE.
  typedef enum logic [1:0] {
    ROLE_ALONE,
    ROLE_COMPARE,
    ROLE_WRITE
  } role_e;

  // What became of the command after a fused Compare.
  typedef enum logic [1:0] {
    SEQUEL_AWAITED,  // It has yet to come, or it is the pair's Write.
    SEQUEL_MISSING,
    SEQUEL_INVALID,
    SEQUEL_FAILED
  } sequel_e;

  typedef struct packed {
    role_e  role;
    entry_t pair;        // The Compare's entry.
    logic   reads_back;  // The SSD has no Compare, so target_comparator does it.
    logic   block_4k;
  } fusion_t;

  typedef struct packed {
    entry_t      id;
    page_count_t cost;
    share_e      share;
    backend_t    backend;
    port_t       port;  // These two come last: the scheduler stores them once for a connection.
    host_t       host;
  } ticket_t;

  // The fields of an SQE that hardware reads.
  typedef struct packed {
    logic [7:0]   opc;
    logic [7:0]   flags;
    logic [15:0]  cid;
    logic [31:0]  nsid;
    logic [127:0] dptr;
    logic [31:0]  cdw10;
    logic [31:0]  cdw11;
    logic [31:0]  cdw12;
  } sqe_head_t;

  // The others, which only the daemon reads.
  typedef struct packed {
    logic [31:0] cdw2;
    logic [31:0] cdw3;
    logic [63:0] mptr;
    logic [31:0] cdw13;
    logic [31:0] cdw14;
    logic [31:0] cdw15;
  } sqe_rest_t;

  localparam int PlacementBits = $bits(time_us_t) + $bits(conn_t) + 2 * $bits(lba_t)
      + $bits(ticket_t) + $bits(sectors_t) + $bits(fusion_t) + 1;

  // What admission has found out about a command for a namespace.
  typedef struct packed {
    logic [$bits(sqe_rest_t)-PlacementBits-1:0] unused;
    ticket_t  ticket;
    sectors_t sectors;
    logic     postpones;  // It has a slot and a rate limit, so its response waits instead of it.
    fusion_t  fusion;
    time_us_t arrived;
    conn_t    controller;
    lba_t     slba;  // On the SSD. For Dataset Management, the namespace's first block.
    lba_t     namespace_blocks;
  } placement_t;

  // The contents of a queue entry. It fills eight URAM words, hence the union.
  typedef struct packed {
    conn_t           conn;
    logic            accepted;  // Otherwise it only brings a slot back.
    logic            answer;
    route_e          route;
    status_t         status;
    usage_t          usage;
    transfer_bytes_t length;
    sqe_head_t       head;
    union packed {
      sqe_rest_t  rest;  // With ROUTE_DAEMON.
      placement_t placement;
    } tail;
  } command_t;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic sqe_head_t head_of(sqe_t sqe);
    return '{
        opc: sqe.opc, flags: {sqe.psdt, sqe.reserved, sqe.fuse}, cid: sqe.cid, nsid: sqe.nsid,
        dptr: sqe.dptr, cdw10: sqe.cdw10, cdw11: sqe.cdw11, cdw12: sqe.cdw12
    };
  endfunction

  function automatic sqe_rest_t rest_of(sqe_t sqe);
    return '{sqe.cdw2, sqe.cdw3, sqe.mptr, sqe.cdw13, sqe.cdw14, sqe.cdw15};
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic sqe_t sqe_of(sqe_head_t head, sqe_rest_t rest);
    return {
        rest.cdw15, rest.cdw14, rest.cdw13, head.cdw12, head.cdw11, head.cdw10, head.dptr,
        rest.mptr, rest.cdw3, rest.cdw2, head.nsid, head.cid, head.flags, head.opc
    };
  endfunction

  // A waiting command. Its cost is its pages, or 1 if it needs none.
  typedef struct packed {
    entry_t      id;
    page_count_t cost;
    port_t       port;
    host_t       host;
  } claim_t;

  typedef struct packed {
    conn_t   conn;
    ticket_t ticket;
  } recalled_t;

  // A command that waits for its namespace's rate limit.
  typedef struct packed {
    recalled_t waiter;
    sectors_t  sectors;
  } limited_t;

  typedef struct packed {
    host_t      host;
    logic [1:0] share;
  } host_key_t;

  // For one share of I/O. A holder may claim while it has less than its limit.
  typedef struct packed {
    count_t [EthPorts-1:0] path;   // A host, on each port.
    count_t                host;   // On both.
    count_t                ssd;
    page_count_t           spare;  // The largest command that the pool has room for.
    logic                  ample;  // It has room for any, even after the claims that it lags by.
  } share_limits_t;

  typedef struct packed {
    logic        to_host;
    logic        to_ssd;
    host_t       host;
    port_t       port;
    backend_t    backend;
    logic [1:0]  share;
    page_count_t cost;
  } share_credit_t;

  typedef struct packed {
    entry_t entry;
    tag_t   tag;
  } tagged_entry_t;

  typedef struct packed {
    logic        valid;
    share_e      share;
    page_count_t cost;
  } charge_t;

  // All that a tag must give back.
  typedef struct packed {
    conn_t       conn;
    logic        accepted;
    share_e      share;
    page_count_t cost;
    logic        mapped;
    port_t       port;  // These two only for the shares of I/O that are claimed.
    host_t       host;
  } holding_t;

  typedef enum logic [1:0] {
    EFFECT_NONE,
    EFFECT_WRITES,  // It changes data, which may stay in the SSD's cache.
    EFFECT_FLUSHES
  } effect_e;

  // Whose command it is, if it is for an SSD.
  typedef struct packed {
    map_key_t key;
    effect_e  effect;
  } origin_t;

  // The blocks that a fused pair must keep other commands from. A region is 256 blocks, so a
  // Write reaches at most one beyond that in which it starts. An SSD's regions are numbered
  // modulo Regions.
  typedef enum logic [1:0] {
    SPAN_NONE,
    SPAN_REGION,
    SPAN_SSD
  } span_e;

  typedef struct packed {
    span_e   span;
    region_t region;
  } extent_t;

  // A command is on its way to its SSD, or is back. Both are pulses, never in two cycles running.
  typedef struct packed {
    logic    enters;
    logic    leaves;
    ssd_t    ssd;
    tag_t    tag;
    extent_t extent;
    logic    compares;  // It is a pair's Compare,
    logic    failed;    // and its Write must not follow.
  } passage_t;

  // Half of a fused pair, or a write to an SSD on which a pair has a lock.
  typedef struct packed {
    tag_t    tag;
    conn_t   conn;
    ssd_t    ssd;
    extent_t extent;
    fusion_t fusion;
    logic    corrupt;  // Its data failed its digest.
  } contender_t;

  // A command that waits only for its SSD's limit.
  typedef struct packed {
    tag_t    id;
    logic    cost;
    conn_t   conn;
    origin_t origin;
  } ready_t;

  typedef struct packed {
    holding_t           holding;
    entry_t             entry;
    route_e             route;
    usage_t             usage;
    origin_t            origin;
    extent_t            extent;
    fusion_t            fusion;
    logic               postpones;
    meter_pkg::sample_t sample;
  } account_t;

  typedef struct packed {
    sgl_keyed_t      remote;
    transfer_bytes_t length;
    logic [15:0]     cid;
    logic [31:0]     dw0;
    ns_t             ns;
  } return_path_t;

  typedef struct packed {
    logic [7:0]      opc;
    lba_t            slba;
    logic [15:0]     nlb;
    logic            fua;
    logic            lr;
    logic            deac;
    transfer_bytes_t length;
    logic [15:0]     cid;
  } ssd_command_t;

  // A command that has its tag, for the stages that keep records by tag. `valid` is a pulse.
  typedef struct packed {
    logic valid;
    tag_t tag;
  } launch_t;

  typedef enum logic [3:0] {
    EV_START,
    EV_FETCH,
    EV_FETCHED,
    EV_RANGES_CHECKED,
    EV_PAIRED,     // A fused Compare waits for its host no longer.
    EV_CLEARED,    // No lock stands in its way.
    EV_COMPLETED,  // By the SSD.
    EV_REFUSED,    // At the last check, with a status.
    EV_WITHHELD,   // At the last check, because its host may have given it up.
    EV_RESPOND,
    EV_SEND,
    EV_ABANDON     // End without a word to the host.
  } event_kind_e;

  typedef struct packed {
    tag_t        tag;
    event_kind_e kind;
    status_t     status;
    logic        from_daemon;  // The completion's dwords and length are in daemon_reply_t.
    logic        compared;     // It comes a second time, from target_comparator.
  } event_t;

  // A fused Compare that went to its SSD as a Read, and what became of that.
  typedef struct packed {
    event_t outcome;
    ssd_t   ssd;
    logic   block_4k;
  } read_back_t;

  typedef enum logic [2:0] {
    SAY_FETCH,
    SAY_SEND,
    SAY_RESPOND,
    SAY_LATER,
    SAY_NOTHING
  } message_kind_e;

  typedef struct packed {
    tag_t          tag;
    message_kind_e kind;
    status_t       status;
    logic          zeros;
    logic          from_daemon;
  } message_t;

  typedef struct packed {
    message_t    message;
    conn_t       conn;
    logic        live;  // The queue is on.
    logic [15:0] sqid;
    logic [15:0] sqhd;
  } stamped_t;

  typedef enum logic [1:0] {
    ARRIVE_COMMAND,
    ARRIVE_ANSWER,
    ARRIVE_DISCARD
  } arrive_kind_e;

  typedef struct packed {
    conn_t conn;
    halt_e cause;
  } halt_t;

  typedef enum logic [2:0] {
    TIMER_LOOK,
    TIMER_HEARD,
    TIMER_SET,
    TIMER_CLEAR,
    TIMER_EXPIRE
  } timer_kind_e;

  typedef struct packed {
    timer_kind_e kind;
    conn_t       controller;
    conn_t       conn;
  } timer_op_t;

  typedef struct packed {
    tagged_entry_t command;
    logic          from_host;
    logic          has_data;
  } mail_t;

  typedef struct packed {
    logic            valid;
    logic            from_host;
    logic            has_data;
    conn_t           conn;
    transfer_bytes_t length;
    sqe_t            sqe;
  } mailbox_t;

  typedef struct packed {
    count_t read_pages;
    count_t write_pages;
    count_t daemon_read_pages;
    count_t daemon_write_pages;
    count_t tags;
  } levels_t;
endpackage
