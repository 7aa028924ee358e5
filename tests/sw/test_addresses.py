"""Addresses of both families in the configuration, in discovery and in SPDK's methods."""

import pytest
from pydantic import ValidationError

from desk import Desk
from fakes import NQN, mapped, with_port
from nvbridge.base.errors import BridgeError
from nvbridge.config import ana
from nvbridge.config.model import Config, Listener, Referral
from nvbridge.nvmf.discovery import DiscoveryLog
from support.nvme import HOST
from support.samples import address as spdk_address

BOTH = ["192.0.2.1/24", "2001:db8::1/64"]


def gateways(config):
    return [each.gateway and str(each.gateway) for each in config.port(0).addresses]


@pytest.mark.parametrize(
    "typed", ["2001:DB8::1", "2001:0db8:0000:0000:0000:0000:0000:0001", "[2001:db8::1]"]
)
def test_every_spelling_is_the_same_address(typed):
    config = with_port(ips=[f"{typed}/64"])
    assert config == with_port(ips=["2001:db8::1/64"])
    assert Listener(address=typed).model_dump(mode="json")["address"] == "2001:db8::1"
    assert Config.model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"ips": ["2001:db8::1"]}, "as in 2001:db8::1/64"),
        ({"ips": ["2001:db8::1/129"]}, "IPv6 prefix length"),
        ({"ips": ["2001:db8::g/64"]}, "not a valid IPv6 address"),
        ({"ips": ["2001:db8::/64"]}, "not a host's address"),
        ({"ips": ["::1/64"]}, "not a host's address"),
        ({"ips": ["ff02::1/64"]}, "multicast"),
        ({"ips": ["fe80::1/64"]}, "link-local"),
        ({"ips": ["::ffff:192.0.2.1/120"]}, "give it as 192.0.2.1"),
        ({"ips": ["2001:db8::1/64", "2001:DB8:0::1/48"]}, "twice"),
        ({"ips": BOTH, "mtu": 1279}, "at least 1280"),
        ({"ips": BOTH, "gateway": "fe80::1%eth0"}, "no zone ID"),
        ({"ips": BOTH, "gateway": "[fe80::1]:4420"}, "without a port number"),
        ({"ips": BOTH, "gateway": "fe80::1/64"}, "without a prefix length"),
        ({"ips": BOTH, "gateway": "2001:db8:1::1"}, "outside"),
        ({"ips": BOTH, "gateway": ["fe80::1", "2001:db8::fe"]}, "only one gateway"),
        ({"ips": BOTH[:1], "gateway": "fe80::1"}, "outside"),
    ],
)
def test_a_bad_address_names_its_cause(request_, cause):
    with pytest.raises((BridgeError, ValidationError), match=cause):
        with_port(**request_)


@pytest.mark.parametrize(
    ("kind", "address"), [(Listener, "fe80::1"), (Referral, "fe80::1"), (Referral, "::")]
)
def test_hosts_are_told_of_no_address_that_they_cannot_use(kind, address):
    with pytest.raises(ValidationError, match=r"link-local|not a host's address"):
        kind(address=address)


def test_each_family_has_its_own_gateway():
    first = with_port(ips=BOTH, gateway=["FE80::1", "192.0.2.254"], mtu=1280)
    assert gateways(first) == ["192.0.2.254", "fe80::1"]
    assert gateways(with_port(first, gateway="2001:db8::fe")) == ["192.0.2.254", "2001:db8::fe"]
    assert gateways(with_port(first, gateway="::")) == ["192.0.2.254", None]
    assert gateways(with_port(first, gateway="0.0.0.0")) == [None, "fe80::1"]
    assert gateways(with_port(first, ips=["2001:db8:1::ffff/112"])) == ["fe80::1"]


@pytest.mark.parametrize(
    ("address", "entries"),
    [
        (None, [(1, "192.0.2.1"), (2, "2001:db8::1")]),
        ("::", [(1, "192.0.2.1"), (2, "2001:db8::1")]),
        ("0.0.0.0", [(1, "192.0.2.1")]),
        ("2001:db8::1", [(2, "2001:db8::1")]),
    ],
)
def test_where_a_listener_listens_and_is_discovered(address, entries):
    config = mapped(with_port(ips=BOTH), listeners=[{"address": address}])
    config = config.replace(referrals=[Referral(address="2001:db8:9::9")])
    log = DiscoveryLog(config).page(HOST, "tcp", 1)[1024:]
    found = [(log[at + 1], log[at + 512 : at + 768]) for at in range(0, len(log), 1024)]
    assert found == [(n, ip.encode().ljust(256)) for n, ip in [*entries, (2, "2001:db8:9::9")]]
    for ip in "192.0.2.1", "2001:db8::1":
        assert config.subsystem(NQN).listens_at(Listener(address=ip)) == (
            ip in dict(entries).values()
        )


def test_a_state_is_set_only_at_an_address_that_a_listener_has_or_waits_for():
    config = mapped(with_port(ips=BOTH), listeners=[{}, {"address": "2001:db8::5"}])

    def set_at(address):
        settings = ana.ListenerSettings(nqn=NQN, listener={"address": address}, ana="inaccessible")
        return [
            str(x.listener.address) for x in ana.set_listener(config, settings).subsystems[0].ana
        ]

    for address in "2001:db8::1", "2001:db8::5", "0.0.0.0":
        assert set_at(address) == [address]
    for address in "2001:db8::6", "192.0.2.6":
        with pytest.raises(BridgeError, match=f"port 0 has no address {address}"):
            set_at(address)


def test_spdks_tools_find_each_listener_as_they_named_it():
    desk = Desk()
    desk.call("port_set", port=0, ips=BOTH)
    desk.map("ssd0", to=NQN, listeners=[{"service": 1}])

    def change(verb, *place):
        desk.call(f"nvmf_subsystem_{verb}_listener", nqn=NQN, listen_address=spdk_address(*place))

    def listed():
        return [each["address"] for each in desk.call("nvmf_subsystem_get_listeners", nqn=NQN)]

    for traddr in "0.0.0.0", "::", "[2001:DB8::1]":
        change("add", traddr)
    places = [("0.0.0.0", "1"), ("0.0.0.0",), ("::",), ("2001:db8::1",)]
    assert listed() == [spdk_address(*each) for each in places]
    with pytest.raises(BridgeError, match="already"):
        change("add", "0.0.0.0", "1")
    with pytest.raises(BridgeError, match="no port has the address 2001:db8::2"):
        change("add", "2001:db8::2")
    while places:
        change("remove", *places.pop(0))
        assert listed() == [spdk_address(*each) for each in places]
    desk.call("nvmf_discovery_add_referral", address=spdk_address("2001:db8:9::9"))
    (referral,) = desk.call("nvmf_discovery_get_referrals")
    assert referral["address"] == spdk_address("2001:db8:9::9")
