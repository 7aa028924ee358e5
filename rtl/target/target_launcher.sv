// Keeps the queue entries. When a command has its tag, it hands the later stages their records of
// it and starts it, in five cycles. It also reads entries for the mailbox, the range checker and
// the limiter.
module target_launcher
  import bridge_pkg::*;
  import nvme_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  logic          store_i,
  input  entry_t        store_entry_i,
  input  command_t      store_command_i,

  input  charge_t       charge_i,
  input  tag_t          charge_tag_i,
  input  port_t         charge_port_i,
  input  host_t         charge_host_i,

  input  logic          granted_valid_i,
  output logic          granted_ready_o,
  input  tagged_entry_t granted_i,

  input  logic          slotted_valid_i,
  output logic          slotted_ready_o,
  input  tagged_entry_t slotted_i,

  // A reader holds its request until its bit of read_done_o, which is when command_o is valid.
  input  logic [2:0]    read_i,
  input  entry_t        read_entry_i[3],
  output logic [2:0]    read_done_o,
  output command_t      command_o,

  output launch_t       launch_o,
  output account_t      account_o,
  output return_path_t  return_path_o,
  output ssd_command_t  ssd_command_o,

  output logic          start_valid_o,
  input  logic          start_ready_i,
  output event_t        start_o
);
  typedef struct packed {
    share_e      share;
    page_count_t cost;
    port_t       port;
    host_t       host;
  } grant_t;

  logic          slotted_valid, take_slotted, free_q, loaded_q, slotted_last_q;
  logic [2:0]    reader, reader_q;
  tagged_entry_t slotted, chosen, chosen_q;
  grant_t        grant;
  effect_e       effect;
  span_e         span;
  /* verilator lint_off UNUSEDSIGNAL */
  placement_t    placement;
  /* verilator lint_on UNUSEDSIGNAL */
  logic          placed;

  logic [$clog2(PagesPerPool):0] slotted_level;
  logic [BankedLatency-1:1]      reading_q;

  assign reader = read_i[0] ? 3'b001 : read_i[1] ? 3'b010 : read_i;
  assign idle_o = free_q && slotted_level == '0 && !start_valid_o;

  assign take_slotted    = read_i == '0 && slotted_valid && !(granted_valid_i && slotted_last_q);
  assign granted_ready_o = free_q && read_i == '0 && !take_slotted;

  always_comb begin
    chosen = take_slotted ? slotted : granted_i;
    if (read_i != '0) chosen.entry = read_entry_i[read_i[0] ? 0 : read_i[1] ? 1 : 2];
  end

  assign read_done_o = loaded_q ? reader_q : '0;
  assign launch_o    = '{valid: loaded_q && reader_q == '0 && !start_valid_o, tag: chosen_q.tag};

  assign placement = command_o.tail.placement;
  assign placed    = command_o.route inside {ROUTE_IO, ROUTE_DSM};

  assign account_o = '{
      holding: '{
          conn: command_o.conn, accepted: command_o.accepted, share: grant.share, cost: grant.cost,
          mapped: command_o.usage.mapped, port: grant.port, host: grant.host
      },
      entry: chosen_q.entry,
      route: command_o.route,
      usage: command_o.usage,
      origin: '{key: '{controller: placement.controller, ns: command_o.usage.ns}, effect: effect},
      extent: '{span: span, region: region_t'(placement.slba >> $clog2(MaxTransferBytes / 512))},
      fusion: placed ? placement.fusion : '0,
      postpones: placed && placement.postpones,
      sample: '{
          kind: command_o.head.opc == OpcRead ? meter_pkg::KIND_READ
                : command_o.head.opc == OpcWrite ? meter_pkg::KIND_WRITE : meter_pkg::KIND_OTHER,
          bytes: command_o.length,
          arrived: meter_pkg::stamp_us_t'(placement.arrived)
      }
  };

  assign return_path_o = '{
      remote: command_o.answer ? '0 : command_o.head.dptr,
      length: command_o.length,
      cid: command_o.head.cid,
      dw0: command_o.answer ? command_o.head.cdw10 : '0,
      ns: command_o.usage.ns
  };

  // The whitelist: no other bit from the host reaches the SSD.
  io_cdw12_t        cdw12;
  dsm_cdw11_cdw10_t dsm;

  assign cdw12 = command_o.head.cdw12;
  assign dsm   = {command_o.head.cdw11, command_o.head.cdw10};

  always_comb begin
    ssd_command_o     = '0;
    ssd_command_o.opc = placement.fusion.reads_back ? OpcRead : command_o.head.opc;
    ssd_command_o.cid = command_o.head.cid;
    if (command_o.route == ROUTE_DSM) begin
      ssd_command_o.nlb    = 16'(dsm.nr);
      ssd_command_o.deac   = dsm.ad;
      ssd_command_o.length = (transfer_bytes_t'(dsm.nr) + 1'b1) << $clog2(DsmRangeBytes);
    end else if (command_o.head.opc != OpcFlush) begin
      ssd_command_o.slba   = placement.slba;
      ssd_command_o.nlb    = cdw12.nlb;
      ssd_command_o.fua    = cdw12.fua;
      ssd_command_o.lr     = cdw12.lr;
      ssd_command_o.deac   = cdw12.deac && command_o.head.opc == OpcWriteZeroes;
      ssd_command_o.length = command_o.length;
    end
  end

  always_comb begin
    case (command_o.head.opc)
      OpcFlush: effect = EFFECT_FLUSHES;
      OpcWrite, OpcWriteZeroes: effect = cdw12.fua ? EFFECT_NONE : EFFECT_WRITES;
      OpcDatasetManagement: effect = EFFECT_WRITES;
      default: effect = EFFECT_NONE;
    endcase
  end

  always_comb begin
    case (command_o.head.opc)
      OpcWrite: span = SPAN_REGION;
      OpcCompare: span = placement.fusion.role == ROLE_COMPARE ? SPAN_REGION : SPAN_NONE;
      OpcWriteZeroes, OpcDatasetManagement: span = SPAN_SSD;
      default: span = SPAN_NONE;
    endcase
  end

  logic begin_read, blocked;

  assign blocked    = reader_q == '0 && start_valid_o;
  assign begin_read = free_q && (read_i != '0 || slotted_valid || granted_valid_i);

  always_ff @(posedge clk_i) begin
    if (begin_read) begin
      chosen_q       <= chosen;
      reader_q       <= reader;
      slotted_last_q <= take_slotted;
    end
    if (launch_o.valid) begin
      start_o <= '{
          tag: chosen_q.tag,
          kind: command_o.accepted ? EV_START : EV_ABANDON,
          status: command_o.status,
          default: '0
      };
    end
    reading_q     <= {reading_q[BankedLatency-2:1], begin_read};
    loaded_q      <= reading_q[BankedLatency-1] || (loaded_q && blocked);
    free_q        <= free_q ? !begin_read : loaded_q && !blocked;
    start_valid_o <= launch_o.valid || (start_valid_o && !start_ready_i);
    if (rst_i) begin
      reading_q      <= '0;
      free_q         <= 1'b1;
      loaded_q       <= 1'b0;
      start_valid_o  <= 1'b0;
      slotted_last_q <= 1'b0;
    end
  end

  // Deep enough for every slot, so that arriving commands never wait for the transmit side.
  stream_fifo #(.data_t(tagged_entry_t), .Depth(PagesPerPool), .Bypass(1)) u_slotted (
    .clk_i, .rst_i,
    .in_valid_i (slotted_valid_i),
    .in_ready_o (slotted_ready_o),
    .in_data_i  (slotted_i),
    .out_valid_o(slotted_valid),
    .out_ready_i(free_q && take_slotted),
    .out_data_o (slotted),
    .level_o    (slotted_level)
  );

  banked_ram #(.data_t(command_t), .Depth(QueueEntries)) u_entries (
    .clk_i,
    .write_i     (store_i), .write_lanes_i(1'b1),
    .write_addr_i(store_entry_i),
    .write_data_i(store_command_i),
    .read_i      (begin_read),
    .read_addr_i (chosen.entry),
    .read_data_o (command_o)
  );

  ram #(.data_t(grant_t), .Depth(Tags)) u_grants (
    .clk_i,
    .write_i     (charge_i.valid),
    .write_addr_i(charge_tag_i),
    .write_data_i(grant_t'{charge_i.share, charge_i.cost, charge_port_i, charge_host_i}),
    .read_i      (reading_q[BankedLatency-1]),
    .read_addr_i (chosen_q.tag),
    .read_data_o (grant)
  );
endmodule
