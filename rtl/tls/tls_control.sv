// Joins TLS's registers to the rest of it. It takes each command through its steps, and keeps
// faults until the daemon reads them.
module tls_control
  import bridge_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  reg_req_t    reg_req_i,
  output reg_rsp_t    reg_rsp_o,
  output logic        irq_o,
  output logic        idle_o,

  output rekey_t      rekey_o,  // Its `valid` is for sending, and the rest serves the next two too.
  input  logic        rekeyed_i,
  output logic        load_valid_o,
  input  logic        load_ready_i,
  output logic        open_valid_o,
  input  logic        open_ready_i,
  input  logic        opened_i,
  output tenant_t     tenant_o,

  output logic [5:0]  key_limit_log2_o,
  output time_us_t    deadline_us_o,

  input  logic        fault_valid_i,
  input  conn_t       fault_conn_i,
  input  cause_e      fault_cause_i,

  input  logic        sealed_i,
  input  logic        parsed_i,
  input  logic        replayed_i,
  input  logic        refused_i,
  input  free_pages_t free_i
);
  tls_regs_pkg::tls_regs__in_t  status;
  /* verilator lint_off UNUSEDSIGNAL */
  tls_regs_pkg::tls_regs__out_t regs;
  /* verilator lint_on UNUSEDSIGNAL */

  tls_regs u_regs (
    .clk(clk_i), .rst(rst_i), .req_i(reg_req_i), .rsp_o(reg_rsp_o),
    .hwif_in(status), .hwif_out(regs)
  );

  typedef enum logic [2:0] {
    IDLE,
    BEGIN,
    MAKE,
    SEND,
    LOAD,
    OPEN,
    OPENING,
    FINISH
  } step_e;

  step_e   step_q;
  tls_op_e op_q;
  conn_t   conn_q;
  logic    aes_256_q, starts_q, made, wipes, pop_q;
  secret_t secret;
  key_t    key;

  always_comb begin
    secret.aes_256 = aes_256_q;
    for (int i = 0; i < 8; i++) secret.key[4*i+:4] = regs.key[i].value.value;
    for (int i = 0; i < 3; i++) secret.iv[4*i+:4] = regs.iv[i].value.value;
    for (int i = 0; i < 4; i++) secret.h[4*i+:4] = regs.hash_key[i].value.value;
  end

  gcm_key_maker u_maker (
    .clk_i, .rst_i, .start_i(starts_q), .secret_i(secret), .done_o(made), .key_o(key)
  );

  assign wipes        = step_q == FINISH || (step_q == BEGIN && op_q == TLS_CLEAR);
  assign load_valid_o = step_q == LOAD;
  assign open_valid_o = step_q == OPEN;
  assign idle_o       = step_q == IDLE;
  assign rekey_o = '{
    valid: step_q == SEND, keyed: op_q != TLS_CLEAR, conn: conn_q, key: key,
    first: record_number_t'(regs.first_record.value.value)
  };

  assign key_limit_log2_o = regs.key_limit.bytes_log2.value;
  assign deadline_us_o    = regs.record_deadline_us.value.value;

  always_ff @(posedge clk_i) begin
    pop_q    <= regs.fault_pop.req;
    starts_q <= step_q == BEGIN;
    unique case (step_q)
      IDLE: begin
        if (regs.command.req) step_q <= BEGIN;
        if (reg_req_i.valid) begin
          op_q      <= regs.command.wr_data.op == '1 ? TLS_CLEAR : tls_op_e'(regs.command.wr_data.op);
          conn_q    <= regs.command.wr_data.conn;
          tenant_o  <= regs.command.wr_data.tenant;
          aes_256_q <= regs.command.wr_data.aes_256;
        end
      end
      BEGIN:   step_q <= MAKE;
      MAKE:    if (made) step_q <= op_q == TLS_OPEN ? LOAD : SEND;
      SEND:    if (rekeyed_i) step_q <= op_q == TLS_SEAL ? FINISH : LOAD;
      LOAD:    if (load_ready_i) step_q <= op_q == TLS_OPEN ? OPEN : FINISH;
      OPEN:    if (open_ready_i) step_q <= OPENING;
      OPENING: if (opened_i) step_q <= FINISH;
      default: step_q <= IDLE;
    endcase
    if (rst_i) {step_q, starts_q} <= {IDLE, 1'b0};
  end

  conn_t                     oldest_conn;
  logic [$bits(cause_e)-1:0] oldest_cause;

  stream_fifo #(
    .data_t(logic [$bits(conn_t)+$bits(cause_e)-1:0]), .Depth(Connections), .NeverFull(1)
  ) u_faults (
    .clk_i, .rst_i,
    .in_valid_i(fault_valid_i), .in_ready_o(), .in_data_i({fault_conn_i, fault_cause_i}),
    .out_valid_o(irq_o), .out_ready_i(pop_q), .out_data_o({oldest_conn, oldest_cause}), .level_o()
  );

  always_comb begin
    for (int i = 0; i < 8; i++) status.key[i].value.hwclr = wipes;
    for (int i = 0; i < 3; i++) status.iv[i].value.hwclr = wipes;
    for (int i = 0; i < 4; i++) status.hash_key[i].value.hwclr = wipes;
    status.command.wr_ack = step_q == FINISH;

    status.fault.valid.next = irq_o;
    status.fault.conn.next  = oldest_conn;
    status.fault.cause.next = oldest_cause;
    status.fault_pop.wr_ack = pop_q;

    status.records_sealed.value.incr = sealed_i;
    status.records_opened.value.incr = parsed_i;
    status.replays.value.incr        = replayed_i;
    status.refusals.value.incr       = refused_i;
    status.free_pages.value.next     = 16'(free_i);
  end
endmodule
