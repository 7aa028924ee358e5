"""The part of the network that software handles: neighbours, ping, opening and closing."""
