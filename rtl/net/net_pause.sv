// One port's link-level flow control (IEEE 802.3 annexes 31B and 31D): the timers that received
// frames set, and the frames that the level of the receive FIFO calls for.
module net_pause
  import bridge_pkg::*;
  import header_pkg::*;
  import net_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_i,
  input  pause_settings_t     settings_i,
  input  mac_t                mac_i,
  input  logic                link_up_i,

  input  logic                control_valid_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  mac_control_t        control_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic [TxQueues-1:0] paused_o,

  input  port_level_t         rx_level_i,
  input  logic                tcp_backed_up_i,
  output logic                frame_valid_o,
  input  logic                frame_sent_i,
  output beat_t               frame_o,

  output logic                idle_o
);
  logic link_up_q;

  always_ff @(posedge clk_i) link_up_q <= link_up_i && !rst_i;

  for (genvar q = 0; q < TxQueues; q++) begin : g_timer
    logic [2:0]  its_priority;
    logic        sets_q;
    logic [15:0] time_q;
    logic [23:0] left_q;  // In 1/256 of a quantum.

    assign its_priority = q == QueueRoce ? settings_i.roce_priority : '0;

    always_ff @(posedge clk_i) begin
      sets_q <= control_valid_i && (settings_i.pfc
          ? control_i.opcode == MacControlPfc && control_i.parameter_word[4'(its_priority)]
          : control_i.opcode == MacControlPause);
      if (control_valid_i) begin
        time_q <= settings_i.pfc ? control_i.times[~its_priority] : control_i.parameter_word;
      end
      if (sets_q) begin
        left_q      <= {time_q, 8'b0};
        paused_o[q] <= time_q != '0;
      end else if (paused_o[q]) begin
        left_q      <= left_q - 24'(settings_i.quanta);
        paused_o[q] <= left_q > 24'(settings_i.quanta);
      end
      if (!link_up_q || !settings_i.honour) paused_o[q] <= 1'b0;
    end
  end

  // We ask for the longest pause, 335 us at 100 Gb/s, and repeat it every 66 us.
  logic        stopping_q, should_stop, for_tcp_q;
  logic [13:0] age_q;

  assign should_stop = settings_i.send && (for_tcp_q ||
      (stopping_q ? rx_level_i >= settings_i.resume_level : rx_level_i > settings_i.stop_level));
  assign idle_o = paused_o == '0 && !stopping_q && !frame_valid_o;

  always_ff @(posedge clk_i) begin
    for_tcp_q     <= tcp_backed_up_i && !settings_i.pfc;  // PFC would stop RoCEv2 instead.
    stopping_q    <= should_stop;
    age_q         <= stopping_q ? age_q + 1'b1 : '0;
    frame_valid_o <= should_stop != stopping_q || age_q == '1 || (frame_valid_o && !frame_sent_i);
    if (!link_up_q) {stopping_q, frame_valid_o} <= '0;
  end

  function automatic beat_t write_frame(mac_t mac, logic pfc, logic [2:0] its_priority, logic stop);
    mac_control_t control = '{opcode: MacControlPause, parameter_word: {16{stop}}, default: '0};
    if (pfc) begin
      control.opcode               = MacControlPfc;
      control.parameter_word       = 16'd1 << its_priority;
      control.times[~its_priority] = {16{stop}};
    end
    return format_head('{
      destination: MacControlAddress, source: mac, vlan: '0, ethertype: EthertypeMacControl,
      body: control
    });
  endfunction

  always_comb begin
    frame_o = '0;
    if (frame_valid_o) begin
      frame_o = write_frame(mac_i, settings_i.pfc, settings_i.roce_priority, stopping_q);
    end
  end
endmodule
