# The VU9P has three dies: SLR0 with root port 0, SLR1 with root port 1 and the host's endpoint, and
# SLR2 with the CMACs. Each FIFO lies beside its hard block, and the core in the middle. The
# registers of the die_pipes between them are left to the placer.
create_pblock middle
resize_pblock [get_pblocks middle] -add SLR1
add_cells_to_pblock [get_pblocks middle] [get_cells {u_card/u_core u_card/u_host}]
add_cells_to_pblock [get_pblocks middle] [get_cells {u_card/g_root[1].u_port}]
add_cells_to_pblock [get_pblocks middle] [get_cells {u_card/g_root[0].u_port/u_adapter}]

create_pblock top
resize_pblock [get_pblocks top] -add SLR2
add_cells_to_pblock [get_pblocks top] [get_cells {u_card/g_eth[*].u_rx/u_fifo}]
add_cells_to_pblock [get_pblocks top] [get_cells {u_card/g_eth[*].u_tx/u_frames/u_fifo}]

create_pblock bottom
resize_pblock [get_pblocks bottom] -add SLR0
add_cells_to_pblock [get_pblocks bottom] [get_cells {u_card/g_root[0].u_port/u_rq/u_fifo}]
add_cells_to_pblock [get_pblocks bottom] [get_cells {u_card/g_root[0].u_port/u_rc/u_fifo}]
add_cells_to_pblock [get_pblocks bottom] [get_cells {u_card/g_root[0].u_port/u_cq/u_fifo}]
add_cells_to_pblock [get_pblocks bottom] [get_cells {u_card/g_root[0].u_port/u_cc/u_fifo}]

# The core needs about 350 URAMs and a die has 320, so one pool leaves the core's die. Every
# signal of its rows has registers for the border.
add_cells_to_pblock [get_pblocks bottom] [get_cells u_card/u_core/u_storage/u_buffer/u_to_ssd/u_rows]
