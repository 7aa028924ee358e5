"""Who gets a received frame, and what a NIC that falls behind loses."""

import random

import cocotb
from cocotb.triggers import ClockCycles
from scapy.layers.l2 import Dot1Q, Ether

from cocotb_runner import run
from corundum.tap_frames import BAD, Frame, Joined, frames_of, received
from streams import Monitor, Sink, Source, start
from sv_types import package

OWN, ALL, PAUSE = "02:11:22:33:44:55", "ff:ff:ff:ff:ff:ff", "01:80:c2:00:00:01"
IPV4, ARP, MAC_CONTROL, IPV6, LLDP = 0x0800, 0x0806, 0x8808, 0x86DD, 0x88CC


def header(destination, kind, vlan=None):
    addresses = {"dst": destination, "src": "06:00:00:00:00:01"}
    if vlan is None:
        return bytes(Ether(**addresses, type=kind))
    return bytes(Ether(**addresses) / Dot1Q(vlan=vlan, type=kind))


FOR_BRIDGE = [header(OWN, IPV4), header(OWN, ARP), header(OWN, IPV4, vlan=7)]
FOR_BOTH = [
    *(header(ALL, ARP), header(ALL, ARP, vlan=7), header(PAUSE, MAC_CONTROL)),
    *(header("33:33:00:00:00:01", IPV6), header("33:33:ff:00:00:07", IPV6, vlan=7)),
    header("01:80:c2:00:00:0e", LLDP),
]
FOR_NIC = [
    *(header(near, IPV4) for near in ("06:11:22:33:44:55", "02:11:22:33:44:54")),
    *(header(ALL, IPV4), header(ALL, IPV4, vlan=ARP), header("02:00:00:00:00:09", ARP)),
    *(header("33:33:00:00:00:02", IPV6), header("01:80:c2:00:00:00", LLDP)),
]


async def split(dut, *, enable=1, gaps=0.0, nic_stall=0.0):
    """Return the frames sent, and those that reached the bridge and the NIC."""
    mac = Source(dut, "mac", stall=gaps, data=Joined(dut.mac_user_i, dut.mac_i))
    bridge = Monitor(dut, "bridge", data=Joined(dut.bridge_error_o, dut.bridge_o))
    nic = Sink(dut, "nic", stall=nic_stall, data=Joined(dut.nic_user_o, dut.nic_o))
    station = {"enable": enable, "mac": int(OWN.replace(":", ""), 16)}
    dut.station_i.value = package("corundum_pkg").station_t.pack(station)
    await start(dut)
    sent = []
    for head in random.choices(FOR_BRIDGE + FOR_BOTH + FOR_NIC, k=300):
        # Later beats start like the bridge's frames, and must not be taken for them.
        frame = received(head, 64)
        data = (frame.data + 60 * received(FOR_BRIDGE[0], 64).data)[: size()]
        sent.append(Frame(data, frame.user | (random.random() < 0.1) * BAD))
        mac.send(*sent[-1].items())
    await mac.drain()
    nic.stall = 0
    await ClockCycles(dut.clk_i, 50)
    return sent, frames_of(bridge.take()), frames_of(nic.take())


def size():
    return random.choice([60, 64, 65, 128, random.randrange(60, 500), random.randrange(60, 3000)])


def bridges_share(sent):
    share = (frame for frame in sent if frame.data.startswith((*FOR_BRIDGE, *FOR_BOTH)))
    return [Frame(frame.data, frame.user & BAD) for frame in share]


def nics_share(sent):
    return [frame for frame in sent if frame.data.startswith((*FOR_NIC, *FOR_BOTH))]


@cocotb.test
@cocotb.parametrize(gaps=[0.0, 0.3])
async def each_frame_goes_where_its_header_says(dut, gaps):
    sent, bridge, nic = await split(dut, gaps=gaps, nic_stall=gaps / 2)
    assert bridge == bridges_share(sent)
    assert nic == nics_share(sent)


@cocotb.test
async def a_port_that_is_off_leaves_all_to_the_nic(dut):
    sent, bridge, nic = await split(dut, enable=0)
    assert (bridge, nic) == ([], sent)


@cocotb.test
async def a_slow_nic_loses_only_its_own_frames_and_none_is_damaged_unmarked(dut):
    sent, bridge, nic = await split(dut, nic_stall=0.8)
    assert bridge == bridges_share(sent)
    wholes = {frame.user | BAD: frame for frame in nics_share(sent)}  # By time stamp.
    cut = [frame for frame in nic if frame != wholes[frame.user | BAD]]
    assert 0 < len(cut) < len(nic) < len(wholes)
    assert all(each.user & BAD and wholes[each.user].data.startswith(each.data) for each in cut)
    stamps = [frame.user | BAD for frame in nic]
    assert stamps == [stamp for stamp in wholes if stamp in stamps]


def test_corundum_rx_split():
    run("corundum_rx_split", __file__)
