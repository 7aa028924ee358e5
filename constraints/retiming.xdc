# Only the core is retimed, since it has one clock. Elsewhere a moved register could leave logic in
# front of a synchroniser: synthesis does not see the crossings' constraints.
set_property BLOCK_SYNTH.RETIMING 1 [get_cells {u_shell/g_core[*].u_card/u_core}]
