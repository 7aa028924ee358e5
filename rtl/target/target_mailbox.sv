// The daemon's commands, oldest first, and its window onto the oldest one's pages.
module target_mailbox
  import bridge_pkg::*;
  import nvme_pkg::*;
  import page_pkg::*;
  import target_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  output logic          idle_o,

  input  logic          mail_valid_i,  // There is room for every slot and the daemon's tags.
  input  mail_t         mail_i,

  output logic          read_o,
  output entry_t        read_entry_o,
  input  logic          read_done_i,
  input  command_t      command_i,

  output mailbox_t      mailbox_o,

  input  control_t      control_i,
  output logic          control_done_o,
  input  daemon_reply_t reply_i,
  output daemon_reply_t reply_o,  // With the length that may be sent.
  input  logic          replied_i,

  output logic          event_valid_o,
  input  logic          event_ready_i,
  output event_t        event_o,

  input  access_t       window_i,  // Its tag is not used.
  output logic          window_done_o,
  output logic [31:0]   window_rdata_o,

  output access_t       access_o,  // Held until accessed_i.
  output logic          access_to_ssd_o,
  input  logic          accessed_i,
  input  logic [31:0]   rdata_i
);
  logic            valid, fits, loaded_q, mine, possible, sent, reachable, accessing_q;
  mail_t           mail;
  conn_t           conn_q;
  transfer_bytes_t length_q, reply_length_q;
  sqe_t            sqe_q;

  logic [$clog2(PagesPerPool):0] level;

  assign idle_o       = (level == '0 || loaded_q) && !event_valid_o;
  assign read_o       = valid && !loaded_q;
  assign read_entry_o = mail.command.entry;

  assign mailbox_o = '{
      valid: loaded_q,
      from_host: mail.from_host,
      has_data: mail.has_data,
      conn: conn_q,
      length: length_q,
      sqe: sqe_q
  };

  always_comb begin
    reply_o        = reply_i;
    reply_o.length = reply_length_q;
  end

  assign mine     = control_i.valid && control_i.op inside {COMPLETE, FETCH, PARK, DEFER};
  assign possible = loaded_q && (control_i.op != FETCH || (mail.from_host && !mail.has_data));
  assign sent     = event_valid_o && event_ready_i;

  always_ff @(posedge clk_i) begin
    if (read_done_i) begin
      conn_q   <= command_i.conn;
      length_q <= command_i.length;
      sqe_q    <= sqe_of(command_i.head, command_i.tail.rest);
    end
    if (mine) begin
      reply_length_q <= (reply_i.length < length_q ? reply_i.length : length_q) & ~18'd3;
      event_o <= '{tag: mail.command.tag, kind: EV_ABANDON, default: '0};
      case (control_i.op)
        COMPLETE: begin
          event_o.kind <= mail.from_host || length_q == '0 || reply_i.length < 18'd4
                          ? EV_RESPOND : EV_SEND;
          event_o.status      <= reply_i.status;
          event_o.from_daemon <= 1'b1;
        end
        FETCH: event_o.kind <= EV_FETCH;
        DEFER: event_o.kind <= mail.has_data ? EV_FETCHED : EV_START;
        default: ;
      endcase
    end
    loaded_q       <= !rst_i && (read_done_i || (loaded_q && !sent));
    event_valid_o  <= !rst_i && ((mine && possible) || (event_valid_o && !event_ready_i));
    control_done_o <= !rst_i
                      && ((mine && !possible) || (sent && !event_o.from_daemon) || replied_i);
  end

  assign reachable = loaded_q && (mail.has_data || !mail.from_host)
                     && transfer_bytes_t'({window_i.addr, 2'b00}) < length_q;
  assign access_to_ssd_o = mail.from_host;
  assign access_o = '{
      valid: accessing_q,
      write: window_i.write,
      tag: mail.command.tag,
      addr: window_i.addr,
      wdata: window_i.wdata
  };

  always_ff @(posedge clk_i) begin
    accessing_q    <= !rst_i && ((window_i.valid && reachable) || (accessing_q && !accessed_i));
    window_done_o  <= !rst_i && ((window_i.valid && !reachable) || accessed_i);
    window_rdata_o <= accessed_i ? rdata_i : '0;
  end

  stream_fifo #(.data_t(mail_t), .Depth(PagesPerPool)) u_mail (
    .clk_i, .rst_i,
    .in_valid_i (mail_valid_i),
    .in_ready_o (fits),
    .in_data_i  (mail_i),
    .out_valid_o(valid),
    .out_ready_i(sent),
    .out_data_o (mail),
    .level_o    (level)
  );

`ifndef SYNTHESIS
  mail_fits: assert property (@(posedge clk_i) disable iff (rst_i) mail_valid_i |-> fits);
`endif
endmodule
