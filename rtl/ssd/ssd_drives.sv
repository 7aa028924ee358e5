// The table of SSDs. Each reader gets its entry one cycle after it gives the number.
module ssd_drives
  import bridge_pkg::*;
  import ssd_pkg::*;
#(
  parameter int Readers = 3
) (
  input  logic            clk_i,
  input  logic            rst_i,

  input  logic            write_i,
  input  ssd_t            write_ssd_i,
  input  drive_t          write_drive_i,

  input  logic            read_i      [Readers],
  input  ssd_t            read_ssd_i  [Readers],
  output drive_t          read_drive_o[Readers],
  output logic [Ssds-1:0] running_o
);
  // Only the two flags need a reset, so the rest can be LUT RAM.
  drive_t          drives[Ssds];
  logic [Ssds-1:0] reachable_q;

  always_ff @(posedge clk_i) if (write_i) drives[write_ssd_i] <= write_drive_i;

  always_ff @(posedge clk_i) begin
    if (write_i) begin
      reachable_q[write_ssd_i] <= write_drive_i.reachable;
      running_o[write_ssd_i]   <= write_drive_i.running;
    end
    if (rst_i) begin
      reachable_q <= '0;
      running_o   <= '0;
    end
  end

  for (genvar i = 0; i < Readers; i++) begin : g_reader
    always_ff @(posedge clk_i) begin
      if (read_i[i]) begin
        read_drive_o[i]           <= drives[read_ssd_i[i]];
        read_drive_o[i].reachable <= reachable_q[read_ssd_i[i]];
        read_drive_o[i].running   <= running_o[read_ssd_i[i]];
      end
    end
  end
endmodule
