// The one stage that every command for an SSD crosses, with nothing left to wait for. A command
// goes on only if its queue is still live, its controller's timer has not run out, the map still
// permits it and its host has not aborted it. A Flush also fails here if earlier writes were lost.
// Three cycles a command, and four more for a Flush.
module target_last_check
  import bridge_pkg::*;
  import backend_pkg::*;
  import nvme_pkg::*;
  import target_pkg::*;
(
  input  logic              clk_i,
  input  logic              rst_i,
  output logic              idle_o,

  input  launch_t           launch_i,
  input  ssd_command_t      ssd_command_i,

  input  logic              life_valid_i,
  input  conn_t             life_conn_i,
  input  logic              life_i,

  input  logic              in_valid_i,
  output logic              in_ready_o,
  input  ssd_t              in_ssd_i,
  input  ready_t            in_i,

  // The timers and the map are asked in the same cycle. They answer after one and two.
  input  logic              map_free_i,
  output logic              asks_o,
  output map_key_t          key_o,
  input  logic              expired_i,
  input  access_e           access_i,

  input  logic [Aborts-1:0] armed_i,
  input  command_id_t       aborts_i[Aborts],

  output logic              flush_valid_o,
  input  logic              flush_ready_i,
  output tag_t              flush_tag_o,
  output origin_t           flush_origin_o,
  input  logic              verdict_valid_i,
  input  logic              lost_i,

  output logic              submit_valid_o,
  input  logic              submit_ready_i,
  output submission_t       submit_o,

  output logic              event_valid_o,
  input  logic              event_ready_i,
  output event_t            event_o
);
  logic         found_q, decided_q, asked_q, cleared, live, is_flush, permitted, passes;
  logic         wanted_q, aborted_q, changes_q, lost_q, flush_q, submit_q, event_q;
  ssd_t         ssd_q;
  /* verilator lint_off UNUSEDSIGNAL */
  ready_t       ready_q;
  /* verilator lint_on UNUSEDSIGNAL */
  ssd_command_t command;
  access_e      access_q;

  assign in_ready_o = map_free_i && !found_q && !submit_q && !event_q && !asked_q;
  assign asks_o     = in_valid_i && in_ready_o;
  assign key_o      = in_i.origin.key;
  assign is_flush   = ready_q.origin.effect == EFFECT_FLUSHES;
  assign idle_o     = cleared && !found_q && !submit_q && !event_q && !asked_q;

  // The answers come too late to steer anything in their own cycle.
  assign permitted      = refusal(access_i, changes_q, is_flush) == StatusSuccess;
  assign passes         = !decided_q || (wanted_q && permitted && !aborted_q);
  assign flush_valid_o  = flush_q && passes;
  assign submit_valid_o = submit_q && passes;
  assign event_valid_o  = event_q;
  assign flush_tag_o    = ready_q.id;
  assign flush_origin_o = ready_q.origin;

  assign event_o = '{
      tag: ready_q.id,
      kind: wanted_q ? EV_REFUSED : EV_WITHHELD,
      status: lost_q ? StatusWriteFault : aborted_q ? StatusAbortRequested
              : refusal(access_q, changes_q, is_flush),
      default: '0
  };

  always_ff @(posedge clk_i) begin
    if (asks_o) {ssd_q, ready_q} <= {in_ssd_i, in_i};
    if (found_q) begin
      automatic logic aborted = 1'b0;
      for (int i = 0; i < Aborts; i++) begin
        aborted |= armed_i[i] && aborts_i[i] == {ready_q.conn, command.cid};
      end
      wanted_q  <= live && !expired_i;
      aborted_q <= aborted;
      changes_q <= changes_data(command.opc);
      lost_q    <= 1'b0;
      submit_o <= '{
          ssd: ssd_q,
          tag: ready_q.id,
          opc: command.opc,
          slba: command.slba,
          nlb: command.nlb,
          fua: command.fua,
          lr: command.lr,
          deac: command.deac,
          length: command.length
      };
    end
    if (decided_q) access_q <= access_i;
    if (verdict_valid_i) lost_q <= lost_i;

    found_q   <= asks_o;
    decided_q <= found_q;
    asked_q   <= found_q ? is_flush : asked_q && passes && !verdict_valid_i;
    flush_q   <= found_q ? is_flush : flush_valid_o && !flush_ready_i;
    submit_q  <= found_q ? !is_flush : verdict_valid_i ? !lost_i : submit_valid_o && !submit_ready_i;
    event_q   <= decided_q ? !passes : verdict_valid_i ? lost_i : event_q && !event_ready_i;
    if (rst_i) {found_q, decided_q, asked_q, flush_q, submit_q, event_q} <= '0;
  end

  state_ram #(.data_t(logic), .Depth(Connections), .Style("distributed")) u_live (
    .clk_i, .rst_i, .ready_o(cleared),
    .write_i(life_valid_i), .write_addr_i(life_conn_i), .write_data_i(life_i),
    .read_i(asks_o), .read_addr_i(in_i.conn), .read_data_o(live)
  );

  ram #(.data_t(ssd_command_t), .Depth(Tags)) u_commands (
    .clk_i,
    .write_i     (launch_i.valid),
    .write_addr_i(launch_i.tag),
    .write_data_i(ssd_command_i),
    .read_i      (asks_o),
    .read_addr_i (in_i.id),
    .read_data_o (command)
  );
endmodule
