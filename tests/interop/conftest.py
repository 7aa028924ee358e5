"""One boot of Linux for all these tests. Each finds the guest and the bridge as they were then."""

import pytest

import demo
from nvbridge.api.client import Client
from nvbridge.hw.bus.virtual_card import VirtualCardBus
from support.relay import Relay


@pytest.fixture(scope="package")
def relay():
    return Relay()


@pytest.fixture(scope="package")
def booted(relay):
    with demo.running(print, relay.before) as running:
        running.client = Client(running.folder / "bridged.sock")
        running.at_boot = running.client.config_get().config
        running.hostnqn = running.run("cat /etc/nvme/hostnqn").strip()
        yield running


@pytest.fixture
def guest(booted, relay):
    """A test fails if it leaves trouble in the kernel's log. One that causes some must clear it."""
    yield booted
    relay.to_lose.clear()
    relay.loss, relay.marking, relay.asks_for_crc = 0, 0, False
    card = VirtualCardBus(booted.folder / "card.sock")
    card.command("link", port=1, up=True)
    card.close()
    booted.route, booted.fio_jobs = demo.TRANSPORTS["tcp"], demo.fio_jobs()
    booted.run("nvme disconnect-all; ip link set eth0 mtu 9000; ip link set eth1 mtu 9000")
    for volume in booted.client.volume_list():
        if not booted.at_boot.volume(volume.name):
            booted.client.volume_del(name=volume.name, force=True)
    booted.client.config_set(config=booted.at_boot, keep_data=True, force=True)
    demo.kernel_log(booted)
