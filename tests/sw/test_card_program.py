"""The first-use build of an installed package, with a Makefile that builds a trivial card."""

import pytest

from nvbridge.base.errors import BridgeError
from nvbridge_tools.sim import card_program as module

MAKEFILE = "verilator gen:\nbuild/sim/virtual_card:\n\tmkdir -p $(@D)\n\t{}\n"


@pytest.fixture
def makefile(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(module, "SOURCES", tmp_path / "sources")
    module.SOURCES.mkdir()
    return lambda recipe: (module.SOURCES / "Makefile").write_text(MAKEFILE.format(recipe))


def test_the_card_is_built_once_for_each_version_of_the_sources(makefile, capsys):
    for version in ("one", "two"):
        makefile(f"echo {version} > $@")
        for first_use in (True, False):
            assert module.card_program().read_text() == f"{version}\n"
            assert ("Compiling" in capsys.readouterr().err) == first_use


def test_a_failed_build_shows_its_log_and_is_not_kept(makefile):
    makefile("@touch $@; echo out of memory; false")
    for _ in range(2):
        with pytest.raises(BridgeError, match=r"card-build\.log ends with:(.|\n)*out of memory"):
            module.card_program()


def test_missing_tools_are_named_with_their_packages(makefile, monkeypatch, tmp_path):
    makefile("touch $@")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BridgeError, match=r"apt-get install g\+\+ make perl nlohmann-json3-dev$"):
        module.card_program()
    with pytest.raises(BridgeError, match=r"nlohmann-json3-dev libssl-dev$"):
        module.card_program(module.TLS)
