"""The core is whole with any one transport. The build `tcp-small` has the third."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("transport", ["roce", "iwarp"])
@pytest.mark.soak
def test_the_core_lints_with_only_this_transport(checkout, transport):
    checkout.edit("boards.toml", 'transports = ["tcp"]', f'transports = ["{transport}"]')
    for tool, *arguments in (
        ("gen_rtl.py", "tcp-small", "build/gen/tcp-small"),
        ("lint_rtl.py", "bridge_core", "--build", "tcp-small"),
    ):
        subprocess.run([sys.executable, f"tools/{tool}", *arguments], cwd=checkout.root, check=True)
