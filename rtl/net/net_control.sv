// Joins the network block's registers to the rest of it.
module net_control
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_i,
  input  reg_req_t            reg_req_i,
  output reg_rsp_t            reg_rsp_o,

  output logic [EthPorts-1:0] enable_o,
  output logic [EthPorts-1:0] has_ipv6_o,
  output mac_t                mac_o      [EthPorts],
  output frame_bytes_t        max_frame_o[EthPorts],
  output address_t            addresses_o[EthPorts][AddressesPerPort],
  output pause_settings_t     pause_o    [EthPorts],
  input  logic                link_up_i  [EthPorts],
  input  rx_tally_t           rx_tally_i [EthPorts],
  input  logic [EthPorts-1:0] sent_i,
  input  logic [EthPorts-1:0] pause_sent_i,
  input  logic                unknown_qp_i,
  input  logic                daemon_rx_drop_i,
  input  logic                control_tx_drop_i,
  input  logic                chatter_drop_i,
  input  logic                reply_i,

  output logic                path_valid_o,
  output logic                path_load_o,
  output conn_t               path_conn_o,
  output path_t               path_o,
  input  logic                path_done_i,
  input  logic                path_valid_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  path_t               path_i,
  /* verilator lint_on UNUSEDSIGNAL */

  output logic                lookup_valid_o,
  output lookup_command_t     lookup_o,
  input  logic                lookup_done_i,
  input  logic                slot_valid_i,
  input  conn_t               slot_conn_i,

  input  logic                inbox_valid_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  frame_t              inbox_frame_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic                inbox_pop_o,
  output logic                inbox_read_o,
  input  logic                inbox_read_done_i,
  input  logic [31:0]         inbox_data_i,

  output logic [11:0]         window_word_o,
  output logic                outbox_write_o,
  output logic [31:0]         outbox_data_o,
  output logic                send_o,
  output port_t               send_port_o,
  output frame_bytes_t        send_length_o,
  input  logic                send_done_i
);
  localparam int IpWords = $bits(ip_addr_t) / 32;

  net_regs_pkg::net_regs__in_t  status;
  /* verilator lint_off UNUSEDSIGNAL */
  net_regs_pkg::net_regs__out_t regs;
  /* verilator lint_on UNUSEDSIGNAL */
  logic                         wrote_rx_data_q, read_tx_data_q, link_up_q[EthPorts];

  net_regs u_regs (
    .clk(clk_i), .rst(rst_i), .req_i(reg_req_i), .rsp_o(reg_rsp_o),
    .hwif_in(status), .hwif_out(regs)
  );

  always_comb begin
    for (int p = 0; p < EthPorts; p++) begin
      enable_o[p]    = regs.port[p].control.enable.value;
      has_ipv6_o[p]  = regs.port[p].control.ipv6.value;
      max_frame_o[p] = regs.port[p].control.max_frame.value;
      mac_o[p]       = {regs.port[p].mac_high.value.value, regs.port[p].mac_low.value.value};
      pause_o[p] = '{
        honour:        regs.port[p].pause.honour.value,
        send:          regs.port[p].pause.send.value,
        pfc:           regs.port[p].pause.pfc.value,
        roce_priority: regs.port[p].pause.roce_priority.value,
        quanta:        regs.port[p].pause.quanta.value,
        resume_level:  regs.port[p].pause_levels.resume.value,
        stop_level:    regs.port[p].pause_levels.stop.value
      };
      for (int i = 0; i < AddressesPerPort; i++) begin
        addresses_o[p][i].valid = regs.port[p].address[i].link.valid.value;
        addresses_o[p][i].ipv6  = regs.port[p].address[i].link.ipv6.value;
        addresses_o[p][i].vid   = regs.port[p].address[i].link.vid.value;
        for (int w = 0; w < IpWords; w++) begin
          addresses_o[p][i].ip[32*w+:32] = regs.port[p].address[i].ip[w].value.value;
        end
      end
    end
    path_o = '{
      key: '{
        ipv6:        regs.path.link.ipv6.value,
        roce:        regs.path.link.roce.value,
        port:        regs.path.link.port.value,
        vid:         regs.path.link.vid.value,
        local_port:  regs.path.services.local_port.value,
        remote_port: regs.path.services.remote_port.value,
        default:     '0
      },
      has_tag:   regs.path.link.vid.value != '0 || regs.path.link.pcp.value != '0,
      pcp:       regs.path.link.pcp.value,
      tos:       regs.path.link.tos.value,
      next_hop:  {regs.path.mac_high.value.value, regs.path.mac_low.value.value},
      remote_qp: regs.path.remote_qp.value.value
    };
    for (int w = 0; w < IpWords; w++) begin
      path_o.key.local_ip[32*w+:32]  = regs.path.local_ip[w].value.value;
      path_o.key.remote_ip[32*w+:32] = regs.path.remote_ip[w].value.value;
    end
    if (path_o.key.roce) begin
      {path_o.key.local_port, path_o.key.remote_port} = 32'(regs.path.local_qp.value.value);
    end
  end

  always_ff @(posedge clk_i) begin
    link_up_q       <= link_up_i;
    path_valid_o    <= regs.path_command.req;
    lookup_valid_o  <= regs.lookup_command.req;
    inbox_pop_o     <= regs.rx_pop.req;
    inbox_read_o    <= regs.rx_data.req && !regs.rx_data.req_is_wr;
    wrote_rx_data_q <= regs.rx_data.req && regs.rx_data.req_is_wr;
    outbox_write_o  <= regs.tx_data.req && regs.tx_data.req_is_wr;
    read_tx_data_q  <= regs.tx_data.req && !regs.tx_data.req_is_wr;
    send_o          <= regs.tx_send.req;
    if (reg_req_i.valid) begin
      path_load_o   <= regs.path_command.wr_data.load;
      path_conn_o   <= regs.path_command.wr_data.conn;
      window_word_o <= regs.rx_data.addr[13:2];
      outbox_data_o <= regs.tx_data.wr_data;
      send_port_o   <= regs.tx_send.wr_data.port;
      send_length_o <= regs.tx_send.wr_data.length;
      lookup_o <= '{
        op:    lookup_op_e'(regs.lookup_command.wr_data.op),
        bank:  regs.lookup_command.wr_data.bank,
        index: regs.lookup_command.wr_data.index,
        conn:  regs.lookup_command.wr_data.conn,
        key:   path_o.key
      };
    end
  end

  always_comb begin
    for (int p = 0; p < EthPorts; p++) begin
      status.port[p].status.link_up.next        = link_up_q[p];
      status.port[p].rx_frames.value.incr       = rx_tally_i[p].accepted;
      status.port[p].rx_mac_errors.value.incr   = rx_tally_i[p].mac_error;
      status.port[p].rx_bad_length.value.incr   = rx_tally_i[p].bad_length;
      status.port[p].rx_bad_checksum.value.incr = rx_tally_i[p].bad_checksum;
      status.port[p].rx_overflows.value.incr    = rx_tally_i[p].overflow;
      status.port[p].tx_frames.value.incr       = sent_i[p];
      status.port[p].rx_bad_icrc.value.incr     = rx_tally_i[p].bad_icrc;
      status.port[p].rx_pauses.value.incr       = rx_tally_i[p].pause;
      status.port[p].tx_pauses.value.incr       = pause_sent_i[p];
    end
    status.daemon_rx_drops.value.incr  = daemon_rx_drop_i;
    status.control_tx_drops.value.incr = control_tx_drop_i;
    status.arp_replies.value.incr      = reply_i;
    status.chatter_drops.value.incr    = chatter_drop_i;
    status.unknown_qp.value.incr       = unknown_qp_i;

    status.path.link.ipv6            = '{we: path_valid_i, next: path_i.key.ipv6};
    status.path.services.remote_port = '{we: path_valid_i, next: path_i.key.remote_port};
    status.path.services.local_port  = '{we: path_valid_i, next: path_i.key.local_port};
    status.path.link.vid             = '{we: path_valid_i, next: path_i.key.vid};
    status.path.link.port            = '{we: path_valid_i, next: path_i.key.port};
    status.path.link.pcp             = '{we: path_valid_i, next: path_i.pcp};
    status.path.link.tos             = '{we: path_valid_i, next: path_i.tos};
    status.path.mac_low.value        = '{we: path_valid_i, next: path_i.next_hop[31:0]};
    status.path.mac_high.value       = '{we: path_valid_i, next: path_i.next_hop[47:32]};
    status.path.link.roce            = '{we: path_valid_i, next: path_i.key.roce};
    status.path.remote_qp.value      = '{we: path_valid_i, next: path_i.remote_qp};
    status.path.local_qp.value       = '{
      we: path_valid_i, next: 24'({path_i.key.local_port, path_i.key.remote_port})
    };
    status.path_command.wr_ack       = path_done_i;

    status.lookup_command.wr_ack  = lookup_done_i;
    status.lookup_slot.valid.next = slot_valid_i;
    status.lookup_slot.conn.next  = slot_conn_i;

    status.rx_frame.valid.next  = inbox_valid_i;
    status.rx_frame.length.next = inbox_frame_i.length;
    status.rx_frame.port.next   = inbox_frame_i.port;
    status.rx_pop.wr_ack        = inbox_pop_o;
    status.rx_data = '{rd_ack: inbox_read_done_i, rd_data: inbox_data_i, wr_ack: wrote_rx_data_q};
    status.tx_data = '{rd_ack: read_tx_data_q, rd_data: '0, wr_ack: outbox_write_o};
    status.tx_send.wr_ack       = send_done_i;
  end
endmodule
