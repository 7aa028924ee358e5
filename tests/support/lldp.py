"""A switch's LLDP frames, written from the specification, so that they can also be wrong."""

NEAREST_BRIDGE = bytes.fromhex("0180c200000e")
SWITCH_MAC = "06:00:00:00:05:05"
_SWITCH = bytes.fromhex(SWITCH_MAC.replace(":", ""))


def tlv(kind, value):
    return (kind << 9 | len(value)).to_bytes(2, "big") + value


CHASSIS, PORT, TTL = tlv(1, b"\x04" + _SWITCH), tlv(2, b"\x05Ethernet1/7"), tlv(3, b"\x00\x78")


def frame(*tlvs):
    return NEAREST_BRIDGE + _SWITCH + b"\x88\xcc" + b"".join(tlvs or (CHASSIS, PORT, TTL))
