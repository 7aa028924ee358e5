"""`bridgectl ssd`, and SSDs that move, go missing and come back."""

import json
import zlib
from random import Random

import pytest

from nvbridge.base.errors import BridgeError
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller

CARD = ("--ssds", 4)

noise = Random(1).randbytes


def test_show_gives_the_path_and_the_namespaces(bridge):
    bridge.map("ssd2", offset=1 << 20, size=2 << 20)
    ssd = bridge.call("ssd_show", ssd="SIM0002")
    assert [(hop["pcie"], hop["role"], hop["link"], hop["max_link"]) for hop in ssd["path"]] == [
        ("0:00:00.0", "root port", "Gen3 x8", "Gen3 x8"),
        ("0:01:00.0", "switch upstream port", "Gen3 x8", "Gen3 x8"),
        ("0:02:01.0", "switch downstream port", "Gen3 x4", "Gen3 x4"),
        ("0:04:00.0", "SSD", "Gen3 x4", "Gen3 x4"),
    ]
    printed = " ".join(bridge.ctl("ssd", "show", "ssd2").stdout.split())
    assert ssd["firmware"] and f"Firmware {ssd['firmware']}" in printed
    assert f"{SUBSYSTEM} 1 1 MiB 2 MiB read-write" in printed


def test_the_commands_that_mask_limit_and_explain(bridge):
    assert (
        "add mask of SSD SIM0001"
        in bridge.ctl("ssd", "set", "ssd1", "--mask", "write-zeroes").stdout
    )
    shown = [line.split() for line in bridge.ctl("ssd", "show", "ssd1").stdout.splitlines()]
    assert ["Commands", "compare,", "dataset-management"] in shown
    assert ["Masked", "write-zeroes"] in shown
    bridge.call("ssd_set", ssd="ssd1", masked=[])

    bridge.ctl("pcie", "set", 0, "--max-generation", 2)
    bridge.ctl("sim", "fault", "--dir", bridge.folder, "root-link-untrained", "ssd1")
    bridge.settles(lambda: "Polling" in (bridge.call("pcie_list")[1]["problem"] or ""))
    assert "Root port 1 has no link: a device is there" in bridge.ctl("ssd", "list").stderr
    rows = [line.split() for line in bridge.ctl("pcie", "list").stdout.splitlines()]
    assert rows[1] == ["0", "Gen2", "x8", "Gen2", "L0", "0", "-"] and rows[2][:2] == ["1", "down"]
    bridge.call("pcie_set", port=0, max_generation=None)
    bridge.ctl("sim", "fault", "--dir", bridge.folder, "clear", "ssd1")
    bridge.settles(lambda: not any(ssd["problem"] for ssd in bridge.call("ssd_list")))


def test_smart_is_read_fresh(bridge, nic):
    bridge.map("ssd1")
    before = bridge.call("ssd_smart", ssd="ssd1")
    Controller(nic, SUBSYSTEM).io_queue().ok(nvme.write(0, noise(512)))
    after = json.loads(bridge.ctl("ssd", "smart", "ssd1", "--json").stdout)
    assert after["host_write_commands"] == before["host_write_commands"] + 1
    assert (after["temperature_celsius"], after["power_cycles"], after["warnings"]) == (36, 1, [])
    assert "Available spare 100%" in " ".join(bridge.ctl("ssd", "smart", "ssd1").stdout.split())


def test_the_commands_of_an_ssds_life(bridge, tmp_path):
    def refusal(*words):
        done = bridge.ctl("ssd", *words, check=False)
        assert done.returncode == 1
        return done.stderr

    assert "SIM0003; give --destroy-data to go on" in refusal("format", "ssd3")
    assert "must be" in refusal("format", "ssd3", "--destroy-data", "--block-size", 520)
    said = bridge.ctl("ssd", "format", "ssd3", "--destroy-data", "--block-size", "512").stdout
    assert said == "The format of ssd3 is done: it has blocks of 512 bytes.\n"

    (file := tmp_path / "image").write_bytes(b"firmware" + bytes(5000))
    revision = f"{zlib.adler32(file.read_bytes()):08x}"
    assert (
        f"firmware {revision} from slot 2"
        in bridge.ctl("ssd", "firmware", "update", "ssd3", file).stdout
    )
    rows = [x.split() for x in bridge.ctl("ssd", "firmware", "list", "ssd3").stdout.splitlines()]
    assert rows[1:] == [["1", "1.0", "read-only"], ["2", revision, "running"], ["3", "-", "-"]]
    assert "asked for ssd_firmware_update ssd=ssd3 activate=true" in bridge.log()
    assert "AAAA" not in bridge.log(), "the image must stay out of the log"

    with bridge.bus() as bus:
        bus.command("fault", kind="failed-operation", ssd=3)
        assert "self-test of ssd3 failed: the SSD found a fault" in refusal("self-test", "ssd3")
        bus.command("fault", kind="stuck-operation", ssd=3)
        assert (
            "has begun"
            in bridge.ctl("ssd", "sanitize", "ssd3", "--destroy-data", "--no-wait").stdout
        )
        bridge.settles(lambda: bridge.call("ssd_progress")[0]["progress"] == 0.5)
        assert bridge.ctl("ssd", "progress").stdout.split()[5:8] == ["ssd3", "sanitize", "50%"]
        assert "see `bridgectl ssd progress`" in refusal("shutdown", "ssd3")
        bus.command("fault", kind="clear", ssd=3)
    bridge.settles(lambda: bridge.call("ssd_progress")[0]["state"] == "done")


def test_namespaces_follow_their_ssd_and_a_rescan_starts_those_that_wait(bridge):
    folder, marks = bridge.folder, [noise(512) for _ in range(4)]
    for n in range(4):
        bridge.map(f"ssd{n}")
    bridge.down()
    for n, mark in enumerate(marks):
        with (folder / f"ssd{n}.img").open("r+b") as image:
            image.write(mark)
    # The first two change places, the third is pulled, and the fourth fails for want of a serial.
    for old, new in (("ssd0", "spare"), ("ssd1", "ssd0"), ("spare", "ssd1")):
        (folder / f"{old}.img").rename(folder / f"{new}.img")
    for n, serial in ((0, "SIM0001"), (1, "SIM0000"), (3, "\n")):
        (folder / f"ssd{n}.serial").write_text(serial)
    (folder / "ssd2.unplugged").touch()
    bridge.up()

    controller = Controller(bridge.nic(), SUBSYSTEM)
    io = controller.io_queue()
    assert controller.namespaces() == [1, 2]
    assert [io.ok(nvme.read(0, 512, nsid)).data for nsid in (1, 2)] == marks[:2]
    assert [each["waiting"] for each in bridge.call("namespace_list")] == [
        *(None, None, "SSD SIM0002 is missing", "SSD SIM0003 is missing")
    ]
    with pytest.raises(BridgeError, match="ssd2 cannot be used"):
        bridge.call("ssd_smart", ssd="ssd2")

    # A twin of a working SSD must not take its namespaces.
    (folder / "ssd3.serial").write_text("SIM0000")
    assert [bool(ssd["problem"]) for ssd in bridge.call("ssd_rescan")] == [False, False, True]
    (folder / "ssd3.serial").write_text("[red]\x1b[2J")
    printed = bridge.ctl("ssd", "rescan").stdout
    assert "[red]?[2J" in printed and "\x1b" not in printed

    (folder / "ssd2.unplugged").unlink()
    data = noise(16384)
    running = [io.submit(nvme.write(8, data, nsid)) for nsid in (1, 2)]
    assert [
        (ssd["name"], ssd["serial"]) for ssd in bridge.call("ssd_rescan") if ssd["started"]
    ] == [("ssd3", "SIM0002")]
    assert [io.wait(cid).status for cid in running] == [nvme.SUCCESS] * 2
    assert io.ok(nvme.read(8, len(data))).data == bridge.image(1, 4096, len(data)) == data
    assert controller.namespaces() == [1, 2, 3]
    assert io.ok(nvme.read(0, 512, nsid=3)).data == marks[2]
