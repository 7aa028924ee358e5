"""An unmodified Debian kernel in QEMU, cabled to the virtual card as its initiator."""
