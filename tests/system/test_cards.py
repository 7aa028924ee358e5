"""Cards keep their core numbers wherever they are, and come and go under a running daemon."""

import json

import pytest

from nvbridge.api.requests import CoreName, CoreReplacement, FunctionNames, Resumption
from nvbridge.base.errors import BridgeError
from nvbridge.config import storage
from nvbridge.daemon import core_methods, listings
from nvbridge.daemon.core import Core
from nvbridge.hw.bus.virtual_server import VirtualServer
from support.bridge import SUBSYSTEM, Bridge
from support.cores import TIMING, Cores, passes_between
from support.forked import bridgectl
from support.lockstep import LockstepCard

SOAK = pytest.mark.soak


def places(card):
    """Return each core's card, its number there, and its bus."""
    return [
        (row.card_id and int(row.card_id, 16), row.core_on_card, row.pcie and row.pcie[5:7])
        for row in listings.cores(card.store)
    ]


def stored(card):
    return [x and int(x.card_id, 16) for x in storage.load(card.config_path).ledger.cores]


@pytest.mark.soak
def test_three_cores_through_a_move_a_loss_and_a_return(monkeypatch):
    with Cores(3, ssds=1, card_ids="a,a,b") as card:
        card.serve()
        first, last = (card.connect(core).io_queue() for core in (0, 2))
        card.connect(1)
        for method, params in [
            ("port_set", {"port": 3, "mtu": 9000}),
            ("listener_add", {"nqn": SUBSYSTEM, "listener": {"port": 3}}),
        ]:
            with pytest.raises(BridgeError, match=r"port 3 cannot be used.*only port 2 of core 1"):
                card.call(method, **params)
        card.call("port_set", port=5, mtu=9000)

        # The cards swap slots, and the middle core falls silent as the next daemon adopts it.
        card.addresses.reverse()
        adopt_ports = Core.adopt_ports

        def fail_midway(core, config):
            if core.number == 1:
                card.switch(1, False)
            adopt_ports(core, config)

        with monkeypatch.context() as patch:
            patch.setattr(Core, "adopt_ports", fail_midway)
            card.new_daemon()
        card.await_cores(0, 2)
        assert places(card) == [(0xA, 0, "43"), (0xA, 1, "42"), (0xB, 0, "41")]
        assert {row.port for row in listings.connections(card.store)} == {0, 4}
        assert passes_between(first, last)

        card.switch(1, True)
        card.await_cores(0, 1, 2)
        assert passes_between(last, card.connect(1).io_queue())


def test_a_new_card_gets_the_next_number_until_it_is_given_a_dead_ones():
    with Cores(3, ssds=1) as card:
        spare, card.addresses[2] = card.addresses[2], None
        card.serve(cores=(0, 1))
        io, address = card.connect(1).io_queue(), card.addresses[0]
        card.addresses[2] = spare
        card.await_cores(0, 1, 2)
        assert stored(card) == [1, 2, 3]
        request = CoreReplacement(core=0, by=2)
        with pytest.raises(BridgeError, match=f"core 0 works.*core_release {address}"):
            core_methods.replace(card.store, request)

        card.finish(core_methods.release(card.store, FunctionNames(addresses=[address])))
        assert "released" in listings.cores(card.store)[0].problem
        core_methods.replace(card.store, request)
        card.await_cores(0, 1)
        assert places(card) == [(3, 0, "43"), (2, 0, "42")] and stored(card) == [3, 2]
        card.cables[0] = 2
        assert passes_between(card.connect(0).io_queue(), io)


def test_ports_that_are_set_up_before_the_only_core_has_moved_still_open():
    with Cores(2, ssds=0) as card:
        card.new_daemon(TIMING)
        card.finish(core_methods.release(card.store, FunctionNames(addresses=card.addresses[:1])))
        card.addresses[0] = None
        core_methods.replace(card.store, CoreReplacement(core=0, by=1))
        card.call("port_set", port=2, mtu=9000)
        card.new_daemon()
        assert stored(card) == [2, None] and card.store.config.port(2).mtu == 9000


@SOAK
def test_a_released_core_stays_out_until_it_is_resumed_and_its_number_can_be_freed():
    with Cores(2, ssds=1) as card:
        card.serve()
        io, names = card.connect(0).io_queue(), FunctionNames(addresses=card.addresses[1:])
        with pytest.raises(BridgeError, match="no other core would be left"):
            card.finish(core_methods.release(card.store, FunctionNames(addresses=card.addresses)))
        with pytest.raises(BridgeError, match="core 1 works"):
            core_methods.forget(card.store, CoreName(core=1))
        card.finish(core_methods.release(card.store, names))
        card.run(5 * TIMING.watch_us)
        card.await_cores(0)
        core_methods.forget(card.store, CoreName(core=1))
        assert stored(card) == [1, None]  # Its port is set up, and waits for the next card.
        core_methods.resume(card.store, Resumption())
        card.await_cores(0, 1)
        assert passes_between(io, card.connect(1).io_queue()) and stored(card) == [1, 2]


@SOAK
def test_a_core_is_not_adopted_with_the_records_of_another_card():
    with Cores(2, ssds=1) as card:
        card.serve()
        for core in range(2):
            card.connect(core).io_queue()
        config = storage.load(card.config_path)
        storage.save(config.with_seats(config.ledger.cores[::-1]), card.config_path)
        card.new_daemon()
        assert not card.bridge.adopted and places(card) == [(2, 0, "42"), (1, 0, "41")]


@SOAK
def test_a_core_that_nothing_held_open_is_reset_and_the_other_adopted(monkeypatch):
    with Cores(2, ssds=1) as card:
        card.serve()
        io, _ = (card.connect(core).io_queue() for core in range(2))
        monkeypatch.setattr(VirtualServer, "has_lost_ssds", property(lambda each: each._core == 1))
        card.new_daemon()
        card.await_cores(0, 1)
        assert {row.port for row in listings.connections(card.store)} == {0}
        assert passes_between(io, card.connect(1).io_queue())


@SOAK
def test_four_cores_lose_a_whole_card_and_get_it_back_under_the_next_daemon():
    with Cores(4, card_ids="1,2,2,3") as card:
        card.serve()
        ios = [card.connect(core).io_queue() for core in range(4)]
        for up, live in (False, (0, 3)), (True, range(4)):
            for core in 1, 2:
                card.switch(core, up)
            card.await_cores(*live)
            card.new_daemon()
            assert passes_between(ios[0], ios[3])
        assert passes_between(*(card.connect(core).io_queue() for core in (1, 2)))


def test_the_only_card_is_replaced_with_no_command():
    with LockstepCard(ssds=0, keeps=True, card_ids="c") as card:
        card.start_daemon()
        file = json.loads(card.config_path.read_text())
        for earlier in [{"card_id": f"{0xD:024x}"}], None:
            file["ledger"] = {"cores": earlier} if earlier else {}
            card.config_path.write_text(json.dumps(file))
            card.new_daemon()
            assert stored(card) == [0xC] and listings.ports(card.store)[0].addresses


@SOAK
def test_the_commands():
    def cores():
        return [(x["card_id"][-1], bool(x["problem"])) for x in bridge.listing("core")]

    with Bridge("--ssds", 0, "--attach", "peer", "--cores", 3, "--card-ids", "a,b,c") as bridge:
        address = bridge.listing("core")[0]["pcie"]
        assert f"(card {0xA:024x} at {address})" in bridge.ctl("status").stdout
        assert "bridgectl core resume" in bridge.ctl("core", "release", address).stdout
        assert "joins under" in bridge.ctl("core", "replace", 0, "--by", 2).stdout
        bridge.settles(lambda: cores() == [("c", False), ("b", False)])
        bridge.ctl("core", "resume")
        bridge.settles(lambda: cores()[2:] == [("a", False)])
        bridge.ctl("core", "release", address)
        bridge.ctl("core", "forget", 2)
        assert len(cores()) == 2
        bridge.down()
        bridgectl("sim", "up", "--dir", bridge.folder, "--ssds", 0)
        assert cores() == [("c", False), ("b", False), ("a", False)]
