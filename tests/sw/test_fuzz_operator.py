"""Damaged files and RPC requests are taken or refused with a reason, and nothing is left open."""

import json
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from pydantic import ValidationError

from fakes import NQN, mapped, with_port
from nvbridge.api import rpc
from nvbridge.base.errors import BridgeError
from nvbridge.config import model, storage
from nvbridge.config.edits import MapRequest
from nvbridge.config.ports import PortRequest
from served import Served, exchange, request
from support import fuzz
from support.nvme import HOST
from test_restore import BLANK, FORMATS, changed, native, places, planned, text_of

ODD = (
    *(None, True, -1, 0, 1, 1.5, 2**16, 2**32, 2**64, 10**400, float("inf"), float("nan")),
    *("", " ", "0", "-1", "0x10", "1e3", "²", "9" * 5000, "\0", "\x1b[2J", "\ud800", "é" * 300),
    *(
        "0.0.0.0",
        "192.0.2.1/0",
        "::1",
        "::",
        "[",
        "[2001:db8::1]/64",
        "fe80::1%0",
        [],
        {},
        [[]],
        [None],
        {"": {}},
    ),
)


def value_at(file, place):
    for step in place:
        file = file[step]
    return file


def with_odd_values(file, random):
    """Remove, damage or replace a few values; a replacement may come from elsewhere in the file."""
    for _ in range(random.choice((1, 1, 2, 3))):
        if not (all_places := list(places(file))[1:]):
            break
        place, other = random.choices(all_places, k=2)
        old = value_at(file, place)
        values = [..., value_at(file, other), random.choice(ODD), random.choice(ODD)]
        if isinstance(old, str):
            values.append(fuzz.damaged(old.encode(errors="replace"), random).decode("latin-1"))
        if isinstance(old, list):
            values.append(old * 2)
        file = changed(file, place, random.choice(values))
    return file


def damaged_file(file, random):
    if random.random() < 0.8:
        return text_of(with_odd_values(file, random)).encode()
    data = text_of(file).encode(random.choice(("utf-8", "utf-8", "utf-16")))
    return fuzz.damaged(data, random, len(data))


def assert_names_file(error, name):
    assert all(line.startswith(name) and line.isprintable() for line in str(error).split("\n"))


@pytest.mark.parametrize("name", FORMATS)
@fuzz.rounds(200, 10_000)
def test_files_to_restore(name, rounds):
    random, file, taken = Random(fuzz.SEED), FORMATS[name](), 0
    for _ in range(rounds):
        try:
            result = planned(damaged_file(file, random)).config
        except BridgeError as error:
            assert_names_file(error, "f")
        else:
            assert model.Config.model_validate_json(result.model_dump_json()) == result
            taken += 1
    assert 0 < taken < rounds


@fuzz.rounds(200, 10_000)
def test_the_daemons_own_file(rounds, tmp_path):
    random, file, path, taken = Random(fuzz.SEED), native(), tmp_path / "config.json", 0
    for _ in range(rounds):
        path.write_bytes(damaged_file(file, random))
        try:
            loaded = storage.load(path)
        except BridgeError as error:
            assert_names_file(error, str(path))
        else:
            path.write_text(loaded.model_dump_json())
            assert storage.load(path) == loaded
            taken += 1
    assert 0 < taken < rounds


@pytest.mark.parametrize(
    ("change", "usual"),
    [
        (mapped, MapRequest(device="ssdA", nqn=NQN, hosts=[HOST], listeners=[{}])),
        (with_port, PortRequest(port=0, ips=["192.0.2.1/24"], gateway="192.0.2.9", mtu=9000)),
    ],
    ids=["map", "port_set"],
)
@fuzz.rounds(300, 20_000)
def test_parameters_of_a_change(change, usual, rounds):
    random, taken = Random(fuzz.SEED), 0
    params = usual.model_dump(mode="json", exclude={"device"})
    for _ in range(rounds):
        try:
            result = change(BLANK, **with_odd_values(params, random))
        except (BridgeError, ValidationError):
            continue
        assert model.Config.model_validate_json(result.model_dump_json()) == result
        taken += 1
    assert 0 < taken < rounds


@fuzz.rounds(400, 30_000)
def test_the_rpc_socket(rounds):
    random, codes = Random(fuzz.SEED), Counter()
    call = {"jsonrpc": "2.0", "id": 1, "method": "check", "params": {"port": 0, "mtu": 9000}}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "socket")
        with Served(path) as server:
            server.methods["check"] = lambda params: bool(PortRequest.model_validate(params))
            open_files = len(list(Path("/proc/self/fd").iterdir()))
            for _ in range(rounds):
                sent = damaged_file(random.choice((call, [call, call])), random)
                for line in exchange(server, path, sent):
                    json.dumps(line, allow_nan=False)  # Other parsers know no NaN.
                    for reply in line if isinstance(line, list) else [line]:
                        codes[reply.get("error", {}).get("code")] += 1
            assert exchange(server, path, request("check", id=2, params={"port": 0}))[0]["result"]
            assert len(list(Path("/proc/self/fd").iterdir())) <= open_files
    errors = set(rpc.ErrorCode) - {rpc.ErrorCode.INTERNAL_ERROR, rpc.ErrorCode.REFUSED}
    assert set(codes) == {None, *errors}
