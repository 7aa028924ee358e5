// Every SSD's admin queues and data page. DMA is never kept waiting. The daemon's access takes a
// cycle without any, so it cannot meet a row that is being written.
module ssd_admin_ram
  import bridge_pkg::*;
  import ssd_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,

  input  logic          write_i,
  input  admin_row_t    write_row_i,
  input  lane_mask_t    write_mask_i,
  input  beat_t         write_data_i,

  input  logic          read_i,
  input  admin_row_t    read_row_i,
  output beat_t         read_data_o,  // One cycle later.

  input  logic          access_valid_i,  // One cycle. access_i then holds until it is done.
  input  admin_access_t access_i,
  output logic          access_done_o,
  output logic [31:0]   access_data_o
);
  localparam int RowDwords = BeatBytes / 4;

  logic                       waiting_q, granted, granted_q;
  lane_mask_t                 mask;
  logic [RowDwords-1:0][31:0] dwords;

  assign granted = waiting_q && !write_i && !read_i;
  assign dwords  = read_data_o;
  assign mask    = write_i ? write_mask_i
                 : granted && access_i.write ? lane_mask_t'(4'hF) << 4 * access_i.dword : '0;

  ram #(
    .data_t(beat_t), .Depth(2 ** $bits(admin_row_t)), .Lanes(BeatBytes), .Style("ultra")
  ) u_rows (
    .clk_i,
    .write_i     (mask),
    .write_addr_i(write_i ? write_row_i : access_i.row),
    .write_data_i(write_i ? write_data_i : {RowDwords{access_i.data}}),
    .read_i      (read_i || (granted && !access_i.write)),
    .read_addr_i (read_i ? read_row_i : access_i.row),
    .read_data_o
  );

  always_ff @(posedge clk_i) begin
    waiting_q     <= !rst_i && (access_valid_i || (waiting_q && !granted));
    granted_q     <= !rst_i && granted;
    access_done_o <= !rst_i && granted_q;
    if (granted_q) access_data_o <= dwords[access_i.dword];
  end
endmodule
