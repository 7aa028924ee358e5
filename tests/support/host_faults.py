"""What networks, hosts and `kill -9` do to the bridge. Each fault starts with all sessions busy.

A fault takes the rig and one port's sessions, one of each transport. It returns those it ended.
"""

import itertools
from functools import partial

import pytest

from nvbridge.base.errors import BridgeError
from nvbridge.base.timing import MILLISECOND, SECOND
from nvbridge.config.ana import PortName, set_drained
from nvbridge.config.edits import NamespaceSettings, set_namespace
from nvbridge.nvmf.probes import UNANSWERED_PROBES

from . import nvme
from .rig import PORTS, SSDS, TRANSPORTS, nqn_of

IMPAIRMENTS = "loss", "duplication", "reordering", "corruption"
WORST = 0.05
LINUX_KATO_MS = 5000
ANA_INACCESSIBLE = 0x302
LARGEST = 128 << 10
MANY = 1_000_000  # Commands that last until their session ends.


def impair(rig, victims, **chances):
    victim = victims[0]
    before = rig.port(victim.port)["frames_impaired"]
    rig.soak("impair", port=victim.port, **chances)
    rig.finish(rig.sessions)
    while rig.port(victim.port)["frames_impaired"] < before + 10:
        for each in victims:
            each.do("run", commands=10)
        rig.finish(victims)
        assert not victim.has_ended, victim
    rig.soak("impair", port=victim.port)
    return []


def impair_in_all_ways(rig, victims):
    return impair(rig, victims, **{name: rig.random.uniform(0, WORST) for name in IMPAIRMENTS})


def flap_link(rig, victims):
    for _ in range(3):
        rig.soak("link", port=victims[0].port, up=False)
        rig.pass_time(rig.random.choice([2, 50, 20 * MILLISECOND]))
        rig.soak("link", port=victims[0].port, up=True)
        rig.pass_time(rig.random.randint(5, 100))
    return []


def pull_cable(rig, victims):
    """For longer than any time-out of the bridge."""
    port = victims[0].port
    rig.soak("link", port=port, up=False)
    rig.finish([each for each in rig.sessions if each not in victims])
    queues = rig.core.fabric.connections
    rig.until(lambda: all(queue.link.listener.port != port for queue, _ in queues()))
    for victim in victims:
        victim.do("hang_up")
    rig.soak("link", port=port, up=True)
    return victims


def flood(rig, victims, kind):
    port = victims[0].port
    before = rig.port(port)
    rig.soak("flood", port=port, kind=kind)
    rig.until(lambda: rig.port(port)["flood_frames"] > before["flood_frames"] + 5000, 10)
    start_us = rig.bus.now_us()
    answered = {each: each.keep_alives for each in victims}
    for victim in victims:
        victim.do("keep_alive")
    rig.until(lambda: all(each.keep_alives > count for each, count in answered.items()), 10)
    assert rig.bus.now_us() - start_us < MILLISECOND
    rig.soak("end_flood", port=port)
    rig.until(lambda: rig.port(port)["flood_answers"] > before["flood_answers"], 10)
    return []


def forge_segments(rig, victims):
    bad_acks = rig.core.registers.tcp.bad_acks
    expected = bad_acks.read()
    for victim in victims:
        victim.do("forge")
        victim.do("run", commands=10)
        expected += 0 if victim.transport == "roce" else 4 * (1 + victim.connected)
    rig.finish(victims)
    rig.until(lambda: bad_acks.read() == expected, 10)
    return []


def in_mid_write(rig, victim):
    victim.do("run", commands=MANY)
    rig.until(lambda: victim.unanswered_writes > 1, 5)


def vanish(rig, victims):
    for victim in victims:
        in_mid_write(rig, victim)
        victim.do("vanish")
    return victims


def desert(rig, victims):
    """Idle hosts without Keep Alive: some vanish, some reboot, and the others stay."""
    gone, rebooted, idle = (
        [rig.open(each.transport, each.port, kato_ms=0) for each in victims] for _ in range(3)
    )
    rig.finish(rig.sessions)
    for session in gone:
        session.do("vanish")
    for session in rebooted:
        session.do("reboot")
    rig.pass_time((UNANSWERED_PROBES + 3) * rig.timing.probe_us)
    connected = [each for each in rig.sessions if not each.has_ended]
    assert len(rig.core.fabric.controllers) == len(connected)
    for session in idle:
        session.do("run", commands=4)
    rig.finish(idle)
    for session in idle:
        assert session.completions == {"0": 4}, session
        session.do("hang_up")
    return gone + rebooted + idle


def misbehave(rig, victims, action):
    others = [each for each in rig.sessions if each not in victims]
    for victim in victims:
        victim.do(action)
        victim.do("run", commands=MANY)
    rig.pass_time(MILLISECOND // 2)
    for session in others:
        session.do("run", commands=10)
    rig.finish(others)
    assert not any(each.has_ended for each in victims), "the others waited for one to be closed"
    rig.until(lambda: all(each.has_ended for each in victims))
    return victims


def reconnect(rig, victims):
    """Once the host has a new queue, no write from its old ones may land."""
    successors = []
    for victim in victims:
        in_mid_write(rig, victim)
        victim.do("hang_up")
        successors.append(rig.open(**victim.settings))
        rig.finish(successors)
        victim.do("fence")
        successors[-1].do("run", commands=20)
        successors[-1].do("hang_up")
    return victims + successors


def fail_over(rig, victims, daemon=True, kato_ms=LINUX_KATO_MS):
    """Paths die with changes waiting behind reads. None may land once the host has repeated it.

    A host without Keep Alive repeats them once the bridge has closed the path.
    """
    pairs = []
    for victim in victims:
        dead = rig.open(victim.transport, victim.port, queues=1, depth=32, kato_ms=kato_ms)
        pairs.append((dead, rig.open(**dead.settings | {"port": 1 - victim.port})))
    rig.finish(rig.sessions)
    for dead, _ in pairs:
        dead.do("stop_reading")
        for _ in range(4):
            dead.do("run_one", opcode=nvme.READ, bytes=LARGEST)
        for opcode in rig.random.sample([nvme.WRITE_ZEROES, nvme.DSM], 2):
            dead.do("run_one", opcode=opcode)
        dead.do("run", commands=12)
    rig.pass_time(MILLISECOND // 4)
    for dead, _ in pairs:
        dead.do("vanish")
    with rig.daemon_stopped(not daemon):
        rig.pass_time((kato_ms or 2) * MILLISECOND)  # What an SSD already has cannot be recalled.
        for controller in list(rig.core.fabric.controllers.values()):
            if not controller.kato_ms and controller.admin.link.listener.port == victims[0].port:
                controller.admin.link.close("the operator dropped it")
        for dead, alive in pairs:
            repeats = dead.unanswered_writes
            dead.do("fail_over", to=alive.number)
            assert alive.unanswered_writes == repeats >= 2
        rig.finish([alive for _, alive in pairs])
        rig.pass_time(0 if daemon else 60 * SECOND)  # Until hardware has given up.
    for _, alive in pairs:
        assert not alive.has_ended, alive
        alive.do("hang_up")
    return [session for pair in pairs for session in pair]


def fall_silent(rig, victims):
    """A host with 16 queues of large reads loses power, and nobody waits for its time-out."""
    victim = rig.random.choice(victims)
    silent = rig.open(victim.transport, victim.port, queues=16, depth=4)
    rig.finish(rig.sessions)
    silent.do("stop_reading")
    for _ in range(16 * 3):
        silent.do("run_one", opcode=nvme.READ, bytes=LARGEST)
    rig.pass_time(MILLISECOND // 4)
    silent.do("vanish")
    start_us = rig.bus.now_us()
    for session in victims:
        session.do("run_one", opcode=nvme.READ, bytes=LARGEST)
        session.do("run", commands=10)
    rig.finish(victims)
    assert rig.bus.now_us() - start_us < 10 * MILLISECOND
    return [silent]


def reset_controller(rig, victims):
    """The model itself allows no write to land once it has seen CSTS.RDY fall."""
    for victim in victims:
        in_mid_write(rig, victim)
        victim.do("reset")
        rig.finish([victim])
        assert victim.why_ended == "it reset the controller"
    return victims


def reconnect_storm(rig, victims, hosts=4):
    """Hosts connect all at once, and leave at any point: the last of them in mid-write."""
    storm = [rig.open(each.transport, each.port) for _ in range(hosts) for each in victims]
    for session in storm:
        rig.pass_time(rig.random.randint(1, 40))
        if session in storm[-len(victims) :]:
            in_mid_write(rig, session)
        session.do("hang_up")
    return storm


def fill_table(rig, victims, room=None):
    """With `room`, all other connections are lent out first, as to the load generator."""
    fabric = rig.core.fabric
    lent = fabric.lend(fabric.capacity.free_for_io - room) if room else []
    crowd = []
    for victim in itertools.cycle(victims):
        crowd.append(rig.open(victim.transport, victim.port, queues=16, depth=2))
        rig.finish(crowd[-1:])
        if all(each.has_ended for each in crowd[-len(victims) :]):
            break
    admitted = [each for each in crowd if not each.has_ended]
    assert admitted
    assert not fabric.capacity.free_for_io
    for session in rig.sessions:
        session.do("run", commands=4)
    rig.finish(rig.sessions)
    assert all(each.completions == {"0": 4} for each in admitted)
    for session in admitted:
        session.do("hang_up")
    fabric.take_back(lent)
    return crowd


def preempt(rig, victims):
    """The model itself allows no write of the loser to land once the preempt has completed."""
    involved = []
    for victim in victims:
        rig.finish(rig.sessions)
        loser = rig.open(victim.transport, victim.port, depth=32)
        winner = rig.open(rig.random.choice(TRANSPORTS), 1 - victim.port, ssd=loser.ssd)
        rig.finish([loser, winner])
        loser.do("reserve")
        rig.finish([loser])
        in_mid_write(rig, loser)
        winner.do("preempt", other=loser.number)
        rig.finish([winner, loser])
        winner.do("run", commands=10)
        rig.finish([winner])
        winner.do("clear_reservation")
        rig.finish([winner])
        assert loser.refusals and not winner.has_ended, (loser, winner)
        for session in loser, winner:
            session.do("hang_up")
        involved += [loser, winner]
    return involved


def limit_rates(rig, victims):
    """Limits come, change and go under load, and hosts leave with commands that wait for one."""
    for limits in {"iops": 200_000}, {"bandwidth": 100 << 20}, {"iops": 0, "bandwidth": 0}:
        for ssd in range(SSDS):
            settings = NamespaceSettings(nqn=nqn_of(ssd), nsid=1, **limits)
            rig.store.edit(partial(set_namespace, request=settings))
        for session in rig.sessions:
            session.do("run", commands=20)
        rig.pass_time(rig.random.randint(100, 500))
        for victim in victims if limits.get("bandwidth") else ():
            victim.do("hang_up")
    return victims


def drain_port(rig, victims):
    """The model itself allows no write to land that has had the path status."""
    port = PortName(port=victims[0].port)
    for victim in victims:
        victim.do("expect_refusal", status=ANA_INACCESSIBLE)
        victim.do("run", commands=4 * victim.queues * victim.depth)
    rig.store.edit(partial(set_drained, request=port, drained=True))
    for victim in victims:
        victim.do("run", commands=10)
    rig.finish(rig.sessions)
    refusals = [victim.refusals for victim in victims]
    assert min(refusals) >= 10
    rig.store.edit(partial(set_drained, request=port, drained=False))
    for victim in victims:
        victim.do("run", commands=10)
    rig.finish(victims)
    assert [victim.refusals for victim in victims] == refusals
    for victim in victims:
        victim.do("hang_up")
    return victims


def kill_daemon(rig, victims):
    """It dies at any point while hosts come and go. The next dies too, while it starts."""
    passers = [rig.open(each.transport, each.port) for each in victims]
    kills = rig.kills
    rig.life.accesses = rig.random.randint(1, 2500)
    rig.finish(passers)
    for session in passers:
        session.do("hang_up")
    rig.until(lambda: rig.kills > kills)
    for session in rig.sessions:
        if session not in passers:
            session.do("run", commands=session.queues * session.depth)
    with rig.replacing_a_killed_daemon():
        rig.new_daemon(accesses=rig.random.randint(1, 300))
    assert rig.kills == kills + 2
    return passers


def lose_configuration(rig, _victims):
    away = rig.config_path.rename(rig.folder / "away.json")
    with pytest.raises(BridgeError, match="is missing, and the card still serves"):
        rig.new_daemon()
    with rig.daemon_stopped():
        rig.pass_time(100)
    away.rename(rig.config_path)
    rig.new_daemon()
    return []


HOST_FAULTS = {
    **{name: partial(impair, **{name: WORST}) for name in IMPAIRMENTS},
    "all impairments": impair_in_all_ways,
    "link flaps": flap_link,
    "cable pulled": pull_cable,
    **{f"{kind} flood": partial(flood, kind=kind) for kind in ("syn", "arp", "ping")},
    "wrong ACK numbers": forge_segments,
    "vanishes": vanish,
    "goes without Keep Alive": desert,
    "never reads": partial(misbehave, action="stop_reading"),
    "withholds data": partial(misbehave, action="withhold"),
    "reconnects": reconnect,
    "fails over": fail_over,
    "fails over without the daemon": partial(fail_over, daemon=False),
    "fails over once it is dropped": partial(fail_over, kato_ms=0),
    "falls silent": fall_silent,
    "resets": reset_controller,
    "reconnect storm": reconnect_storm,
    "full table": partial(fill_table, room=6),
    "preempted": preempt,
    "rate limits": limit_rates,
    "port drained": drain_port,
    "daemon killed": kill_daemon,
    "configuration missing": lose_configuration,
}


def run_round(rig, fault, turns, failing=()):
    """Have a fault strike a host of each transport on each port, with so many turns of its queues.

    Only commands for the SSDs in `failing` may fail.
    """
    present = {(each.transport, each.port) for each in rig.sessions}
    for place in ((name, port) for name in TRANSPORTS for port in PORTS):
        if place not in present:
            rig.finish([rig.open(*place)])
    assert not any(each.has_ended for each in rig.sessions), rig.sessions
    errors = {each: each.errors for each in rig.sessions}
    for session in rig.sessions:
        session.do("run", commands=turns * session.queues * session.depth)
    rig.pass_time(rig.random.randint(5, 60))
    port = rig.random.choice(PORTS)
    involved = fault(rig, [each for each in rig.sessions if each.port == port])
    assert set(rig.settle()) == set(involved)
    for session in (*errors, *involved):
        assert session.ssd in failing or session.errors == errors.get(session, 0), session
