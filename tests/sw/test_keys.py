"""Key files, and how keys fare in the configuration."""

import os
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from fakes import NQN, mapped
from nvbridge.base.errors import BridgeError
from nvbridge.compat.spdk import params
from nvbridge.compat.spdk.target import Target
from nvbridge.config import edits, keys
from nvbridge.config.fields import describe
from nvbridge.config.identities import Identities
from nvbridge.config.model import Config
from support import dhchap
from support.nvme import HOST
from test_restore import BLANK, planned, seeded

KEY = dhchap.key(1, transform=1)
PLAIN = mapped(BLANK, hosts=[HOST])
KEYED = edits.set_host(PLAIN, edits.HostKeys(nqn=NQN, host=HOST, dhchap={"key_file": "/k"}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "bad prefix"),
        (KEY[len("DHHC-1:01:") :], "bad prefix"),
        (KEY.replace("DHHC-1", "DHHC-2"), "bad prefix"),
        (KEY.replace(":01:", ":04:"), "bad prefix"),
        (KEY[:-1], "bad encoding"),
        (KEY[:30] + KEY[31:], "bad encoding"),
        (KEY[:30] + "é" + KEY[31:], "bad encoding"),
        (f"{KEY}\n{KEY}", "bad encoding"),
        (dhchap.key(1, length=16), "bad length: a key has 32, 48 or 64 bytes, not 16"),
        (KEY[:20] + KEY[21] + KEY[20] + KEY[22:], "bad checksum"),
    ],
)
def test_what_is_wrong_with_a_key_is_named_and_the_key_is_not(tmp_path, text, cause):
    file = dhchap.key_file(tmp_path / "key", text)
    with pytest.raises(keys.SecretError, match=f"key file {file}: {cause}") as caught:
        keys.check(file)
    assert KEY[12:18] not in str(caught.value)


@pytest.mark.parametrize("text", [KEY, f" {KEY}\r\n\r\n", f"\ufeff{KEY}"])
def test_what_an_editor_adds_does_no_harm(tmp_path, text):
    secret = keys.read(dhchap.key_file(tmp_path / "key", text))
    assert (secret.value, secret.transform) == (Random(1).randbytes(32), "sha256")
    assert repr(secret) == "Secret(transform='sha256')"


@seeded
@given(st.integers(0, len(KEY)), st.integers(0, 8), st.text("A=:/\n\0é", max_size=8))
def test_a_damaged_key_is_refused_or_is_the_same_secret(start, lost, added):
    try:
        secret = keys.Secret.parse(KEY[:start] + added + KEY[start + lost :])
    except keys.SecretError:
        return
    assert secret.value == Random(1).randbytes(32)


def test_a_file_that_is_missing_public_or_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    dhchap.key_file(tmp_path / "public", KEY)
    (tmp_path / "public").chmod(0o644)
    for name, cause in {"gone": "No such", "pipe": "not a regular", "public": "chmod o="}.items():
        with pytest.raises(keys.SecretError, match=cause):
            keys.check(str(tmp_path / name))


@pytest.mark.parametrize(
    "host",
    [
        {"nqn": KEY},
        {"nqn": HOST, "dhchap": KEY},
        {"nqn": HOST, "dhchap_key": KEY},
        {"nqn": HOST, "dhchap": {"key_file": KEY}},
        {"nqn": HOST, "dhchap": {"key_file": "/k", "ctrl_key_file": f"/root/{KEY}"}},
        {"nqn": HOST, "dhchap": {"key_file": "/k", "hashes": [KEY]}},
    ],
)
def test_a_key_that_is_put_in_the_configuration_is_refused_and_not_shown(host):
    file = PLAIN.model_dump(mode="json")
    file["subsystems"][0]["hosts"] = [host]
    with pytest.raises(ValidationError) as direct:
        Config.model_validate(file)
    with pytest.raises(BridgeError, match="line") as restored:
        planned(file)
    assert KEY[12:18] not in f"{direct.value} {describe(direct.value)} {restored.value}"


def test_keys_are_saved_and_read_back():
    assert Config.model_validate_json(KEYED.model_dump_json()) == KEYED


def test_restore_reports_keys_that_come_and_go():
    (gained,) = planned(KEYED.model_dump(mode="json"), PLAIN).changes
    (lost,) = planned(PLAIN.model_dump(mode="json"), KEYED).changes
    assert gained["settings"]["dhchap"]["key_file"] == "/k"
    assert (lost["action"], lost["settings"]) == ("change", {"dhchap": None})


def test_adding_a_host_again_keeps_its_keys():
    target = Target(KEYED, None, None, Identities(KEYED, Random(1)))
    target.add_host(params.AddHost(nqn=NQN, host=HOST))
    for config in (
        target.config,
        edits.add_host(KEYED, edits.HostRequest(nqn=NQN, host=HOST)),
        edits.add_host(KEYED, edits.HostRequest(nqn=NQN, host=HOST, nsids=[1])),
        mapped(KEYED, hosts=[HOST]),
    ):
        assert config.subsystem(NQN).hosts == KEYED.subsystem(NQN).hosts
    target.remove_host(params.RemoveHost(nqn=NQN, host=HOST))
    assert not target.config.subsystem(NQN).hosts
