// What the parts of the SSD queues share: the DMA address map, and records of SSDs and commands.
package ssd_pkg;
  import bridge_pkg::*;
  import buffer_pkg::*;
  import dma_pkg::*;

  localparam int MaxQueueEntries = 256;
  localparam int RowsPerPage = PageBytes / BeatBytes;

  typedef logic [$clog2(MaxQueueEntries)-1:0] slot_t;
  // Counts a tag's uses, and is never 0 while it is live. It has the bits that a cid_t leaves.
  typedef logic [14-$bits(tag_t):0] generation_t;
  typedef logic [$bits(row_t):0] row_count_t;

  typedef enum logic [2:0] {
    REGION_NONE,
    REGION_ADMIN,
    REGION_SQ,
    REGION_CQ,
    REGION_DATA,
    REGION_PRP_LIST
  } region_e;

  // A row's address. It names the SSD as well as the tag, so both are looked up at once.
  typedef struct packed {
    logic [63:43] zeros_high;
    region_e      region;
    logic [39:32+$bits(ssd_t)] zeros_low;
    ssd_t         ssd;
    generation_t  generation;  // This and the tag are 0 in the regions of queues.
    tag_t         tag;
    row_t         row;
  } address_t;

  typedef struct packed {
    logic        zero;  // The specification reserves an identifier of all ones.
    generation_t generation;
    tag_t        tag;
  } cid_t;

  // Of Read, Write, Compare and Write Zeroes.
  typedef struct packed {
    logic        lr;
    logic        fua;
    logic [3:0]  prinfo;
    logic        deac;
    logic [8:0]  reserved;
    logic [15:0] nlb;
  } io_cdw12_t;

  typedef struct packed {
    logic ad;
    logic idw;
    logic idr;
  } dsm_cdw11_t;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic region_e region_of(address_t address);
    logic of_command = address.region inside {REGION_DATA, REGION_PRP_LIST};
    logic stray = address.zeros_high != '0 || address.zeros_low != '0 ||
                  (!of_command && {address.generation, address.tag} != '0);
    return stray ? REGION_NONE : address.region;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // An SSD's admin area is three pages, of which the two queues use only their first halves.
  typedef enum logic [1:0] {
    ADMIN_DATA,
    ADMIN_SQ,
    ADMIN_CQ,
    ADMIN_NONE
  } admin_part_e;

  typedef struct packed {
    ssd_t                         ssd;
    logic [$clog2(RowsPerPage):0] row;
  } admin_row_t;

  function automatic admin_part_e admin_part_of(row_t row);
    if (row >= row_t'(3 * RowsPerPage)) return ADMIN_NONE;
    return row[7:6] != '0 && row[5] ? ADMIN_NONE : admin_part_e'(row[7:6]);
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic admin_row_t admin_row_of(ssd_t ssd, row_t row);
    return '{ssd: ssd, row: row[7:6] == '0 ? row[6:0] : {1'b1, row[7], row[4:0]}};
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // What the daemon stores about an SSD.
  typedef struct packed {
    logic        reachable;  // It may use DMA.
    logic        running;    // It takes commands.
    requester_t  requester;
    slot_t       last_slot;  // Of both I/O queues; a mask.
    logic [31:0] nsid;
    logic [31:2] sq_doorbell;
    logic [31:2] cq_doorbell;
  } drive_t;

  // What DMA reads need to know of a tag.
  typedef struct packed {
    logic                     live;
    generation_t              generation;
    backend_pkg::submission_t submission;
  } command_t;

  typedef enum logic [2:0] {
    EVENT_DATA,    // A row written to a command's window.
    EVENT_ADMIN,   // A row written to an admin area.
    EVENT_STRAY,   // A row written anywhere else.
    EVENT_CQE,
    EVENT_SUBMIT,
    EVENT_RETIRE,  // One tag's turn in a sweep.
    EVENT_AGE      // The same.
  } event_e;

  // One step of ssd_cmd_tracker. `submission` names the SSD and the tag for every kind.
  typedef struct packed {
    event_e                   kind;
    requester_t               requester;
    generation_t              generation;
    row_t                     row;
    lane_count_t              bytes;
    logic [1:0]               entry;  // Which of the row's four completion entries.
    logic                     phase;
    nvme_pkg::status_t        status;
    backend_pkg::submission_t submission;
  } event_t;

  typedef struct packed {
    ssd_t ssd;
    logic is_cq;
  } doorbell_id_t;

  // A doorbell has a new value.
  typedef struct packed {
    root_port_t   port;
    doorbell_id_t id;
    logic [31:2]  address;
    slot_t        value;
  } ring_t;

  // One-cycle pulses.
  typedef struct packed {
    logic refused_write;
    logic unknown_completion;
    logic short_read;
    logic overdue;
    logic swept;  // The last tag of a sweep.
  } tracker_tally_t;

  // The daemon's access to one dword of the admin areas.
  typedef struct packed {
    logic        write;
    admin_row_t  row;
    logic [3:0]  dword;
    logic [31:0] data;
  } admin_access_t;
endpackage
