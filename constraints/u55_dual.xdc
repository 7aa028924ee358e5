# In a bifurcated slot, lanes 0 to 7 have a reference clock of their own, in quad 227.
set_property PACKAGE_PIN AL15 [get_ports first_refclk_p_i]
set_property PACKAGE_PIN AL14 [get_ports first_refclk_n_i]
create_clock -name first_refclk -period 10.0 [get_ports first_refclk_p_i]
