"""Which tests `make check` runs for a change."""

import pytest

from affected_tests import is_affected, within_budget
from rtl_sources import ROOT


@pytest.mark.parametrize(
    ("change", "test", "expected"),
    [
        ("rtl/tcp/tcp_pkg.sv", "rtl/tcp/test_tcp_sending.py", True),
        ("rtl/tcp/tcp_regs.rdl", "rtl/tcp/test_tcp_sending.py", True),
        ("rtl/tcp/tcp.sv", "rtl/buffer/test_buffer.py", False),
        ("rtl/tcp/tcp.sv", "system/test_io.py", True),
        ("rtl/tcp/tcp.sv", "sw/test_config.py", False),
        ("rtl/common/stream_fifo.sv", "rtl/target/test_target_io.py", True),
        ("tests/rtl/target/target_model.py", "rtl/target/test_target_io.py", True),
        ("sw/driver/nvbridge/config/json_file.py", "sw/test_config.py", True),
        ("sw/driver/nvbridge/config/json_file.py", "rtl/buffer/test_buffer.py", False),
        ("tests/sw/released/config-1-slices.json", "sw/test_migration.py", True),
        ("tests/conftest.py", "sw/test_wire.py", True),
        ("docs/reference/performance.md", "sw/test_generated.py", True),
        ("README.md", "system/test_io.py", False),
    ],
)
def test_a_change_affects_the_tests_that_are_built_from_it(change, test, expected):
    assert (ROOT / change).exists()
    assert is_affected(ROOT / "tests" / test, {ROOT / change}) == expected


def test_edited_tests_always_run_and_the_quickest_fill_the_time():
    seconds = {"edited": 90, "long": 50, "short": 5, "middle": 10}
    assert within_budget(seconds, ["edited"], seconds, 110) == ["edited", "short", "middle"]
    assert within_budget(seconds, ["edited"], seconds, 10) == ["edited"]
