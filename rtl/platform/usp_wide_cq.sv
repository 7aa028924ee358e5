// Turns the straddled CQ stream into plain requests, drops messages and poisoned writes, and paces
// non-posted requests so that the peer port never has to stall CQ for one.
//
// A payload starts at dword 4 or 12, so each of its beats begins in one beat of CQ, which is held,
// and may end in the next. Only a beat of CQ in which two of them begin takes two cycles. That
// never happens between writes of whole rows.
module usp_wide_cq
  import peer_pkg::*;
  import usp_pkg::*;
  import usp_wide_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  logic          valid_i,
  output logic          ready_o,
  input  wide_payload_t data_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  wide_cq_user_t user_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic          np_req_o,

  input  logic          read_room_i,
  output logic          beat_valid_o,
  input  logic          beat_ready_i,
  output wide_request_t beat_o,
  output logic          beat_for_bar0_o
);
  localparam int MaxCredit = 32;  // The block counts no further.
  localparam int Lower = 4, Upper = 12;

  typedef logic [WideDwords-1:0][3:0] strobes_t;

  // The bytes to be written, up to the end of a packet.
  function automatic strobes_t up_to(strobes_t byte_en, logic ends, logic [3:0] last_dword);
    strobes_t strobes = byte_en;
    for (int i = 1; i < WideDwords; i++) begin
      if (ends && 4'(i) > last_dword) strobes[i] = '0;
    end
    return strobes;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  wide_payload_t       held_q;
  strobes_t            first_strobes_q, second_strobes_q, next_strobes;
  request_descriptor_t descriptor;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [1:0]          starts_q, ends_q;  // In the held beat: by half, and by packet.
  logic [1:0][3:0]     first_be_q, last_be_q;
  logic                spoiled_q;
  logic                open_q, upper_q, ignored_q, for_bar0_q;  // Of a packet that goes on.
  tlp_pkg::header_t    header_q;

  strobes_t [1:0] arriving;  // By packet.

  for (genvar i = 0; i < 2; i++) begin : g_packet
    assign arriving[i] = up_to(user_i.byte_en, user_i.framing.is_eop[i],
                               user_i.framing.is_eop_ptr[i]);
  end

  logic          busy, is_second, upper, ends_here, another, room, step;
  logic          is_message, is_write, ignored, spoiled, for_bar0;
  wide_request_t beat;

  assign busy      = open_q || starts_q != '0;
  assign is_second = !open_q && !starts_q[0];
  assign upper     = open_q ? upper_q : is_second;
  assign ends_here = ends_q[is_second];
  assign another   = starts_q[1] && !is_second;
  assign step      = busy && room && (ends_here || valid_i);
  assign ready_o   = !busy || (room && !another);
  assign idle_o    = !busy && !beat_valid_o && !np_req_o;

  assign descriptor   = starts_q[0] ? held_q[3:0] : held_q[11:8];
  assign is_message   = descriptor.request_type >= ReqFirstMessage;
  assign is_write     = descriptor.request_type == ReqMemoryWrite;
  assign ignored      = open_q ? ignored_q : is_message || (is_write && descriptor.poisoned);
  assign for_bar0     = open_q ? for_bar0_q : descriptor.completer_id[10:8] == '0;
  assign next_strobes = ends_here ? '0 : arriving[0];
  // The block spoils a packet only in its last beat. Losing that beat makes the command short.
  assign spoiled      = ends_here ? spoiled_q : user_i.discontinue;

  always_comb begin
    beat.header = open_q ? header_q
                : header_of(descriptor, first_be_q[is_second], last_be_q[is_second]);
    beat.last = ends_here || (user_i.framing.is_eop[0] &&
                              user_i.framing.is_eop_ptr[0] < 4'(upper ? Upper : Lower));
    if (upper) begin
      beat.data   = {data_i[Upper-1:0], held_q[15:Upper]};
      beat.strobe = {next_strobes[Upper-1:0],
                     is_second ? second_strobes_q[15:Upper] : first_strobes_q[15:Upper]};
    end else begin
      beat.data   = {data_i[Lower-1:0], held_q[15:Lower]};
      beat.strobe = {next_strobes[Lower-1:0], first_strobes_q[15:Lower]};
    end
    if (spoiled) beat.strobe = '0;
  end

  always_ff @(posedge clk_i) begin
    if (step) begin
      open_q     <= !beat.last;
      upper_q    <= upper;
      ignored_q  <= ignored;
      for_bar0_q <= for_bar0;
      header_q   <= beat.header;
      starts_q   <= {another, 1'b0};
    end
    if (valid_i && ready_o) begin
      automatic logic starts_lower = user_i.framing.is_sop[0] && !user_i.framing.is_sop_ptr[0][1];
      held_q           <= data_i;
      starts_q         <= {user_i.framing.is_sop[starts_lower], starts_lower};
      ends_q           <= user_i.framing.is_eop;
      spoiled_q        <= user_i.discontinue;
      first_strobes_q  <= arriving[0];
      second_strobes_q <= arriving[1];
      first_be_q       <= user_i.first_be;
      last_be_q        <= user_i.last_be;
      // For a packet that alone starts in a beat, at dword 8, PG213 names the first of the two sets
      // of byte enables. Corundum, which runs on boards, takes the second. This suits both.
      if (!starts_lower && user_i.first_be[1] == '0) begin
        first_be_q[1] <= user_i.first_be[0];
        last_be_q[1]  <= user_i.last_be[0];
      end
    end
    if (rst_i) {open_q, starts_q} <= '0;
  end

  logic wanted;

  assign wanted = !ignored &&
                  (beat.header.kind == tlp_pkg::TLP_MEMORY_WRITE || (beat.last && !spoiled));

  stream_stage #(.data_t(logic [$bits(wide_request_t):0]), .LateValid(1)) u_out (
    .clk_i, .rst_i,
    .in_valid_i(step && wanted), .in_ready_o(room), .in_data_i({for_bar0, beat}),
    .out_valid_o(beat_valid_o), .out_ready_i(beat_ready_i), .out_data_o({beat_for_bar0_o, beat_o})
  );

  logic                       grant, used_credit_q;
  logic [$clog2(MaxCredit):0] credit_q;

  assign grant = read_room_i && int'(credit_q) < MaxCredit;

  always_ff @(posedge clk_i) begin
    np_req_o      <= grant;
    used_credit_q <= step && !open_q && !is_message && !is_write;
    if (grant != used_credit_q) credit_q <= grant ? credit_q + 1'b1 : credit_q - 1'b1;
    if (rst_i) {np_req_o, used_credit_q, credit_q} <= '0;
  end

`ifndef SYNTHESIS
  a_packet_starts_after_the_last: assert property (@(posedge clk_i) disable iff (rst_i)
    !(open_q && starts_q[0]) && (starts_q[1] && !is_second ? ends_q[0] : 1'b1));
`endif
endmodule
