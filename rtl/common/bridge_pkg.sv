// Sizes of the bridge, the names of what it counts, and the types that every block shares.
package bridge_pkg;
  /* verilator lint_off UNUSEDPARAM */
  localparam int EthPorts = 2;
  localparam int WiredPorts = build_pkg::WiredPorts;  // The ports above have registers, but no MAC.
  localparam int AddressesPerPort = 8;
  localparam int RootPorts = 2;
  localparam int Ssds = build_pkg::SizeSsds;
  localparam int Namespaces = build_pkg::SizeNamespaces;
  localparam int Connections = build_pkg::SizeConnections;
  localparam int QueueEntries = build_pkg::SizeQueueEntries;
  localparam int Tags = build_pkg::SizeTags;
  localparam int PagesPerPool = build_pkg::SizePagesPerPool;
  localparam int MaxQueueDepth = 128;
  localparam int PageBytes = 4096;
  localparam int MaxTransferBytes = 128 * 1024;
  localparam int MaxFrameBytes = 9216;
  localparam int BeatBytes = 64;
  localparam int UltraRows = 4096;  // Of one UltraRAM, 72 bits each.
  // The style of a RAM that is wide, and fills a quarter of an UltraRAM's rows at most.
  localparam ShallowStyle = build_pkg::ShallowRams;
  localparam int BankedLatency = 4;  // Of a banked_ram.
  /* verilator lint_on UNUSEDPARAM */

  typedef logic [$clog2(EthPorts)-1:0] port_t;
  typedef logic [$clog2(Ssds)-1:0] ssd_t;
  typedef logic [$clog2(Connections)-1:0] conn_t;
  typedef logic [$clog2(Tags)-1:0] tag_t;
  typedef logic [$clog2(MaxTransferBytes):0] transfer_bytes_t;
  typedef logic [7:0] gbps_t;

  // How far a port's receiver has come, and what it hears. A MAC that cannot tell leaves zeros.
  typedef struct packed {
    logic fec_corrected;    // One cycle for each codeword, as is the next.
    logic fec_uncorrected;
    logic high_error_rate;
    logic remote_fault;     // The partner says that it cannot hear this port.
    logic aligned;
    logic fec_lock;
  } eth_signal_t;

  typedef logic [31:0] time_us_t;  // Wraps: compare differences, never values.

  typedef struct packed {
    logic     armed;
    time_us_t at;
  } deadline_t;

  typedef logic [BeatBytes-1:0][7:0] beat_t;  // The first byte is lane 0.
  typedef logic [BeatBytes-1:0] lane_mask_t;
  typedef logic [$clog2(BeatBytes)-1:0] lane_t;
  typedef logic [$clog2(BeatBytes):0] lane_count_t;

  // Adjacent bytes of a stream, wherever they happen to lie in a beat. Never empty. Only behind
  // a parser may they wrap around from the last lane to the first.
  typedef struct packed {
    logic        last;  // Of a frame or a delivery, on streams that have those.
    lane_t       lane;
    lane_count_t count;
    beat_t       data;
  } chunk_t;

  // A ones-complement sum of 16-bit words, whose carries may not have been folded in yet.
  typedef logic [23:0] word_sum_t;

  // Comes with a chunk of a run of `bytes` bytes: with its last, or with a whole row that the rest
  // follow without a pause. It has the sum of the run's words, each with its first byte lowest.
  typedef struct packed {
    logic        valid;
    logic [14:0] bytes;
    word_sum_t   sum;
  } forecast_t;

  // The register bus. `valid` and `ack` are one-cycle pulses; one access is outstanding at most.
  // The address holds until the `ack`. Without `ack` a response is all zeros, so they merge by OR.
  typedef struct packed {
    logic        valid;
    logic        write;
    logic [19:0] addr;   // Bytes, within the block.
    logic [31:0] wdata;
  } reg_req_t;

  typedef struct packed {
    logic        ack;
    logic        error;
    logic [31:0] rdata;
  } reg_rsp_t;

  function automatic logic has_passed(deadline_t deadline, time_us_t now);
    return deadline.armed && $signed(now - deadline.at) >= 0;
  endfunction

  // One step of a ones-complement sum; two always suffice.
  function automatic logic [16:0] fold(logic [31:0] sum);
    return 17'(sum[31:16]) + 17'(sum[15:0]);
  endfunction

  // The lanes below `count`.
  function automatic lane_mask_t lanes_below(lane_count_t count);
    return ~({BeatBytes{1'b1}} << count);
  endfunction

  // As gates: a carry chain is slower than LUTs at this width.
  function automatic logic at_most(lane_count_t a, lane_count_t b);
    logic result = 1'b1;
    for (int i = 0; i < $bits(lane_count_t); i++) result = a[i] == b[i] ? result : b[i];
    return result;
  endfunction

  // How many beats hold `bytes` bytes that start in lane 0.
  function automatic logic [8:0] beats_for(logic [13:0] bytes);
    return 9'((15'(bytes) + 15'(BeatBytes - 1)) >> $clog2(BeatBytes));
  endfunction

  // `data` with the lanes outside `mask` cleared.
  function automatic beat_t keep_lanes(beat_t data, lane_mask_t mask);
    beat_t kept;
    for (int i = 0; i < BeatBytes; i++) kept[i] = data[i] & {8{mask[i]}};
    return kept;
  endfunction
endpackage
