// Puts arrivals where they belong, one row per cycle: data in its pages, and a command's entry in
// its connection's row of a RAM. The target hears of either only when all of it is in place.
module nvme_rdma_receiver
  import bridge_pkg::*;
  import buffer_pkg::*;
  import fabric_pkg::*;
  import nvme_pkg::*;
  import rdma_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,

  input  logic          arrival_valid_i,
  output logic          arrival_ready_o,
  input  arrival_t      arrival_i,
  input  logic          chunk_valid_i,
  output logic          chunk_ready_o,
  input  chunk_t        chunk_i,

  output logic          write_valid_o,
  input  logic          write_ready_i,
  output buffer_write_t write_o,

  // The outputs have no ready: room_i promises space for eight more commands.
  input  logic          room_i,
  output logic          cmd_valid_o,
  output fabric_cmd_t   cmd_o,
  output logic          fetched_valid_o,
  output fetched_t      fetched_o,

  output logic          idle_o
);
  localparam int Depth = 32;

  typedef struct packed {
    conn_t          conn;
    logic           is_read;
    logic           has_tag;
    tag_t           tag;
    logic           ends;
    logic           broken;
    message_bytes_t length;
  } about_t;

  typedef struct packed {
    about_t     about;
    logic       is_entry;
    logic       is_data;
    row_t       row;
    lane_mask_t mask;
    beat_t      data;
  } placement_t;

  // An empty arrival goes the same way, as one byte that is put nowhere.
  logic                   room_q, packer_ready, takes, packed_valid, first, last, packer_idle;
  chunk_t                 chunk;
  /* verilator lint_off UNUSEDSIGNAL */
  arrival_t               arrival;
  /* verilator lint_on UNUSEDSIGNAL */
  lane_mask_t             mask;
  beat_t                  data;
  logic [$clog2(Depth):0] level;

  assign takes           = arrival_valid_i && room_q && packer_ready;
  assign chunk_ready_o   = takes && !arrival_i.empty;
  assign arrival_ready_o = takes && (arrival_i.empty || (chunk_valid_i && chunk_i.last));

  always_comb begin
    chunk = chunk_i;
    if (arrival_i.empty) {chunk.last, chunk.count} = {1'b1, lane_count_t'(1)};
  end

  byte_packer #(.meta_t(arrival_t)) u_packer (
    .clk_i, .rst_i,
    .in_valid_i(arrival_valid_i && room_q && (arrival_i.empty || chunk_valid_i)),
    .in_ready_o(packer_ready), .in_chunk_i(chunk),
    .in_start_i(lane_t'(arrival_i.offset)), .in_meta_i(arrival_i),
    .out_valid_o(packed_valid), .out_first_o(first), .out_last_o(last),
    .out_mask_o(mask), .out_data_o(data), .out_meta_o(arrival),
    .idle_o(packer_idle)
  );

  // A message's body starts in its second row, and in its slot's first.
  row_t       next_row_q, first_row, row;
  logic       is_entry, valid, unblocked, moves;
  placement_t placement;

  assign first_row = row_t'(arrival.offset >> $bits(lane_t));
  assign row       = first ? first_row - row_t'(!arrival.is_read) : next_row_q;
  assign is_entry  = first && !arrival.is_read && first_row == '0;

  always_ff @(posedge clk_i) begin
    room_q <= int'(level) < Depth - 8;
    if (packed_valid) next_row_q <= row + 1'b1;
  end

  stream_fifo #(.data_t(placement_t), .Depth(Depth), .NeverFull(1), .Bypass(1)) u_placements (
    .clk_i, .rst_i,
    .in_valid_i(packed_valid), .in_ready_o(),
    .in_data_i('{
      about: '{
        conn: arrival.conn, is_read: arrival.is_read, has_tag: arrival.has_tag, tag: arrival.tag,
        ends: arrival.ends && last, broken: arrival.broken, length: arrival.length
      },
      is_entry: is_entry && !arrival.empty, is_data: !is_entry && !arrival.empty,
      row: row, mask: mask, data: data
    }),
    .out_valid_o(valid), .out_ready_i(moves), .out_data_o(placement),
    .level_o(level)
  );

  logic [3:1] ended_q;
  about_t     about_q[3:1];
  sqe_t       stored, sqe_q;

  // The cycle after an end is for reading the entry, which the next command may overwrite.
  assign unblocked     = valid && room_i && !ended_q[1];
  assign write_valid_o = unblocked && placement.is_data;
  assign moves         = unblocked && (!placement.is_data || write_ready_i);
  assign write_o = '{
    addr: '{tag: placement.about.tag, row: placement.row},
    mask: placement.mask, data: placement.data
  };

  ram #(.data_t(sqe_t), .Depth(Connections), .Lanes(BeatBytes)) u_entries (
    .clk_i,
    .write_i(unblocked && placement.is_entry ? placement.mask : '0),
    .write_addr_i(placement.about.conn), .write_data_i(placement.data),
    .read_i(ended_q[1]), .read_addr_i(about_q[1].conn), .read_data_o(stored)
  );

  always_ff @(posedge clk_i) begin
    ended_q <= rst_i ? '0 : {ended_q[2:1], moves && placement.about.ends};
    if (unblocked) about_q[1] <= placement.about;
    if (ended_q[1]) about_q[2] <= about_q[1];
    if (ended_q[2]) begin
      about_q[3]        <= about_q[2];
      about_q[3].length <= about_q[2].length - message_bytes_t'(HeadBytes);
      sqe_q             <= stored;
    end
  end

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic status_t check_sgl(sqe_t sqe, logic has_inline, message_bytes_t inline_bytes);
    sgl_data_block_t block = sqe.dptr;
    sgl_keyed_t      keyed = sqe.dptr;
    // In a Fabrics command, PSDT 0 does not mean PRPs: any data has an SGL all the same.
    if (sqe.psdt == '0 && sqe.opc != OpcFabrics) return StatusInvalidField;
    if (block.identifier == SglDataBlockOffset) begin
      if (has_inline && block.address != '0) return StatusSglOffsetInvalid;
      return block.length == 32'(inline_bytes) ? StatusSuccess : StatusDataSglLengthInvalid;
    end
    if (has_inline) return StatusSglDescriptorTypeInvalid;
    if (keyed.identifier inside {SglKeyedDataBlock, SglKeyedDataBlockInvalidate}) begin
      return StatusSuccess;
    end
    return keyed.length == '0 ? StatusSuccess : StatusSglDescriptorTypeInvalid;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  assign cmd_valid_o     = ended_q[3] && !about_q[3].is_read;
  assign fetched_valid_o = ended_q[3] && about_q[3].is_read;
  assign fetched_o       = '{about_q[3].tag, about_q[3].broken ? FETCH_BROKEN : FETCH_OK};
  assign idle_o          = packer_idle && level == '0 && ended_q == '0;

  // An inline descriptor has its length where a keyed one has, so the entry needs no rewriting.
  assign cmd_o = '{
    conn: about_q[3].conn, has_slot: about_q[3].has_tag, tag: about_q[3].tag,
    discard: about_q[3].broken, status: check_sgl(sqe_q, about_q[3].has_tag, about_q[3].length),
    sqe: sqe_q
  };
endmodule
