// The wires between the parts of bridge_core: one struct for each direction of a seam. A `ready`
// travels against its stream. The package named with each seam holds its contract.
package seam_pkg;
  import bridge_pkg::*;
  import buffer_pkg::*;
  import entry_pkg::*;
  import fabric_pkg::*;
  import net_pkg::*;

  // What a part tells management. It leaves all else zero, so that reports merge by OR.
  typedef struct packed {
    reg_rsp_t                                      rsp;
    mgmt_pkg::irqs_t                               irqs;
    logic                                          busy;
    profile_pkg::probe_t [profile_pkg::Stages-1:0] probes;
  } report_t;

  // The network block and TCP: net_pkg.

  typedef struct {
    logic        segment_valid;
    rx_segment_t segment;
    logic        beat_valid;
    frame_beat_t beat;
    logic        segment_ready;
    logic        chunk_ready;
    logic        queued_valid;
    tx_queued_t  queued;
    port_level_t level[EthPorts];
  } net_to_tcp_t;

  typedef struct {
    logic        segment_valid;
    tx_segment_t segment;
    logic        chunk_valid;
    chunk_t      chunk;
    forecast_t   forecast;
    logic        segment_ready;
    logic        beat_ready;
    logic        backed_up;
  } tcp_to_net_t;

  // The network block and RoCEv2: net_pkg.

  typedef struct {
    logic        packet_valid;
    rx_packet_t  packet;
    logic        beat_valid;
    frame_beat_t beat;
    logic        packet_ready;
    logic        chunk_ready;
    port_level_t level[EthPorts];
  } net_to_roce_t;

  typedef struct {
    logic       packet_valid;
    tx_packet_t packet;
    logic       chunk_valid;
    chunk_t     chunk;
    logic       steady;
    logic       packet_ready;
    logic       beat_ready;
  } roce_to_net_t;

  // An RDMA transport and nvme_rdma: rdma_pkg.

  typedef struct {
    logic               claim_valid;
    conn_t              claim_conn;
    rdma_pkg::spare_use_t spare_use;
    logic               arrival_valid;
    rdma_pkg::arrival_t arrival;
    logic               chunk_valid;
    chunk_t             chunk;
    logic               work_ready;
  } from_carrier_t;

  typedef struct {
    logic             receive_room;
    logic             grant_valid;
    rdma_pkg::grant_t grant;
    rdma_pkg::spare_t spare;
    logic             work_valid;
    rdma_pkg::work_t  work;
    logic             arrival_ready;
    logic             chunk_ready;
  } to_carrier_t;

  // A source of commands and the target: fabric_pkg.

  typedef struct {
    logic        cmd_valid;
    fabric_cmd_t cmd;
    logic [1:0]  slot_want;
    logic [1:0]  slot_take;
    logic        fetched_valid;
    fetched_t    fetched;
    logic        released_valid;
    tag_t        released;
    logic        op_ready;
  } from_fabric_t;

  typedef struct {
    slot_offer_t  slot_offer[2];
    logic         slot_hold_valid;
    slot_hold_t   slot_hold;
    logic         slot_credit_valid;
    slot_credit_t slot_credit;
    logic         op_valid;
    fabric_op_t   op;
    logic         cmd_ready;
    logic         fetched_ready;
    logic         released_ready;
  } to_fabric_t;

  // What the target must know of connections. An entry_reply_t comes back for each ask: entry_pkg.
  typedef struct {
    entry_ask_t         ask[Askers];
    backlog_t           backlog;
    logic               stream_valid;
    conn_t              stream_conn;
    logic [Engines-1:0] broken_valid;
    conn_t              broken[Engines];
    logic [EthPorts-1:0] port_stalled;
  } connections_t;

  // A source of commands and the buffer: buffer_pkg, and fabric_buffer_mux for what shares it.

  typedef struct {
    logic          write_valid;
    buffer_write_t write;
    logic          read_valid;
    buffer_addr_t  read;
    logic          read_steady;
    logic          read_quiet;
  } to_buffer_t;

  typedef struct {
    logic         data_valid;
    beat_t        data;
    payload_sum_t sum;
    logic         write_ready;
    logic         read_ready;
    logic         read_yield;
    logic         others_quiet;
  } from_buffer_t;
endpackage
