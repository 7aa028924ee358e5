// The target's end of the buffer's request port. It lets the mailbox and the range checker take
// turns at the side access; each holds its request until its bit of accessed_o.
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

  input  access_t     access_i[2],
  input  logic [1:0]  access_to_ssd_i,
  output logic [1:0]  accessed_o,
  output logic [31:0] rdata_o,

  output buffer_req_t buffer_req_o,
  input  buffer_rsp_t buffer_rsp_i
);
  logic    busy_q, client_q, client, start, to_ssd_q, accessed;
  access_t access_q;
  free_t   to_net_free_q, to_ssd_free_q;

  assign client      = access_i[!client_q].valid ? !client_q : client_q;
  assign start       = !busy_q && access_i[client].valid;
  assign accessed    = buffer_rsp_i.to_net.accessed || buffer_rsp_i.to_ssd.accessed;
  assign accessed_o  = 2'(accessed) << client_q;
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
    to_ssd_free_q  <= '{valid: end_i.valid && uses_to_ssd(end_i.share), tag: end_tag_i};
    access_q.valid <= 1'b0;
    busy_q         <= start || (busy_q && !accessed);
    if (start) begin
      access_q <= access_i[client];
      to_ssd_q <= access_to_ssd_i[client];
      client_q <= client;
    end
    if (rst_i) begin
      to_net_free_q.valid <= 1'b0;
      to_ssd_free_q.valid <= 1'b0;
      access_q.valid      <= 1'b0;
      busy_q              <= 1'b0;
      client_q            <= 1'b0;
    end
  end
endmodule
