"""Masks of SSDs' commands and limits of links' speeds, as the configuration keeps them."""

import pytest

from desk import Desk
from nvbridge.base.errors import BridgeError, NotFoundError
from nvbridge.config.hardware import RootPortRequest, set_root_port
from nvbridge.wire.nvme import Oncs


def test_a_mask_goes_by_serial_number_and_can_be_removed_after_its_ssd_has_gone():
    desk = Desk()
    desk.call("ssd_set", ssd="ssd1", masked=["write_zeroes", "compare", "compare"])
    assert desk.config.mask("S1").oncs == Oncs.WRITE_ZEROES | Oncs.COMPARE
    with pytest.raises(BridgeError, match="null is not an SSD"):
        desk.call("ssd_set", ssd="null", masked=["compare"])
    with pytest.raises(NotFoundError):
        desk.call("ssd_set", ssd="S9", masked=["compare"])
    desk.bridge.ssds.pop()
    (step,) = desk.call("ssd_set", ssd="S1", masked=[])["changes"]
    assert (step["action"], step["what"], desk.config.masks) == ("remove", "mask of SSD S1", ())


def test_an_ssd_that_failed_before_it_gave_its_serial_number_takes_no_mask():
    desk = Desk()
    for each in desk.bridge.ssds:
        each.problem = "it reports a fatal status"
    desk.bridge.ssds[1].serial = ""
    desk.call("ssd_set", ssd="ssd0", masked=["compare"])
    with pytest.raises(BridgeError, match="ssd1 has given no serial number"):
        desk.call("ssd_set", ssd="ssd1", masked=["compare"])
    assert [each.serial for each in desk.config.masks] == ["S0"]


def test_a_file_from_before_these_settings_leaves_them_as_they_are():
    desk = Desk()
    desk.call("ssd_set", ssd="ssd0", masked=["compare"])
    desk.edit(lambda config: set_root_port(config, RootPortRequest(port=1, max_generation=2)))
    file = desk.saved()
    desk.restore({key: x for key, x in file.items() if key not in ("masks", "root_ports")})
    assert desk.saved() == file and desk.config.max_generation(1) == 2
    desk.restore(file | {"masks": [], "root_ports": []})
    assert not desk.config.masks and not desk.config.root_ports
