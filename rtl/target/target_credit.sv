// Works out how much more in-capsule data each connection should ask for. A connection may hold
// as many slots as are still free, so writers that outrun an SSD slow down while there is room
// for what they have already sent. One report a cycle, three cycles later.
module target_credit
  import bridge_pkg::*;
  import fabric_pkg::*;
  import target_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         idle_o,

  input  logic         valid_i,
  input  conn_t        conn_i,
  input  logic         writes_i,  // The command that came or went has a slot.
  input  slot_count_t  own_i,
  input  logic         fusing_i,  // Its last command waits for the next one.

  // One cycle after valid_i.
  input  slot_count_t  ssd_i,  // In use for the SSD that the connection wrote to last.
  input  slot_count_t  all_i,

  output logic         valid_o,
  output slot_credit_t credit_o
);
  // What is left above these is for data on its way: 32 slots fill 10 us of the wire.
  localparam int SsdSlots = SlotsPerHolder - 32;
  localparam int AllSlots = IoSlots - 64;

  typedef logic signed [$bits(slot_count_t)+1:0] balance_t;

  logic [2:1]  valid_q, limited_q;
  conn_t       conn_q[2:1];
  slot_count_t own_q;
  balance_t    by_ssd_q, by_all_q;
  logic        holds_none_q, fusing_q;

  assign idle_o = valid_q == '0 && !valid_o;

  always_ff @(posedge clk_i) begin
    {valid_o, valid_q} <= rst_i ? '0 : {valid_q, valid_i};
    if (valid_i) begin
      conn_q[1]    <= conn_i;
      limited_q[1] <= writes_i || own_i != '0;
      own_q        <= own_i;
      fusing_q     <= fusing_i;
    end
    if (valid_q[1]) begin
      conn_q[2]    <= conn_q[1];
      limited_q[2] <= limited_q[1];
      by_ssd_q     <= balance_t'(SsdSlots) - balance_t'(ssd_i) - balance_t'(own_q);
      by_all_q     <= balance_t'(AllSlots) - balance_t'(all_i) - balance_t'(own_q);
      holds_none_q <= own_q == '0 || (own_q == slot_count_t'(1) && fusing_q);
    end
    if (valid_q[2]) begin
      credit_o <= '{
        conn: conn_q[2], limited: limited_q[2], holds_none: holds_none_q,
        slots: by_ssd_q < 0 || by_all_q < 0 ? '0 : 7'(by_ssd_q < by_all_q ? by_ssd_q : by_all_q)
      };
    end
  end
endmodule
