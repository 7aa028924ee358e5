"""Files that are generated, and kept in the repository."""

import pytest

import bench_figures
import gen_api_reference
import gen_register_views
from bench_figures import shortfall
from bench_rows import ROWS
from nvbridge.hw.registers.net import PortControl
from rtl_sources import ROOT


def test_driver_modules_and_references_are_current():
    files = gen_register_views.render() | gen_api_reference.render()
    stale = [str(path) for path, text in files.items() if (ROOT / path).read_text() != text]
    assert not stale, "run `make reference`"


def test_the_performance_page_shows_every_recorded_figure():
    page, recorded = bench_figures.PAGE.read_text(), bench_figures.load()
    assert bench_figures.render(page, recorded) == page
    assert recorded["rows"].keys() == {row.name for row in ROWS}


@pytest.mark.parametrize(
    ("row", "value", "recorded", "problem"),
    [
        ("tcp-4k-read", 2.97e6, 2.99e6, None),
        ("tcp-4k-read", 2.95e6, 2.99e6, "1.3% worse than the recorded 2.990M"),
        ("tcp-4k-read", 2.90e6, 2.90e6, "1.0% short of its target"),
        ("tcp-latency-read", 0.8, 0.9, None),
        ("tcp-latency-read", 0.95, 0.9, "5.6% worse than the recorded 0.90 µs"),
        ("tcp-latency-read", 1.2, 1.2, "20.0% short of its target"),
    ],
)
def test_a_row_fails_short_of_its_target_or_its_record(row, value, recorded, problem):
    (row,) = (each for each in ROWS if each.name == row)
    assert shortfall(row, {"value": value}, {"value": recorded}) == problem


def test_the_page_marks_a_row_that_met_its_rate_but_starved_a_connection():
    def cell(slowest):
        rows = {"tcp-4k-read": {"value": 2.99e6, "slowest": slowest}}
        page = bench_figures.render("<!-- table: tcp -->\n<!-- end -->", {"rows": rows})
        return page.splitlines()[3].split(" | ")[3]

    assert (cell(0.9), cell(0)) == ("2.990M", "**2.990M, short**")


def test_a_register_value_takes_only_its_own_fields_and_widths():
    assert PortControl.pack(enable=1) == 1514 << 16 | 1
    with pytest.raises(ValueError, match="does not fit"):
        PortControl.pack(enable=2)
    with pytest.raises(TypeError, match="no field enabled"):
        PortControl.pack(enabled=1)
