// Joins nvme_tcp's registers to the rest of it, and keeps faults until the daemon reads them.
module nvme_tcp_control
  import bridge_pkg::*;
  import nvme_tcp_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,
  input  reg_req_t reg_req_i,
  output reg_rsp_t reg_rsp_o,
  output logic     irq_o,

  output command_t command_o,
  output logic     tx_valid_o,
  input  logic     tx_ready_i,
  output logic     rx_valid_o,
  input  logic     rx_ready_i,
  input  logic     rx_done_i,
  input  options_t options_i,

  input  logic     fault_valid_i,
  input  fault_t   fault_i,
  output logic     quote_wanted_o,
  output conn_t    quote_conn_o,
  input  logic     quote_valid_i,
  input  quote_t   quote_i,

  input  logic     cmd_i,
  input  logic     digest_error_i,
  input  logic     cmd_entered_i,
  input  logic     cmd_left_i
);
  nvme_tcp_regs_pkg::nvme_tcp_regs__in_t  status;
  /* verilator lint_off UNUSEDSIGNAL */
  nvme_tcp_regs_pkg::nvme_tcp_regs__out_t regs;
  /* verilator lint_on UNUSEDSIGNAL */
  logic                                   pop_q, written_q, loads;
  fault_t                                 oldest;

  nvme_tcp_regs u_regs (
    .clk(clk_i), .rst(rst_i), .req_i(reg_req_i), .rsp_o(reg_rsp_o),
    .hwif_in(status), .hwif_out(regs)
  );

  stream_fifo #(.data_t(fault_t), .Depth(Connections), .NeverFull(1)) u_faults (
    .clk_i, .rst_i,
    .in_valid_i(fault_valid_i), .in_ready_o(), .in_data_i(fault_i),
    .out_valid_o(irq_o), .out_ready_i(pop_q), .out_data_o(oldest),
    .level_o()
  );

  // fault_header is read a word at a time, from where the receiver keeps it.
  localparam int QuoteWords = ($bits(common_header_t) + $bits(quote_t)) / 32;

  logic [QuoteWords-1:0][31:0]   words;
  logic [$clog2(QuoteWords)-1:0] index_q;
  logic [31:0]                   word_q;
  logic                          quoted_q, wrote_quote_q;

  assign words = {quote_i, oldest.header};

  always_ff @(posedge clk_i) begin
    quote_wanted_o <= (regs.fault_header.req && !regs.fault_header.req_is_wr) ||
        (quote_wanted_o && !quote_valid_i);
    wrote_quote_q <= regs.fault_header.req && regs.fault_header.req_is_wr;
    quoted_q      <= quote_valid_i;
    quote_conn_o  <= oldest.conn;
    if (reg_req_i.valid) index_q <= regs.fault_header.addr[2+:$bits(index_q)];
    if (quote_valid_i) word_q <= words[index_q];
    if (rst_i) {quote_wanted_o, wrote_quote_q, quoted_q} <= '0;
  end

  assign loads = command_o.kind == COMMAND_LOAD;

  // The sending side has new options before the receiving side lets in a command that needs them.
  always_ff @(posedge clk_i) begin
    pop_q      <= regs.fault_pop.req;
    written_q  <= regs.command.req;
    tx_valid_o <= (written_q && !loads) || (tx_valid_o && !tx_ready_i);
    rx_valid_o <= (written_q && loads) || (tx_valid_o && tx_ready_i) || (rx_valid_o && !rx_ready_i);
    if (reg_req_i.valid) begin
      command_o <= '{
        conn: regs.command.wr_data.conn,
        kind: command_e'(regs.command.wr_data.op),
        options: '{
          hdgst: regs.command.wr_data.hdgst, ddgst: regs.command.wr_data.ddgst,
          io: regs.command.wr_data.io, success: regs.command.wr_data.success,
          hpda: regs.command.wr_data.hpda
        }
      };
    end
    if (rst_i) {written_q, tx_valid_o, rx_valid_o} <= '0;
  end

  always_comb begin
    status.command.wr_ack  = rx_done_i;
    status.options.hdgst   = '{we: rx_done_i && loads, next: options_i.hdgst};
    status.options.ddgst   = '{we: rx_done_i && loads, next: options_i.ddgst};
    status.options.io      = '{we: rx_done_i && loads, next: options_i.io};
    status.options.success = '{we: rx_done_i && loads, next: options_i.success};
    status.options.hpda    = '{we: rx_done_i && loads, next: options_i.hpda};

    status.fault.valid.next = irq_o;
    status.fault.conn.next  = oldest.conn;
    status.fault.fes.next   = oldest.fes;
    status.fault.fei.next   = oldest.fei;
    status.fault_header     = '{rd_ack: quoted_q, rd_data: word_q, wr_ack: wrote_quote_q};
    status.fault_pop.wr_ack = pop_q;

    status.commands.value.incr           = cmd_i;
    status.data_digest_errors.value.incr = digest_error_i;
    status.backlog.entered.value.incr    = cmd_entered_i;
    status.backlog.left.value.incr       = cmd_left_i;
  end
endmodule
