"""The readers of `bridgectl restore`, on a card that is only described."""

import copy
import json
from pathlib import Path
from random import Random
from types import SimpleNamespace
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desk import ssd
from fakes import MIB, mapped, with_port
from nvbridge.base.errors import BridgeError
from nvbridge.compat.importers.context import Choice
from nvbridge.compat.restore import plan
from nvbridge.config.card import Card
from nvbridge.config.carry_over import carry_over
from nvbridge.config.changes import between
from nvbridge.config.disks import Disks
from nvbridge.config.json_file import MAX_BYTES, Document
from nvbridge.wire.nvme import DISCOVERY_NQN
from support import samples
from support.nvme import HOST
from support.samples import address, call, nqn

BLANK = with_port(ips=["192.0.2.1/24"])
SLICES = {f"/dev/vg/lv{n}": Choice("ssd0", n * MIB, MIB) for n in range(16)}
CHOICES = {"/dev/vg/lv0": Choice("ssd0"), "/dev/vg/lv1": Choice("ssd1"), "Nvme0": Choice("ssd1")}
OTHER = "nqn.2025-01.org.example:other"

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def native():
    return mapped(BLANK, hosts=[HOST]).model_dump(mode="json")


def version_1():
    file = native()
    (volume,), (namespace,) = file.pop("volumes"), file["subsystems"][0]["namespaces"]
    del file["claimed"], file["ledger"], namespace["volume"], volume["name"]
    del volume["iops"], volume["bandwidth"]
    namespace |= volume
    return file | {"version": 1}


FORMATS = {
    "nvmeof-bridge": native,
    "nvmeof-bridge 1": version_1,
    "nvmetcli": lambda: samples.nvmetcli(2),
    "SPDK": samples.spdk,
}


def text_of(file):
    return json.dumps(file, indent=2)


def planned(file, current=BLANK, choices=CHOICES, seed=1, tls=False, **options):
    ssds = [ssd(n).describe().replace(serial=serial) for n, serial in enumerate("AB")]
    card = Card(config=current, revision="", ssds=ssds, ports=2, addresses_per_port=8, tls=tls)
    data = file if isinstance(file, bytes) else text_of(file).encode()
    result = plan(Document("f", data), card, choices, Random(seed), **options)
    stored, _ = carry_over(current, result.config, Random(seed))
    changes = [dict(each) for each in between(current, stored, Disks.described(ssds))]
    return SimpleNamespace(**vars(result), changes=changes)


def ignored(result):
    return "\n".join(text for _, text in result.ignored)


def places(value, place=()):
    yield place
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*place, key))


def changed(file, place, value):
    """Return a copy with one value replaced; ... removes it."""
    root = parent = copy.deepcopy(file)
    for step in place[:-1]:
        parent = parent[step]
    if value is ...:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return root


def as_strings(value):
    if isinstance(value, dict):
        return {key: as_strings(each) for key, each in value.items()}
    if isinstance(value, list):
        return [as_strings(each) for each in value]
    return json.dumps(value) if isinstance(value, int) else value


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_from_windows_or_with_strings_for_numbers_means_the_same(name):
    file = FORMATS[name]()
    expected = planned(file)
    assert expected.format == name.split()[0]
    windows = text_of(file).replace("\n", "\r\n")
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
        assert planned(windows.encode(encoding)) == expected
    assert planned(as_strings(file)) == expected


@pytest.mark.parametrize("name", FORMATS)
def test_restoring_twice_changes_nothing_the_second_time(name):
    first = planned(FORMATS[name]()).config
    second = planned(FORMATS[name](), first, seed=2)
    assert (second.config, second.changes) == (first, [])
    assert planned(first.model_dump(mode="json"), seed=3).config == first


def test_nsids_may_be_any_number():
    file = (Path(__file__).parent / "cases" / "nvmet-nsid-is-service.json").read_bytes()
    choices = {"/dev/nvme0n1": Choice("ssd0"), "/dev/nvme1n1": Choice("ssd1")}
    mappings = planned(file, choices=choices).config.mappings()
    assert [each.namespace.nsid for each in mappings] == [4420, 4421]


def test_the_ipv6_wildcard_listens_on_both_families_of_every_port():
    file = (Path(__file__).parent / "cases" / "nvmet-dual-stack.json").read_bytes()
    ports = with_port(with_port(ips=["192.0.2.1/24"]), port=1, ips=["2001:db8::1/64"])
    config = planned(file, ports, {"/srv/boot.img": Choice("ssd0")}).config
    places = [str(x) for each in config.subsystems[0].listeners for x in config.places(each)]
    assert places == [
        "tcp 192.0.2.1 on port 0 service 8009",
        "tcp 2001:db8::1 on port 1 service 8009",
    ]


def test_a_rate_limit_of_spdk_comes_along_even_before_its_namespace():
    file = samples.spdk()
    (name,) = (each.name for each in planned(file).config.bdevs if each.controller)
    limit = call("bdev_set_qos_limit", name=name, rw_ios_per_sec=20_000, rw_mbytes_per_sec=100)
    file["subsystems"][0]["config"].append(limit)
    config = planned(file).config
    volume = config.volume_of(config.bdev(name))
    assert (volume.iops, volume.bandwidth) == (20_000, 100 * MIB)


def test_a_short_file_is_completed_once():
    namespace = {"nsid": 1, "device": {"kind": "ssd", "serial": "B"}}
    file = {"version": 1, "subsystems": [{"nqn": OTHER, "namespaces": [namespace]}]}
    first = planned(file).config
    assert (first.ports, first.volumes[0].size) == (BLANK.ports, 64 * MIB)
    assert planned(file, first, seed=2).config == first


def test_another_ssd_does_not_inherit_generated_identifiers():
    file = changed(samples.nvmetcli(), ("subsystems", 0, "namespaces", 0, "device", "uuid"), ...)
    first = planned(file).config
    second = planned(file, first, {"/dev/vg/lv0": Choice("ssd1")}, seed=2).config
    (old,), (new,) = (each.volumes for each in (first, second))
    assert not {old.uuid.hex, old.nguid} & {new.uuid.hex, new.nguid}


def test_device_replaces_an_ssd_in_our_own_file():
    file = changed(native(), ("volumes", 0, "device", "serial"), "GONE")
    assert "waits: SSD GONE is missing" in planned(file).notes[0]
    result = planned(file, choices={"GONE": Choice("ssd1"), "typo": Choice("ssd0")})
    assert result.config.volumes[0].device.serial == "B"
    assert ignored(result) == "`device` typo: no namespace uses it"
    with pytest.raises(BridgeError, match="passes the end of what `device` gives for GONE"):
        planned(file, choices={"GONE": Choice("ssd1", 0, MIB)})


@pytest.mark.parametrize(
    ("choice", "kept"),
    [(Choice("ssd0"), True), (Choice("ssd1"), False), (Choice("ssd0", MIB), False)],
)
def test_saved_identifiers_stay_with_their_blocks(choice, kept):
    live = mapped(BLANK, size=MIB, eui64="0123456789abcdef")
    file = live.model_dump(mode="json")
    result = planned(file, live, {"A": choice}, seed=2)
    (old,), (new,) = (each.volumes for each in (live, result.config))
    assert [getattr(old, key) == getattr(new, key) for key in ("uuid", "nguid", "eui64")] == [
        kept
    ] * 3
    assert ("other identifiers" in str(result.notes)) != kept
    assert planned(file, result.config, {"A": choice}, seed=3).config == result.config


def test_sixteen_subsystems_on_four_addresses():
    config = planned(samples.nvmetcli(16), choices=SLICES).config
    assert [str(each.ip) for each in config.port(0).addresses] == [
        f"192.0.2.{last}/24" for last in (1, 11, 21, 31)
    ]
    for n, subsystem in enumerate(config.subsystems):
        (namespace,), (listener,) = subsystem.namespaces, subsystem.listeners
        assert (subsystem.nqn, subsystem.serial, subsystem.model) == (nqn(n), f"serial{n}", "Linux")
        volume = config.volume_of(namespace)
        assert (volume.uuid, volume.offset) == (UUID(int=n + 1), n * MIB)
        assert (listener.service, listener.address.packed[3]) == (4420 + n, 1 + n % 4 * 10)
        assert subsystem.admits(HOST) and not subsystem.admits(OTHER)


@pytest.mark.parametrize(
    ("port", "listeners", "said"),
    [
        ({"trtype": "rdma"}, ["roce 192.0.2.1 on port 0 service 4420"], ""),
        ({"trtype": "iwarp"}, ["iwarp 192.0.2.1 on port 0 service 4420"], ""),
        ({"traddr": "0.0.0.0"}, ["tcp 0.0.0.0 on port 0 service 4420"], "every address"),
        ({"traddr": "198.51.100.7"}, ["tcp 198.51.100.7 on port 0 service 4420"], "wait until"),
        ({"traddr": "127.0.0.1"}, [], "no host can reach"),
        ({"adrfam": "ipv6", "traddr": "::"}, ["tcp :: on port 0 service 4420"], "IPv4 and IPv6"),
        (
            {"adrfam": "ipv6", "traddr": "2001:DB8:0::1"},
            ["tcp 2001:db8::1 on port 0 service 4420"],
            "wait until",
        ),
        ({"adrfam": "ipv6", "traddr": "::1"}, [], "no host can reach"),
        ({"adrfam": "ipv6", "traddr": "fe80::1"}, [], "is link-local"),
        ({"adrfam": "ipv6", "traddr": "fe80::1%eth0"}, [], "no zone ID"),
        ({"adrfam": "ipv6", "traddr": "::ffff:192.0.2.1"}, [], "give it as 192.0.2.1"),
        ({"adrfam": "ib", "trtype": "rdma", "traddr": "fe80::1"}, [], "only IPv4 and IPv6"),
        ({"trtype": "loop", "adrfam": "", "traddr": "", "trsvcid": ""}, [], "no 'loop' transport"),
        ({"trtype": "fc", "adrfam": "fc", "traddr": "nn-1:pn-2", "trsvcid": "none"}, [], "'fc'"),
        ({"treq": "required"}, [], "secure channel"),
        ({"tsas": "tls1.3"}, [], "secure channel"),
    ],
)
def test_each_kind_of_port_has_a_stated_outcome(port, listeners, said):
    result = planned(samples.nvmetcli() | {"ports": [samples.nvmet_port(0, **port)]})
    assert list(map(str, result.config.subsystems[0].listeners)) == listeners
    assert said in str(result.ignored + result.notes)
    assert result.config.ports == BLANK.ports


def test_a_port_gets_an_old_targets_ipv6_address_with_its_own_gateway():
    config = with_port(ips=["192.0.2.1/24", "2001:db8::1/64"], gateway="fe80::1")
    port = samples.nvmet_port(0, adrfam="ipv6", traddr="2001:db8::7")
    result = planned(samples.nvmetcli() | {"ports": [port]}, config)
    added = result.config.port(0).addresses[-1]
    assert (str(added.ip), str(added.gateway)) == ("2001:db8::7/64", "fe80::1")


def test_rdma_may_stand_for_iwarp_in_another_programs_file():
    file = samples.spdk(
        call("nvmf_create_transport", trtype="RDMA", max_queue_depth=16),
        call("nvmf_subsystem_add_listener", nqn=nqn(0), listen_address=address(trtype="RDMA")),
        call("nvmf_discovery_add_referral", address=address("192.0.2.9", trtype="RDMA")),
    )
    config = planned(file, rdma="iwarp").config
    (subsystem,) = config.subsystems
    parts = (*subsystem.listeners, *config.transports, *config.referrals)
    assert [each.transport for each in parts] == ["tcp", "iwarp", "tcp", "iwarp", "iwarp"]
    assert subsystem.max_queue_depth == 16
    ours = planned(native(), rdma="iwarp")
    assert ours.config == planned(native()).config
    assert "`rdma` iwarp: this file names each transport itself" in ignored(ours)


def test_disabled_namespaces_referrals_limits_and_plain_names():
    file = json.loads(text_of(samples.nvmetcli()).replace(nqn(0), "disk").replace(HOST, "me"))
    file["subsystems"][0]["namespaces"].append({"nsid": 2, "enable": 0, "device": {"path": "/x"}})
    referral = {"name": "peer", "enable": 1, "addr": address("192.0.2.9", "8009", "tcp")}
    file["ports"][0] |= {"param": {"inline_data_size": "1024"}, "referrals": [referral]}
    result = planned(file)
    (subsystem,) = result.config.subsystems
    assert ([ns.nsid for ns in subsystem.namespaces_of("me")], subsystem.nqn) == ([1], "disk")
    assert subsystem.in_capsule_bytes == 1024
    assert list(map(str, result.config.referrals)) == ["tcp 192.0.2.9 service 8009"]
    assert "namespace 2 of disk is left out: it is not enabled" in ignored(result)
    assert "attr.version" in ignored(result)


def test_one_path_may_be_shared_but_two_may_not_meet():
    file = samples.nvmetcli(2)
    with pytest.raises(BridgeError, match="lv0 and /dev/vg/lv1 would share blocks of ssd0"):
        planned(file, choices=dict.fromkeys(SLICES, Choice("ssd0")))
    file["subsystems"][1]["namespaces"][0]["device"]["path"] = "/dev/vg/lv0"
    assert [ns.shared for _, ns, _ in planned(file).config.mappings()] == [True, True]


def test_every_device_without_an_ssd_is_named_at_once():
    with pytest.raises(BridgeError, match="`device` /dev/vg/lv0=ssdN `device` /dev/vg/lv1=ssdN"):
        planned(samples.nvmetcli(2), choices={})
    with pytest.raises(BridgeError, match=r"`device` Nvme0n1=ssdN$"):
        planned(samples.spdk(), choices={})


@pytest.mark.parametrize("key", ["psk", "dhchap_key", "dhchap_ctrlr_key"])
def test_a_host_with_a_key_is_never_let_in_by_an_spdk_file(key):
    keyed = call("nvmf_subsystem_add_host", nqn=nqn(0), host=OTHER, **{key: "s3cret"})
    result = planned(samples.spdk(keyed))
    assert not result.config.subsystems[0].admits(OTHER)
    assert f"{OTHER} {nqn(0)} is left out" in ignored(result)
    assert "s3cret" not in str((result.notes, result.ignored, result.changes))
    opened = call("nvmf_subsystem_allow_any_host", nqn=nqn(0), allow_any_host=True)
    with pytest.raises(BridgeError, match="would let it in"):
        planned(samples.spdk(keyed, opened))


def test_a_host_with_a_key_is_never_let_in_by_an_nvmetcli_file():
    file = samples.nvmetcli() | {"hosts": [{"nqn": HOST, "dhchap": {"key": "", "hash": "x"}}]}
    assert planned(file).config.subsystems[0].admits(HOST)
    file["hosts"][0]["dhchap"]["key"] = "s3cret"
    result = planned(file)
    assert not result.config.subsystems[0].admits(HOST)
    assert f"host {HOST} of {nqn(0)} is left out: it has a key" in ignored(result)
    assert "s3cret" not in str((result.notes, result.ignored, result.changes))
    with pytest.raises(BridgeError, match="would let it in"):
        planned(changed(file, ("subsystems", 0, "attr", "allow_any_host"), "1"))


@pytest.mark.parametrize("name", ["Nvme0", "Nvme0n1", "0000:03:00.0"])
def test_an_spdk_file_is_replayed(name):
    result = planned(samples.spdk(), choices={name: Choice("ssd1")})
    (subsystem,) = result.config.subsystems
    disk, null = map(result.config.volume_of, subsystem.namespaces)
    assert (subsystem.serial, subsystem.max_queue_depth) == ("SPDK01", 64)
    assert (disk.device.serial, disk.nguid, disk.eui64) == ("B", "ab" * 16, "cd" * 8)
    assert (null.device.kind, null.size, null.block_size) == ("null", 8 * MIB, 4096)
    assert [line.split(":")[0] for line in ignored(result).splitlines()] == [
        *("bdev_set_options", "bdev_wait_for_examine", "io_unit_size")
    ]


def test_what_spdk_has_and_the_bridge_lacks_is_listed():
    listen = "nvmf_subsystem_add_listener"
    file = samples.spdk(
        call(listen, nqn=DISCOVERY_NQN, listen_address=address(trsvcid="4422")),
        call("nvmf_create_transport", trtype="RDMA", in_capsule_data_size=8192),
        call(listen, nqn=nqn(0), listen_address=address(trsvcid="4421"), secure_channel=True),
        call(listen, nqn=nqn(0), listen_address=address(trsvcid="4422", trtype="RDMA")),
        call("bdev_malloc_create", name="Malloc0", num_blocks=8, block_size=512),
        call("nvmf_subsystem_add_ns", nqn=nqn(0), namespace={"bdev_name": "Malloc0"}),
    )
    result = planned(file, choices=CHOICES | {"Malloc0": Choice("ssd0", MIB, MIB)})
    (subsystem,) = result.config.subsystems
    assert [each.service for each in subsystem.listeners] == [4420, 4422]
    assert (result.config.volume_of(subsystem.namespaces[2]).offset, subsystem.max_queue_depth) == (
        MIB,
        64,
    )
    for said in ("none does on 4422", "limit is 4096", "secure_channel", "bdev_malloc_create"):
        assert said in ignored(result)


NAMESPACE = ("subsystems", 0, "namespaces", 0)
NVMF = ("subsystems", 3, "config")


@pytest.mark.parametrize(
    ("name", "place", "value", "cause"),
    [
        ("nvmeof-bridge", ("version",), "3", "of version 3, and this release reads version 2"),
        ("nvmeof-bridge", ("ports", 0, "mtu"), 99999, "9194"),
        ("nvmeof-bridge", ("ports", 0, "colour"), "red", "colour"),
        ("nvmeof-bridge", ("subsystems", 0, "nqn"), "disk", "not an NQN"),
        ("nvmeof-bridge", ("subsystems", 0, "listeners", 1, "port"), 7, "no port 7"),
        ("nvmeof-bridge", (*NAMESPACE, "nsid"), 0xFFFF_FFFF, "4294967294"),
        ("nvmeof-bridge", (*NAMESPACE, "volume"), "lost", "there is no volume lost"),
        ("nvmeof-bridge", ("volumes", 0, "device", "serial"), 5, "string"),
        ("nvmeof-bridge", ("volumes", 0, "name"), "ssd3", "the name of a device"),
        ("nvmeof-bridge 1", (*NAMESPACE, "device", "serial"), 5, "string"),
        ("nvmeof-bridge 1", (*NAMESPACE, "nguid"), "xyz", "32 of the digits"),
        ("nvmetcli", ("ports", 1, "addr", "traddr"), "192.0.2.300", "not an IPv4 address"),
        ("nvmetcli", ("ports", 1, "addr", "traddr"), "2001:db8::1", "not an IPv4 address"),
        ("nvmetcli", ("ports", 1, "addr", "trtype"), "tpc", "is no trtype"),
        ("nvmetcli", ("subsystems", 0, "attr", "model"), "Caf\u00e9", "1 to 40 ASCII"),
        ("nvmetcli", ("ports", 1, "addr", "trsvcid"), "70000", "not a service"),
        ("nvmetcli", ("ports", 1, "subsystems", 0), OTHER, "has no subsystem"),
        ("nvmetcli", ("subsystems", 1, "attr", "allow_any_host"), "maybe", "must be true or false"),
        ("nvmetcli", (*NAMESPACE, "device", "uuid"), "xyz", "UUID"),
        ("nvmetcli", (*NAMESPACE, "nsid"), 0xFFFF_FFFF, "4294967294"),
        ("SPDK", (*NVMF, 0, "params", "max_queue_depth"), "deep", "must be a whole number"),
        ("SPDK", (*NVMF, 5, 1, "params", "namespace", "bdev_name"), "Lost0", "`device` Lost0="),
    ],
)
def test_a_wrong_value_is_named_with_its_line(name, place, value, cause):
    marked = text_of(changed(FORMATS[name](), place, "@"))
    line = marked[: marked.index('"@"')].count("\n") + 1
    with pytest.raises(BridgeError, match=f"^f, line {line}: .*{cause}"):
        planned(changed(FORMATS[name](), place, value))


def test_a_repeated_identifier_is_named_where_it_repeats():
    file = version_1()
    file["subsystems"].append(file["subsystems"][0] | {"nqn": OTHER})
    text = text_of(file)
    line = text[: text.rindex('"uuid"')].count("\n") + 1
    with pytest.raises(BridgeError, match=f"line {line}: UUID .* appears twice"):
        planned(file)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "line 1: not JSON"),
        (b'{\n"version": 1,\n}', "line 3: not JSON"),
        (
            b'{"a": {"b": "}\\"b\\":"},\n"b": {"c": 1,\n"c": 2}}',
            "line 3: key 'c' appears twice",
        ),
        (b'{\n"a": "\xe9"}', "line 2: this is not utf-8 text"),
        (b"[" * 100_000, "nested too deeply"),
        (b"1" * 5000, "too many digits"),
        (b"[]", "line 1: a configuration is a JSON object"),
        (b'{"subsystems": []}', "not a file of nvmetcli or SPDK"),
    ],
    ids=range(8),
)
def test_a_broken_file_is_named_with_its_cause(data, cause):
    with pytest.raises(BridgeError, match=cause):
        planned(data)


def test_a_file_over_the_limit_is_refused(tmp_path):
    path = tmp_path / "large.json"
    path.write_bytes(b"{}".ljust(MAX_BYTES))
    assert Document.read(path).value == {}
    with path.open("ab") as file:
        file.truncate(1 << 40)
    with pytest.raises(BridgeError, match="over 16 MiB"):
        Document.read(path)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))
ODD = st.sampled_from(
    [..., None, True, -1, 0, 1.5, 10**30, "", "0", "\x1b[2J", "\ud800", [], {}, [[]]]
)
SAMPLES = [(file, list(places(file))[1:]) for file in (make() for make in FORMATS.values())]


@seeded
@given(st.sampled_from(SAMPLES), st.integers(0, 10**6), ODD | SCALARS)
def test_any_damaged_value_is_taken_or_refused_with_a_line(sample, index, value):
    file, all_places = sample
    try:
        config = planned(changed(file, all_places[index % len(all_places)], value)).config
    except BridgeError as error:
        lines = str(error).split("\n")
        assert all(line.startswith("f, line ") and line.isprintable() for line in lines)
    else:
        assert planned(config.model_dump(mode="json"), choices={}).config == config


@settings(seeded, max_examples=25)
@given(st.lists(VALUES, max_size=3), st.booleans())
def test_every_value_is_found_on_its_line(values, ascii_only):
    """With indentation, each value starts a line, and one that holds others ends another."""
    lines = iter(range(1, 1 << 20))
    document = Document("f", json.dumps(values, indent=1, ensure_ascii=ascii_only).encode())

    def check(value, place):
        assert document.line(place) == next(lines)
        if isinstance(value, dict | list) and value:
            for key in value if isinstance(value, dict) else range(len(value)):
                check(value[key], (*place, key))
            next(lines)

    check(values, ())
