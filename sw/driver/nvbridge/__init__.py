"""Driver of the NVMe over Fabrics bridge: all that is too rare to need hardware."""
