"""`host set --keep-old` and `--revoke-old`."""

import pytest

from support import dhchap, host
from support.bridge import SUBSYSTEM
from support.nvme import HOST

OLD, NEW = dhchap.key(1), dhchap.key(2)


@pytest.mark.soak
def test_both_keys_work_across_a_restart_until_the_old_one_is_revoked(bridge, tmp_path):
    def change(*options):
        return bridge.ctl("host", "set", SUBSYSTEM, HOST, *options, check=False).stderr

    old, new = dhchap.key_file(tmp_path / "old", OLD), dhchap.key_file(tmp_path / "new", NEW)
    bridge.map(hosts=[HOST])
    assert "has no key" in change("--key-file", old, "--keep-old", "1h")
    assert not change("--key-file", old)
    assert "same as its new one" in change("--key-file", old, "--keep-old", "1h")
    assert "not a duration" in change("--key-file", new, "--keep-old", "1")
    assert not change("--key-file", new, "--keep-old", "1h")
    assert "an older key" in change("--key-file", old, "--keep-old", "1h")
    assert not change("--hash", "sha256")
    bridge.down()
    bridge.up()
    assert "one-way, old key until" in bridge.ctl("host", "list").stdout
    nic = bridge.nic()
    for key in (OLD, NEW):
        host.Controller(nic, SUBSYSTEM, keys=(key,))
    assert bridge.log().count("by its old key") == 1
    assert not change("--revoke-old")
    with pytest.raises(dhchap.RefusedError):
        host.Controller(nic, SUBSYSTEM, keys=(OLD,))
    host.Controller(nic, SUBSYSTEM, keys=(NEW,))
