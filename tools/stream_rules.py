"""What stream_binds.py cannot tell from the names of ports. Keys are `module.ready port`."""

# A `ready` that has no `valid`, or that does not answer the one of its name.
NOT_STREAMS = {
    "id_pool.ready_o": "says that the pool has filled after reset",
    "state_ram.ready_o": "says that the table has been cleared after reset",
    "net_lookup.ready_o": "says that the table has been cleared after reset",
    "framer_digest.ready_o": "says that the table has been cleared after reset",
    "ssd_cmd_tracker.ready_o": "says that the table has been cleared after reset",
    "aes_key_schedule.ready_o": "says that the round keys are made",
    "net_rx_port.beat_ready_i": "pops the beats of a stored frame, which are all there",
    "net_rx_router.beat_ready_o": "pops the beats of a stored frame, which are all there",
    "net_rx_router.verdict_ready_o": "pops a verdict that the router asserts is there",
}

# Payloads that do not follow their stream's ports under its name, mostly as streams share them.
PAYLOADS = {
    "async_fifo.in_ready_o": ("in_data_i", "in_last_i"),
    "iwarp_control.rx_ready_i": ("opening_o",),
    "iwarp_control.tx_ready_i": ("opening_o",),
    "iwarp_crc_gate.verdict_ready_o": ("wrong_i",),
    "iwarp_reads.cancelled_ready_i": ("read_o",),
    "iwarp_reads.request_ready_i": ("read_o",),
    "net.rx_packet_beat_ready_i": ("rx_beat_o",),
    "net_rx_port.verdict_ready_i": ("intact_o",),
    "net_rx_router.roce_ready_i": ("beat_o",),
    "net_rx_router.tcp_ready_i": ("beat_o",),
    "nvme_tcp_control.rx_ready_i": ("command_o",),
    "nvme_tcp_control.tx_ready_i": ("command_o",),
    "parser_mux.deliveries_ready_i": ("delivery_i",),
    "roce_control.command_ready_i": ("command_conn_o", "command_o"),
    "target_entries.nudge_ready_i": ("permit_o.conn",),
    "target_entry_rounds.nudge_ready_i": ("permit_o.conn",),
    "target_recall.credit_ready_i": ("read_o",),
    "target_recall.ticket_ready_i": ("read_o",),
    "target_releaser.conn_credit_ready_i": ("tag_o", "holding_o"),
    "target_releaser.queue_ready_i": ("tag_o", "holding_o"),
    "target_releaser.wait_ready_i": ("tag_o",),
    "target_responder.unfetched_ready_i": ("dropped_tag_o",),
    "target_responder.unsent_ready_i": ("dropped_tag_o",),
    "target_router.completed_ready_i": ("account_o",),
    "target_router.message_ready_i": ("account_o", "message_o"),
    "target_router.ssd_credit_ready_i": ("account_o",),
    "target_router.submit_ready_i": ("account_o",),
    "target_submitter.completed_ready_o": ("ssd_i",),
    "target_scheduler.nudge_ready_o": ("permit_i.conn",),
    "target_submitter.in_ready_o": ("ssd_i", "in_i"),
    "tls.plain_chunk_ready_o": ("tcp_chunk_i",),
    "tls.plain_delivery_ready_o": ("tcp_delivery_i",),
    "tls.sealed_chunk_ready_o": ("tcp_chunk_i",),
    "tls.sealed_delivery_ready_o": ("tcp_delivery_i",),
    "tls_control.load_ready_i": ("rekey_o",),
    "tls_control.open_ready_i": ("rekey_o",),
    "tls_planner.load_ready_i": ("job_o.conn",),
}

# Streams whose signals are members of structs: valid, ready and payload, by module and name.
IN_STRUCTS = {
    "mgmt_axil.aw": ("axil_i.awvalid", "axil_o.awready", ("axil_i.awaddr",)),
    "mgmt_axil.w": ("axil_i.wvalid", "axil_o.wready", ("axil_i.wdata", "axil_i.wstrb")),
    "mgmt_axil.b": ("axil_o.bvalid", "axil_i.bready", ("axil_o.bresp",)),
    "mgmt_axil.ar": ("axil_i.arvalid", "axil_o.arready", ("axil_i.araddr",)),
    "mgmt_axil.r": ("axil_o.rvalid", "axil_i.rready", ("axil_o.rdata", "axil_o.rresp")),
}

# Streams whose offer may be withdrawn or replaced, and why that loses nothing. "KEY in INSTANCE"
# and "KEY in OUTER.INNER" narrow a rule to instances of those names.
MAY_WITHDRAW = {
    "stream_arbiter.in_ready_o": "its contract allows that, and is proved",
    "stream_stage.in_ready_o in u_out": "an arbiter chooses again in each cycle of a stall",
    "context_engine.in_ready_o": "it reads an operation only in the cycle that takes it",
    "pcie_port.daemon_ready_o": "the daemon's request may time out",
    "async_fifo.in_ready_o in u_rx.u_fifo": "a MAC cannot wait, so the frame is aborted",
    "net_tx_scheduler.turn_ready_i": "a turn stays in its FIFO while its port has no room",
    "roce_transmit.turn_ready_i": "it passes on the turns of net_tx_scheduler",
    "perf_issuer.turn_ready_o": "a turn waits in its FIFO on hold, or is retired when spent",
    "target_queues.message_ready_o": "the router holds the message while the responder has no room",
    # Its arrivals and chunks are checked where they enter nvme_rdma_receiver.
    "byte_packer.in_ready_o in u_receiver.u_packer": "an empty arrival has no bytes",
    # After a spill, the dwords beyond `keep` follow the next completion.
    "usp_cc.out_ready_i": "only dwords that are not kept change",
    "usp_sender.in_ready_o in u_cc": "it is fed by usp_cc",
    "stream_stage.in_ready_o in u_cc.u_stage": "it is fed by usp_cc",
    "usp_root_port_adapter.cc_ready_i": "the link has gone down; its stage is checked until then",
    "usp_peer_adapter.bar_cq_ready_i": "the link has gone down; its FIFO is checked until then",
    "usp_bar.cq_ready_o in peer_harness.u_bar": "it is fed by usp_peer_adapter",
    "usp_bar.cq_ready_o in u_endpoint.u_bar": "the link has gone down; its source is checked",
    "usp_peer_adapter.cq_ready_o in u_endpoint": "the link has gone down; its pipe is checked",
    "peer.write_ready_i": "the link has gone down; its writer is checked until then",
    "usp_peer_adapter.doorbell_ready_i": "it passes on the doorbells of peer_control",
    "peer_control.ring_ready_i": "the link has gone down; its stage is checked until then",
}
