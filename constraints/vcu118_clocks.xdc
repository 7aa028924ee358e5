# The clocks that enter the FPGA, and the pins that have no timing. Vivado derives every other
# clock, and each CMAC's own constraints define its reference clock.
create_clock -name clk_125      -period 8.0  [get_ports clk_125_p_i]
create_clock -name host_refclk  -period 10.0 [get_ports host_refclk_p_i]
create_clock -name root0_refclk -period 10.0 [get_ports {root_refclk_p_i[0]}]
create_clock -name root1_refclk -period 10.0 [get_ports {root_refclk_p_i[1]}]

set_false_path -from [get_ports {host_perst_n_i qsfp_present_n_i[*]}]
set_false_path -to   [get_ports {led_o[*] root_perst_o[*]}]
