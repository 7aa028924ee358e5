// Judges a command: its status, its route and what it needs. The result follows a change of
// in_i by three cycles of valid_i, but usage_o follows at once.
module target_check
  import bridge_pkg::*;
  import nvme_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic            clk_i,

  input  logic            valid_i,
  input  arrival_t        in_i,
  // These three are needed one cycle later.
  input  access_e         access_i,
  input  status_t         pair_fault_i,
  input  logic            crowded_i,

  output usage_t          usage_o,
  output status_t         status_o,
  output route_e          route_o,
  output role_e           role_o,
  output share_e          share_o,  // Means nothing for a command with a slot.
  output page_count_t     cost_o,
  output transfer_bytes_t length_o,
  output lba_t            slba_o    // On the SSD.
);
  localparam int PageBits = $clog2(PageBytes);

  typedef logic [$bits(lba_t):0] lba_sum_t;
  typedef logic [28:0] block_bytes_t;  // 65,536 blocks of 4 KiB.

  sqe_t             sqe;
  sgl_keyed_t       sgl;
  io_cdw12_t        cdw12;
  dsm_cdw11_cdw10_t dsm;
  logic [63:0]      slba;
  logic             io, is_rare;

  assign sqe        = in_i.cmd.sqe;
  assign sgl        = sqe.dptr;
  assign cdw12      = sqe.cdw12;
  assign dsm        = {sqe.cdw11, sqe.cdw10};
  assign slba       = {sqe.cdw11, sqe.cdw10};
  assign io         = !in_i.answer && in_i.state == QUEUE_IO && sqe.opc != OpcFabrics && !is_rare;
  assign is_rare    = sqe.fuse == '0 && ((sqe.opc == OpcFlush && sqe.nsid == '1) || sqe.opc inside {
      OpcReservationRegister, OpcReservationReport, OpcReservationAcquire, OpcReservationRelease});

  always_comb begin
    usage_o.slot    = in_i.cmd.has_slot;
    usage_o.mapped  = in_i.found && in_i.ns.enabled && io;
    usage_o.ns      = in_i.index;
    usage_o.backend = usage_o.mapped ? in_i.ns.backend : LocalBackend;
  end

  // First cycle: decode and add.
  logic         io_q, keep_alive_q, known_q, supported_q, changes_q, flushes_q, is_dsm_q;
  logic         fuses_well_q, one_block_q;
  logic         has_range_q, moves_blocks_q, from_host_q, to_host_q, slba_huge_q, sgl_empty_q;
  lba_sum_t     last_q;
  block_bytes_t bytes_q;
  page_count_t  pages_q;

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      io_q           <= io;
      keep_alive_q   <= in_i.state == QUEUE_ADMIN && sqe.opc == OpcKeepAlive && sqe.fuse == '0;
      is_dsm_q       <= sqe.opc == OpcDatasetManagement;
      has_range_q    <= sqe.opc inside {OpcRead, OpcWrite, OpcCompare, OpcWriteZeroes};
      moves_blocks_q <= sqe.opc inside {OpcRead, OpcWrite, OpcCompare};
      // A Fabrics command's direction is in FCTYPE, which lies where the NSID would.
      {to_host_q, from_host_q} <= sqe.opc == OpcFabrics ? sqe.nsid[1:0] : sqe.opc[1:0];

      known_q     <= 1'b1;
      supported_q <= 1'b1;
      case (sqe.opc)
        OpcFlush, OpcRead, OpcWrite: ;
        OpcCompare: supported_q <= (in_i.ns.compare && !in_i.ns.backend.is_local) || sqe.fuse != '0;
        OpcWriteZeroes: supported_q <= in_i.ns.write_zeroes;
        OpcDatasetManagement: supported_q <= in_i.ns.dsm;
        default: known_q <= 1'b0;
      endcase

      changes_q    <= changes_data(sqe.opc);
      flushes_q    <= sqe.opc == OpcFlush;
      one_block_q  <= cdw12.nlb == '0;
      fuses_well_q <= in_i.ns.fused && !in_i.ns.backend.is_local
          && {sqe.fuse, sqe.opc} inside {{FuseFirst, OpcCompare}, {FuseSecond, OpcWrite}};

      slba_huge_q <= slba[63:$bits(lba_t)] != '0;
      last_q      <= lba_sum_t'(lba_t'(slba)) + lba_sum_t'(cdw12.nlb);
      bytes_q     <= (block_bytes_t'(cdw12.nlb) + 1'b1) << (in_i.ns.block_4k ? 12 : 9);
      sgl_empty_q <= sgl.length == '0;
      pages_q     <= page_count_t'((sgl.length + 24'(PageBytes - 1)) >> PageBits);
    end
  end

  // Second cycle: compare.
  logic    too_long_q, bad_length_q, out_of_range_q, has_data_q;
  status_t access_q, fusing_q, denial;

  assign denial = refusal(access_i, changes_q, flushes_q);

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      has_data_q     <= (from_host_q || to_host_q) && !sgl_empty_q;
      out_of_range_q <= io_q && has_range_q && (slba_huge_q || last_q >= lba_sum_t'(in_i.ns.size));
      slba_o         <= (has_range_q ? lba_t'(slba) : '0) + in_i.ns.offset;

      if (!io_q) begin
        too_long_q   <= (from_host_q || to_host_q) && sgl.length > 24'(MaxTransferBytes);
        bad_length_q <= (from_host_q || to_host_q) && sgl.length[1:0] != '0;
      end else if (moves_blocks_q) begin
        too_long_q   <= bytes_q > block_bytes_t'(in_i.ns.max_pages) << PageBits;
        bad_length_q <= bytes_q != block_bytes_t'(sgl.length);
      end else begin
        too_long_q   <= 1'b0;
        // Linux sends a whole page of ranges, whatever their number.
        bad_length_q <= !is_dsm_q ? !sgl_empty_q
            : sgl.length > 24'(PageBytes) || sgl.length[1:0] != '0
              || sgl.length / 24'(DsmRangeBytes) <= 24'(dsm.nr);
      end

      if (!io_q) access_q <= StatusSuccess;
      else if (!known_q) access_q <= StatusInvalidOpcode;
      else if (!in_i.found || !in_i.ns.enabled) access_q <= StatusInvalidNamespace;
      else if (denial != StatusSuccess) access_q <= denial;
      else access_q <= supported_q ? StatusSuccess : StatusInvalidOpcode;

      if (!io_q || sqe.fuse == '0) fusing_q <= StatusSuccess;
      else if (!fuses_well_q) fusing_q <= StatusInvalidField;
      else if (sqe.fuse == FuseFirst) begin
        fusing_q <= !one_block_q ? StatusAtomicWriteUnitExceeded
                    : crowded_i ? StatusNamespaceNotReady : StatusSuccess;
      end else if (pair_fault_i != StatusSuccess) fusing_q <= pair_fault_i;
      else fusing_q <= one_block_q ? StatusSuccess : StatusInvalidField;
    end
  end

  // Third cycle: the first fault decides.
  logic    refused, misdirected;
  status_t status;

  assign misdirected = in_i.cmd.has_slot && has_data_q && !from_host_q;

  always_comb begin
    refused = 1'b1;
    status  = StatusSuccess;
    if (in_i.answer || in_i.cmd.status != StatusSuccess) status = in_i.cmd.status;
    else if (access_q != StatusSuccess) status = access_q;
    else if (fusing_q != StatusSuccess) status = fusing_q;
    else if (too_long_q) status = StatusInvalidField;
    else if (bad_length_q) status = StatusDataSglLengthInvalid;
    else if (misdirected) status = StatusSglDescriptorTypeInvalid;
    else if (out_of_range_q) status = StatusLbaOutOfRange;
    else refused = 1'b0;
  end

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      status_o <= status;
      role_o   <= refused || !io_q ? ROLE_ALONE : role_e'(sqe.fuse);
      length_o <= has_data_q && !refused ? transfer_bytes_t'(sgl.length) : '0;
      cost_o   <= has_data_q && !refused ? pages_q : page_count_t'(1);
      if (refused || keep_alive_q) begin
        route_o <= ROUTE_REPLY;
        share_o <= in_i.state == QUEUE_IO ? SHARE_BARE : SHARE_REPLY;
      end else if (io_q) begin
        route_o <= is_dsm_q ? ROUTE_DSM : ROUTE_IO;
        share_o <= from_host_q ? SHARE_WRITE : to_host_q ? SHARE_READ : SHARE_BARE;
      end else begin
        route_o <= ROUTE_DAEMON;
        share_o <= from_host_q && has_data_q ? SHARE_DAEMON_WRITE : SHARE_DAEMON_READ;
      end
    end
  end
endmodule
