"""Files that are generated from the SystemRDL and kept in the repository."""

import pytest

import gen_register_views
from nvbridge.registers.net import PortControl
from rtl_sources import ROOT


def test_driver_modules_and_reference_are_current():
    files = gen_register_views.render()
    stale = [str(path) for path, text in files.items() if (ROOT / path).read_text() != text]
    assert not stale, "run `make registers`"


def test_a_register_value_takes_only_its_own_fields_and_widths():
    assert PortControl.pack(enable=1) == 1514 << 16 | 1
    with pytest.raises(ValueError, match="does not fit"):
        PortControl.pack(enable=2)
    with pytest.raises(TypeError, match="no field enabled"):
        PortControl.pack(enabled=1)
