# Builds a bitstream in batch mode. tools/bitstream.py runs it, in the folder for its results.
# Arguments: the board's settings, the build ID as 8 hex digits, and a file that lists the sources.
#
# The settings come from boards.toml:
#   part, top, generics   for synth_design
#   blocks                a call of a procedure in ip/ for each hard block
#   ssds                  how many the build has, for the size of peer mode's BAR2
#   early_xdc, late_xdc   the board's own files in constraints/, read before and after synthesis
#   floorplan             pairs of a die and a path under board_shell, the shortest path first
#   flash, flash_address  options of write_cfgmem, and where the bitstream lies in the flash
lassign $argv board build_id source_list

set root [file dirname [file dirname [file normalize [info script]]]]
source $board
source $root/ip/cmac.tcl
source $root/ip/pcie.tcl

# A block is synthesised with the rest, so that its warnings are counted with the rest.
proc make_ip {kind name settings} {
  create_ip -vendor xilinx.com -library ip -name $kind -module_name $name -dir work
  set properties [dict map {key value} $settings {set key CONFIG.$key; set value}]
  set_property -dict $properties [get_ips $name]
  set_property GENERATE_SYNTH_CHECKPOINT false [get_files $name.xci]
  generate_target synthesis [get_ips $name]
}

proc refuse_critical_warnings {step} {
  set count [get_msg_config -severity {CRITICAL WARNING} -count]
  if {$count > 0} {
    error "$count critical warning(s) by the end of $step; see vivado.log"
  }
}

proc refuse_negative_slack {} {
  foreach {kind delay} {setup max hold min} {
    set path [get_timing_paths -delay_type $delay -max_paths 1]
    set slack [expr {[llength $path] ? [get_property SLACK $path] : ""}]
    if {$slack eq ""} {
      error "no path has a $kind requirement, so the clocks are missing"
    }
    if {$slack < 0} {
      error "the worst $kind slack is $slack ns; see reports/timing.txt"
    }
  }
  # A pulse width or a least period belongs to no path, and shows only in the summary.
  if {[string match "*constraints are not met*" [report_timing_summary -return_string]]} {
    error "timing is not met; see reports/timing.txt"
  }
}

# A cell leaves its pblock when it is added to another, so a later path overrides an earlier one.
proc place_on_dies {floorplan} {
  foreach die [lsort [dict keys $floorplan]] {
    create_pblock on_$die
    resize_pblock [get_pblocks on_$die] -add $die
  }
  foreach {die path} $floorplan {
    add_cells_to_pblock [get_pblocks on_$die] [get_cells u_shell/$path]
  }
}

proc read_lines {path} {
  set channel [open $path]
  set text [read -nonewline $channel]
  close $channel
  split $text \n
}

file mkdir work reports
create_project -in_memory -part $part

# This notice names any separately licensed feature of a core, used or not, such as the CMAC's
# auto-negotiation. A core without its own licence still stops write_bitstream.
set_msg_config -id {Vivado 12-1790} -new_severity WARNING

foreach block $blocks {
  {*}$block
}
refuse_critical_warnings "making the hard blocks"

read_verilog -sv [read_lines $source_list]
foreach name [list {*}$early_xdc clocks.xdc retiming.xdc] {
  read_xdc [list $root/constraints/$name]
}
lappend generics BuildId=32'h$build_id
# `make synth` counts logic levels after mapping for least depth, which the default does not aim at.
synth_design -top $top -part $part -directive PerformanceOptimized \
  {*}[concat {*}[lmap pair $generics {list -generic $pair}]]
foreach name [list crossings.xdc {*}$late_xdc] {
  read_xdc [list $root/constraints/$name]
}
place_on_dies $floorplan
report_utilization -hierarchical -file reports/synthesis.txt
refuse_critical_warnings synthesis

opt_design
place_design -directive Explore
phys_opt_design -directive AggressiveExplore
route_design -directive Explore
phys_opt_design -directive AggressiveExplore

# These come before the verdict, since a build that fails needs them most.
write_checkpoint routed.dcp
report_timing_summary -max_paths 20 -report_unconstrained -file reports/timing.txt
report_utilization -file reports/utilization.txt
report_clock_interaction -file reports/clocks.txt
report_cdc -details -file reports/crossings.txt
report_drc -file reports/drc.txt
report_io -file reports/pins.txt
report_power -file reports/power.txt
refuse_negative_slack
refuse_critical_warnings implementation

# `bridgectl program` compares the header's UserID with the card's build_id register.
set_property BITSTREAM.CONFIG.USERID 0x$build_id [current_design]
write_bitstream work/bridge.bit
write_cfgmem -format mcs {*}$flash -loadbit "up $flash_address work/bridge.bit" -file work/bridge.mcs
refuse_critical_warnings "writing the bitstream"

file rename work/bridge.mcs work/bridge.prm work/bridge.bit .
