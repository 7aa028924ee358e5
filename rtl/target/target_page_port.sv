// The target's end of the buffer's request port. It lets the mailbox, the range checker and the
// comparator take turns at the side access; each holds its request until its bit of accessed_o.
module target_page_port
  import bridge_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,

  input  allocate_t   to_net_allocate_i,
  input  allocate_t   to_ssd_allocate_i,
  output logic        allocated_o,

  input  charge_t     end_i,
  input  tag_t        end_tag_i,
  input  charge_t     release_i,
  input  tag_t        release_tag_i,

  input  logic        give_back_valid_i,  // A page that was lent to the comparator.
  output logic        give_back_ready_o,
  input  tag_t        give_back_i,

  input  access_t     access_i[3],
  input  logic [2:0]  access_to_ssd_i,
  output logic [2:0]  accessed_o,
  output logic [31:0] rdata_o,

  output buffer_req_t buffer_req_o,
  input  buffer_rsp_t buffer_rsp_i
);
  logic       busy_q, start, to_ssd_q, accessed;
  logic [2:0] wants, client, client_q;
  access_t    access_q;
  free_t      to_net_free_q, to_ssd_free_q;

  round_robin #(.Inputs(3)) u_turns (
    .clk_i, .rst_i, .wants_i(wants), .winner_o(client), .serves_i(start)
  );

  assign give_back_ready_o = !release_i.valid;

  assign wants       = {access_i[2].valid, access_i[1].valid, access_i[0].valid};
  assign start       = !busy_q && wants != '0;
  assign accessed    = buffer_rsp_i.to_net.accessed || buffer_rsp_i.to_ssd.accessed;
  assign accessed_o  = accessed ? client_q : '0;
  assign rdata_o     = to_ssd_q ? buffer_rsp_i.to_ssd.rdata : buffer_rsp_i.to_net.rdata;
  assign allocated_o = buffer_rsp_i.to_net.allocated || buffer_rsp_i.to_ssd.allocated;

  always_comb begin
    buffer_req_o.to_net = '{allocate: to_net_allocate_i, free: to_net_free_q, access: access_q};
    buffer_req_o.to_ssd = '{allocate: to_ssd_allocate_i, free: to_ssd_free_q, access: access_q};
    buffer_req_o.to_net.access.valid = access_q.valid && !to_ssd_q;
    buffer_req_o.to_ssd.access.valid = access_q.valid && to_ssd_q;
  end

  always_ff @(posedge clk_i) begin
    to_net_free_q  <= '{valid: release_i.valid && uses_to_net(release_i.share), tag: release_tag_i};
    if (!release_i.valid) to_net_free_q <= '{valid: give_back_valid_i, tag: give_back_i};
    to_ssd_free_q  <= '{valid: end_i.valid && uses_to_ssd(end_i.share), tag: end_tag_i};
    access_q.valid <= 1'b0;
    busy_q         <= start || (busy_q && !accessed);
    if (start) begin
      access_q <= client[0] ? access_i[0] : client[1] ? access_i[1] : access_i[2];
      to_ssd_q <= (access_to_ssd_i & client) != '0;
      client_q <= client;
    end
    if (rst_i) begin
      to_net_free_q.valid <= 1'b0;
      to_ssd_free_q.valid <= 1'b0;
      access_q.valid      <= 1'b0;
      busy_q              <= 1'b0;
    end
  end
endmodule
