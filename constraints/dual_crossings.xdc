# As crossings.xdc, for the link on lanes 0 to 7 of a bifurcated slot.
set bound 4.0

set core [get_clocks -of_objects [get_pins u_shell/u_clocks/u_mmcm/CLKOUT0]]
set first [get_clocks -include_generated_clocks -of_objects [get_ports first_refclk_p_i]]
set_max_delay -datapath_only -from $core -to $first $bound
set_max_delay -datapath_only -from $first -to $core $bound
