// Carries accesses to a PCIe block's own configuration space to its clock. On both sides a request
// is held until it is done. While the crossing is in reset, one ends at once and reads all ones.
module usp_mgmt_crossing
  import crossing_pkg::*;
(
  input  logic        clk_i,
  input  side_t       side_i,
  input  logic        read_i,
  input  logic        write_i,
  input  logic [9:0]  addr_i,
  input  logic [3:0]  byte_enable_i,
  input  logic [31:0] write_data_i,
  output logic [31:0] read_data_o,
  output logic        done_o,

  input  logic        far_clk_i,
  input  side_t       far_side_i,
  output logic        far_read_o,
  output logic        far_write_o,
  output logic [9:0]  far_addr_o,
  output logic [3:0]  far_byte_enable_o,
  output logic [31:0] far_write_data_o,
  input  logic [31:0] far_read_data_i,
  input  logic        far_done_i
);
  // A request is open while the two turns differ.
  typedef struct packed {
    logic        turn;
    logic        write;
    logic [9:0]  addr;
    logic [3:0]  byte_enable;
    logic [31:0] data;
  } request_t;

  typedef struct packed {
    logic        turn;
    logic [31:0] data;
  } answer_t;

  request_t request_q, request;
  answer_t  answer_q, answer;
  logic     waiting_q, open;

  assign done_o      = waiting_q && (side_i.hold || answer.turn == request_q.turn);
  assign read_data_o = side_i.hold ? '1 : answer.data;

  always_ff @(posedge clk_i) begin
    waiting_q <= (read_i || write_i) && !done_o;
    if ((read_i || write_i) && !waiting_q && !side_i.hold) begin
      request_q <= '{!request_q.turn, write_i, addr_i, byte_enable_i, write_data_i};
    end
    if (side_i.clear) request_q <= '0;
  end

  sync_word #(.data_t(request_t)) u_request (
    .in_clk_i(clk_i), .in_clear_i(side_i.clear), .in_data_i(request_q),
    .out_clk_i(far_clk_i), .out_clear_i(far_side_i.clear), .out_data_o(request), .changes_o()
  );

  assign open = request.turn != answer_q.turn && !far_done_i && !far_side_i.hold;
  assign {far_addr_o, far_byte_enable_o} = {request.addr, request.byte_enable};
  assign far_write_data_o                = request.data;

  always_ff @(posedge far_clk_i) begin
    far_read_o  <= open && !request.write;
    far_write_o <= open && request.write;
    if (far_done_i) answer_q <= '{request.turn, far_read_data_i};
    if (far_side_i.clear) answer_q <= '0;
  end

  sync_word #(.data_t(answer_t)) u_answer (
    .in_clk_i(far_clk_i), .in_clear_i(far_side_i.clear), .in_data_i(answer_q),
    .out_clk_i(clk_i), .out_clear_i(side_i.clear), .out_data_o(answer), .changes_o()
  );
endmodule
