# The VCU118 with two Gen3 x4 root ports, on an Opsero FPGA Drive FMC Gen4.
set part      xcvu9p-flga2104-2L-e
set top       vcu118_top
set generics  {RootLanes=4}
set early_xdc {vcu118_pins.xdc vcu118_root_x4.xdc vcu118_clocks.xdc}
set late_xdc  {vcu118_crossings.xdc vcu118_floorplan.xdc vcu118_configuration.xdc}
set flash     {-interface SPIx4 -size 128}

set blocks {
  {make_cmac      cmac_0      CMACE4_X0Y7 X1 48}
  {make_cmac      cmac_1      CMACE4_X0Y8 X1 52}
  {make_pcie_host pcie_host   X1Y2 227}
  {make_pcie_root pcie_root_0 4 X0Y1 121}
  {make_pcie_root pcie_root_1 4 X0Y3 126}
}
