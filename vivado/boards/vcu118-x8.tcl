# The VCU118 with two Gen3 x8 root ports. No carrier card is known to be wired like this.
source [file join [file dirname [info script]] vcu118.tcl]

set generics  {RootLanes=8}
set early_xdc [string map {root_x4 root_x8} $early_xdc]
set blocks    [concat [lsearch -all -inline -not $blocks {make_pcie_root *}] {
  {make_pcie_root pcie_root_0 8 X0Y1 122}
  {make_pcie_root pcie_root_1 8 X0Y3 126}
}]
