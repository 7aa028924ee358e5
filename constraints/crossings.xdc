# Paths between the MMCM's two clocks and the hard blocks'. tests/board shows that each of ours ends in
# sync_bit, sync_word or async_fifo, so they are bounded by clock; the names of cells would depend
# on how synthesis maps the RAMs.
#
# A word is taken no sooner than two cycles after its flag was sent: 6.2 ns of the fastest clock.
# So a bound on the delay suffices. No bus is sampled while it changes, and none needs one on skew.
set bound 4.0

set mmcm u_shell/u_clocks/u_mmcm
set core [get_clocks -of_objects [get_pins [list $mmcm/CLKOUT0 $mmcm/CLKOUT1]]]

set fast [get_clocks -of_objects [get_pins $mmcm/CLKOUT0]]
set slow [get_clocks -of_objects [get_pins $mmcm/CLKOUT1]]
set_max_delay -datapath_only -from $fast -to $slow $bound
set_max_delay -datapath_only -from $slow -to $fast $bound

set ethernet [get_clocks -include_generated_clocks -of_objects [get_ports {qsfp_refclk_p_i[*]}]]
set_max_delay -datapath_only -from $core -to $ethernet $bound
set_max_delay -datapath_only -from $ethernet -to $core $bound

set host [get_clocks -include_generated_clocks -of_objects [get_ports host_refclk_p_i]]
set_max_delay -datapath_only -from $core -to $host $bound
set_max_delay -datapath_only -from $host -to $core $bound

# The hard blocks synchronise their own resets.
set_false_path -from [get_cells {u_shell/u_clocks/reset_q_reg[*]}]
