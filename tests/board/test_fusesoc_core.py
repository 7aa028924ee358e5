"""nvmeof-bridge.core, under the real FuseSoC."""

import shutil
import subprocess

import pytest

from rtl_sources import ROOT, sources_for

USER_CORE = """CAPI=2:
name: ::user:1
filesets: {rtl: {depend: [nvmeof-bridge]}}
targets:
  default: {filesets: [rtl], toplevel: bridge_core, flow: lint, flow_options: {tool: verilator}}
"""


def fusesoc(tmp_path, *arguments):
    """Run on a copy that has never been built, and return the folder that the tool is given."""
    library = tmp_path / "library"
    for folder in ("rtl", "tools"):
        shutil.copytree(ROOT / folder, library / folder)
    for name in ("nvmeof-bridge.core", "boards.toml"):
        shutil.copy(ROOT / name, library)
    (library / "user.core").write_text(USER_CORE)
    (tmp_path / "fusesoc.conf").write_text(f"[main]\ncache_root = {tmp_path / 'cache'}\n")
    command = ["fusesoc", "--config=fusesoc.conf", "--cores-root=library", "run", "--work-root=out"]
    run = subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return tmp_path / "out"


def test_a_core_that_depends_on_ours_gets_the_builds_sources_in_order(tmp_path):
    work = fusesoc(tmp_path, "--setup", "user")
    (options,) = work.glob("*.vc")
    given = [work / line for line in options.read_text().splitlines() if line.endswith(".sv")]
    expected = sources_for("bridge_card")
    assert [path.name for path in given] == [path.name for path in expected]
    assert [path.read_text() for path in given] == [path.read_text() for path in expected]


@pytest.mark.soak
def test_the_lint_target_is_clean(tmp_path):
    (options,) = fusesoc(tmp_path, "--target=lint", "nvmeof-bridge").glob("*.vc")
    assert {"--lint-only", "-Wall"} <= set(options.read_text().split())
