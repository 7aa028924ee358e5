// A queue pair's answer to congestion, as the next value of its pace_t: a CNP halves what it may
// send in a period, once a period at most, and each period without one gives a little back.
module roce_pacer
  import bridge_pkg::*;
  import roce_pkg::*;
  import roce_send_queue_pkg::*;
(
  /* verilator lint_off UNUSEDSIGNAL */
  input  settings_t settings_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  time_us_t  period_end_i,  // Of a period that starts now.

  // One of these at most.
  input  logic      cnp_i,
  input  logic      period_over_i,
  input  logic      sends_i,
  input  cost_t     cost_i,

  input  pace_t     pace_i,
  output pace_t     pace_o
);
  localparam allowance_t LeastAllowance = 16;

  always_comb begin
    automatic logic unlimited = 1'b0;

    pace_o = pace_i;
    if (cnp_i && !pace_i.period.armed) begin
      pace_o = '{
        period: '{armed: 1'b1, at: period_end_i}, allowance: settings_i.first_allowance,
        credit: '0, was_cut: 1'b1
      };
    end else if (cnp_i && !pace_i.was_cut) begin
      pace_o.was_cut   = 1'b1;
      pace_o.allowance = pace_i.allowance < 2 * LeastAllowance ? LeastAllowance
          : pace_i.allowance >> 1;
    end

    if (period_over_i) begin
      if (!pace_i.was_cut) begin
        {unlimited, pace_o.allowance} = 13'(pace_i.allowance) + 13'(settings_i.allowance_step);
      end
      pace_o.period  = '{armed: !unlimited, at: period_end_i};
      pace_o.credit  = (pace_i.credit < 0 ? pace_i.credit : '0) + 13'(pace_i.allowance);
      pace_o.was_cut = 1'b0;
    end

    if (sends_i) pace_o.credit = pace_i.credit - 13'(cost_i);
  end
endmodule
