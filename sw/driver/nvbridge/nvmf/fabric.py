"""The life of one core's queues and controllers: Connect, admission, expiry and draining."""

import logging
from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from ..base.errors import NoSpaceError
from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..config.credentials import Dhchap
from ..config.model import Config
from ..hw.registers.target import QueueState
from ..hw.target import TargetRegisters
from ..journal.file import Journal, Snapshot
from ..journal.records import ControllerRecord, QueueRecord
from ..wire import nvme
from ..wire.nvme import AdminOpcode, FabricsType, Notice, Status
from ..wire.nvme_auth import AUTHREQ_ATR
from .admin import AdminCommands
from .admission import TlsError, admit
from .associations import Associations
from .authentication import Authenticator
from .capacity import Capacity
from .commands import Command, CommandError, Reply
from .connect import Connect, check_size, invalid
from .controller import Controller
from .halts import close_halted, start_timer, watch_timer
from .hosts import HostNumbers
from .mailbox import Mailbox
from .namespaces import Export
from .queue_registry import QueueRegistry
from .queues import Link, Queue, Trust, take_numbers
from .slow_commands import SlowCommands, is_slow

COMMANDS_PER_POLL = 16
MAX_AWAITING_CONNECT = 256
AUTHENTICATION = (FabricsType.AUTHENTICATION_SEND, FabricsType.AUTHENTICATION_RECEIVE)

log = logging.getLogger(__name__)


class Fabric:
    def __init__(
        self,
        tables: TargetRegisters,
        mailbox: Mailbox,
        associations: Associations,
        scheduler: Scheduler,
        timing: Timing,
        connections: int,
        max_depth: int,
        journal: Journal | None = None,
    ) -> None:
        self.controllers: dict[tuple[str, int], Controller] = {}  # Live ones, by NQN and ID.
        self.max_depth = max_depth
        self.tls_failures: Counter[str] = Counter()  # Connections that TLS has ended, by cause.
        self._tables, self._mailbox = tables, mailbox
        self._associations = associations
        self._scheduler = scheduler
        self._timing = timing
        self._authenticator = Authenticator(
            tables,
            mailbox,
            scheduler,
            timing,
            self._authenticated,
            lambda queue: self._registry.note(queue),
        )
        self._free = deque(range(connections))
        self._hosts = HostNumbers(tables, connections // 2, associations.host_counts)
        self._registry: QueueRegistry = QueueRegistry(
            journal or Journal(), self._authenticator.is_busy_with
        )
        self._queues, self._owners = self._registry.queues, self._registry.owners
        associations.owners[self] = self._owners
        self.capacity = Capacity(connections, self._owners, self.controllers.values())
        self._admin = AdminCommands(
            associations.namespaces,
            self.capacity,
            associations.reservations,
            associations.discovery_log,
            associations.visibility.note_scan,
        )
        self._slow = SlowCommands(
            tables, mailbox, associations, self._registry.note, scheduler, timing
        )
        self._awaiting_connect: dict[int, Queue] = {}  # Or authentication. Oldest first.

    def adopt(
        self, snapshot: Snapshot, links: Mapping[int, Link], exports: Mapping[int, Export]
    ) -> None:
        """Take up the last daemon's queues, and end those that were opening or closing.

        Call `apply` next, then `resume` of every controller, and then `resume`.
        """

        def revive(record: ControllerRecord, admin: Queue) -> Controller:
            shared = self._associations.caches, self._associations.access_of, self._scheduler
            controller = Controller.restored(
                self._tables, self._mailbox, *shared, record, admin, exports
            )
            if not admin.stopped:
                self._add(controller)
                self._scheduler.spawn(watch_timer(self._tables, controller))
            return controller

        self._registry.restore(snapshot, links, revive)
        take_numbers(self._free, 0, list(self._queues))
        for queue, controller in self._owners.items():
            self._hosts.adopt(controller.identity.hostnqn, queue)
        namespaces = self._associations.namespaces.capacity
        for conn, queue in self._queues.items():
            # Hardware's row may be ahead of the journal, and must not pass to the next host.
            shown = self._owners[queue].exports.values() if queue in self._owners else ()
            seen = () if queue.qid else self._tables.visible(conn, namespaces)
            for index in set(seen) - {each.index for each in shown}:
                self._tables.clear_map(conn, index)
        for conn, record in snapshot.of(QueueRecord).items():
            if record.stopped or not (links[conn].live and self._tables.queue_is_on(conn)):
                links[conn].close("it ended while no daemon ran, or was about to")
            elif self._queues[conn].trust is Trust.PENDING or record.authenticating:
                links[conn].close("the last daemon stopped while it was connecting")
        for controller in self.controllers.values():
            if controller.subsystem is None:  # Nobody knows which log its host has read.
                self._registry.note(controller.admin)
                controller.events.notify(Notice.DISCOVERY_LOG_CHANGE)

    def resume(self) -> None:
        """Go on with the commands that the last daemon had left waiting."""
        for queue, controller in list(self._owners.items()):
            self._slow.resume(queue, controller)

    def apply(self, config: Config, ports: Collection[int]) -> None:
        """Take up the quotas, and share the pages out among those of `ports` that are in use."""
        self.capacity.config = config
        used = {each.port for subsystem in config.subsystems for each in subsystem.listeners}
        self._tables.cap_ports(len(used.intersection(ports)) > 1)

    def abandon(self) -> None:
        """End every queue of a core that is lost. The SSDs must be held until they are reset."""
        for queue in sorted(self._queues.values(), key=lambda each: not each.qid):
            self.stop(queue.conn)
        for queue in list(self._queues.values()):
            self._forget(queue)
        del self._associations.owners[self]

    def connections(self) -> Iterator[tuple[Queue, Controller | None]]:
        """Yield every open queue, with its controller once it has one."""
        return (
            (each, self._owners.get(each)) for each in self._queues.values() if not each.stopped
        )

    def attach(self, link: Link) -> int | None:
        """Give a new connection a number and a queue for its Connect, if one is free."""
        crowded = not self._free or len(self._awaiting_connect) >= MAX_AWAITING_CONNECT
        if crowded and self._awaiting_connect:
            oldest = next(iter(self._awaiting_connect.values()))
            missing = "authentication" if oldest in self._owners else "Connect"
            oldest.link.close(f"no {missing}, and others wait")
        if not self._free:
            return None
        queue = Queue(self._free.popleft(), link, connect_by_us=self._connect_deadline_us())
        self._registry.add(queue)
        self._awaiting_connect[queue.conn] = queue
        self._tables.store_queue(queue.conn, QueueState.NEW, size=1, port=link.listener.port)
        self._tables.meter.assign(queue.conn, link.listener.port)
        self._scheduler.spawn(self._expect_connect(queue))
        return queue.conn

    def stop(self, conn: int) -> None:
        """Take no more commands from a connection. An admin queue's controller ends with it."""
        queue = self._queues[conn]
        was_stopped, queue.stopped = queue.stopped, True
        self._registry.note(queue)
        self._awaiting_connect.pop(conn, None)
        self._authenticator.forget(queue)
        self._tables.store_queue(conn, QueueState.OFF, queue.size or 1, qid=queue.qid)
        controller = None if was_stopped else self._owners.get(queue)
        if controller and queue.qid:
            controller.draining.add(controller.io_queues.pop(queue.qid))
        elif controller:
            controller.end_io("its admin queue closed")
            del self.controllers[controller.identity.subnqn, controller.cntlid]
            self._associations.remove(controller)
            subnqn = controller.identity.subnqn
            log.info("controller %d of %s ended, for %s", controller.cntlid, subnqn, queue.link)

    def detach(self, conn: int) -> Task[None]:
        """Free a stopped connection's number, once its last command has ended."""
        yield from self._scheduler.until(lambda: not self._tables.queue_status(conn).in_flight)
        self._forget(self._queues[conn])
        self._free.append(conn)

    def lend(self, count: int, these: Sequence[int] = ()) -> list[int]:
        """Set aside connections, with their rows of the map; all or none."""
        if not these and count > (left := min(self.capacity.free_for_io, len(self._free))):
            raise NoSpaceError(f"hosts have left {left} connections, not {count}")
        self.capacity.lent += count
        return take_numbers(self._free, count, these)

    def take_back(self, conns: Sequence[int]) -> None:
        """Free lent connections, whose queues are off and empty and whose rows are clear."""
        self.capacity.lent -= len(conns)
        self._free.extend(conns)

    def poll(self) -> None:
        """Serve the mailbox."""
        close_halted(self._tables, self._queues, self._owners)
        for _ in range(COMMANDS_PER_POLL):
            if not self._mailbox.serve_one(self._serve):
                break

    def _forget(self, queue: Queue) -> None:
        if controller := self._registry.remove(queue):
            self._hosts.leave(controller.identity.hostnqn, queue)

    def _serve(self, command: Command) -> Reply | None:
        queue = self._queues[command.conn]
        if queue.stopped:
            return Reply(Status.ABORTED_SQ_DELETION)  # Hardware sends nothing, but must be told.
        queue.link.heard()
        header = nvme.FabricsCommand.parse(command.sqe)
        is_connect = (header.opc, header.fctype) == (AdminOpcode.FABRICS, FabricsType.CONNECT)
        controller, who = self._owners.get(queue), str(queue.link)
        try:
            if is_connect and not controller:
                request = Connect.read(command)
                host = request.identity.hostnqn or "a host without an NQN"
                who = f"{host} at {who} to {request.identity.subnqn}"
                return (self._connect_io if request.qid else self._connect_admin)(queue, request)
            if is_connect or not controller:
                raise CommandError(Status.COMMAND_SEQUENCE_ERROR)
            if header.opc == AdminOpcode.FABRICS and header.fctype in AUTHENTICATION:
                settings = self._dhchap(controller)
                return self._authenticator.execute(queue, controller.identity, settings, command)
            if queue.trust is Trust.PENDING:
                raise CommandError(Status.AUTHENTICATION_REQUIRED)
            sqe = nvme.Sqe.parse(command.sqe)
            if queue.qid or (controller.subsystem and controller.ready and is_slow(sqe)):
                return self._slow.execute(queue, controller, command)
            kato_ms = controller.kato_ms
            reply = self._admin.execute(controller, command)
            if controller.kato_ms != kato_ms:
                start_timer(self._tables, controller, self._timing.keep_alive_grace_us)
            return reply
        except CommandError as error:
            if is_connect:
                log.warning("refused a Connect from %s: %s", who, error)
            if isinstance(error, TlsError):
                self.tls_failures[error.cause] += 1
            return error.reply
        finally:
            self._registry.note(queue)

    def _dhchap(self, controller: Controller) -> Dhchap | None:
        subsystem = self._associations.config.subsystem(controller.identity.subnqn)
        return subsystem.dhchap_of(controller.identity.hostnqn) if subsystem else None

    def _add(self, controller: Controller) -> None:
        self.controllers[controller.identity.subnqn, controller.cntlid] = controller
        self._associations.add(controller, partial(self._registry.note, controller.admin))

    def _connect_admin(self, queue: Queue, request: Connect) -> Reply:
        who, place = request.identity, queue.link.listener
        try:
            subsystem = admit(self._associations.config, who, place, queue.link.tls)
        except CommandError as error:
            if self._associations.visibility.gives_up((who.hostnqn, who.subnqn, str(place))):
                error.make_final()
            raise
        if request.cntlid != nvme.DYNAMIC_CNTLID:
            raise invalid("cntlid", "must be 0xFFFF, since controllers are made on demand")
        check_size(request, self.max_depth)
        who = who.named()
        self.capacity.admit(who.hostnqn, is_discovery=subsystem is None)
        if (cntlid := self._associations.free_cntlid(subsystem)) is None:
            why = "its controller IDs are used up; raise its `max_cntlid`"
            raise CommandError(Status.CONNECT_CONTROLLER_BUSY, why=why)
        controller = Controller(
            self._tables,
            self._mailbox,
            self._associations.caches,
            self._associations.access_of,
            self._scheduler,
            who,
            cntlid=cntlid,
            admin=queue,
            subsystem=subsystem,
            depth=min(self.max_depth, subsystem.max_queue_depth if subsystem else self.max_depth),
            kato_ms=request.kato_ms,
        )
        self._add(controller)
        self._associations.visibility.open(controller)
        self._bind(queue, controller, request)
        self._scheduler.spawn(watch_timer(self._tables, controller))
        log.info(
            "controller %d: %s connected to %s from %s", cntlid, who.hostnqn, who.subnqn, queue.link
        )
        return self._enable(queue, controller)

    def _connect_io(self, queue: Queue, request: Connect) -> Reply | None:
        admit(self._associations.config, request.identity, queue.link.listener, queue.link.tls)
        controller = self._associations.controllers.get((request.identity.subnqn, request.cntlid))
        if not controller or controller.identity.as_sent() != request.identity:
            why = "names no controller of this host; it must connect anew"
            raise invalid("cntlid", why, may_retry=True)
        if controller.tables is not self._tables:
            place = controller.admin.link.listener
            raise invalid("cntlid", f"names a controller on another core; use port {place.port}")
        if controller.transport != queue.link.listener.transport:
            raise invalid("cntlid", f"names a controller on {controller.transport}; use that")
        if request.qid > controller.queue_count:
            raise invalid("qid", f"is {request.qid}; the host may use {controller.queue_count}")
        check_size(request, controller.depth)
        if not controller.takes_io or request.qid in controller.io_queues:
            why = f"queue {request.qid} exists, or its controller is not enabled"
            raise CommandError(Status.COMMAND_SEQUENCE_ERROR, why=why)
        if controller.granted is None:
            self.capacity.admit_ungranted(controller)
        controller.io_queues[request.qid] = queue
        self._bind(queue, controller, request)
        # A write from the host's earlier queues must not land on top of a newer one.
        earlier = list(self._associations.draining_for(controller.identity))
        if not earlier:
            return self._enable(queue, controller)
        self._scheduler.spawn(self._enable_after(earlier, queue, controller, request))
        return None

    def _bind(self, queue: Queue, controller: Controller, request: Connect) -> None:
        queue.qid, queue.size, queue.flow_control = request.qid, request.size, request.flow_control
        self._registry.bind(queue, controller)
        del self._awaiting_connect[queue.conn]

    def _enable(self, queue: Queue, controller: Controller) -> Reply:
        """Return the reply to a Connect that is granted."""
        if settings := self._dhchap(controller):
            self._awaiting_connect[queue.conn] = queue
            self._authenticator.expect(queue, controller.identity, settings)
        else:
            queue.trust = Trust.UNASKED
        self._store(queue, controller)
        return Reply(result=controller.cntlid | (AUTHREQ_ATR if settings else 0))

    def _authenticated(self, queue: Queue) -> None:
        before, queue.trust = queue.trust, Trust.PROVEN
        self._registry.note(queue)
        if before is Trust.PENDING:
            del self._awaiting_connect[queue.conn]
            self._store(queue, self._owners[queue])

    def _store(self, queue: Queue, controller: Controller) -> None:
        """To hardware, an I/O queue is an admin queue until it has authenticated.

        So it reaches no namespace and no share of the I/O pages; and SQHD counts, unlike in NEW.
        """
        self._registry.note(queue)
        io = bool(queue.qid) and queue.trust is not Trust.PENDING
        c2h_success = not controller.subsystem or controller.subsystem.c2h_success
        queue.link.connected(io, c2h_success and not queue.flow_control)
        if io or not queue.qid:
            start_timer(self._tables, controller, self._timing.keep_alive_grace_us)
        if io:
            # Linux opens all its I/O queues, and then connects and authenticates one after another.
            for each in self._awaiting_connect.values():
                if each.link.route == queue.link.route:
                    each.connect_by_us = self._connect_deadline_us()
        self._tables.store_queue(
            queue.conn,
            QueueState.IO if io else QueueState.ADMIN,
            queue.size,
            qid=queue.qid,
            row=controller.admin.conn,
            flow_control=queue.flow_control,
            port=queue.link.listener.port,
            host=self._hosts.join(controller.identity.hostnqn, queue) if io else 0,
        )

    def _enable_after(
        self, earlier: list[Queue], queue: Queue, controller: Controller, request: Connect
    ) -> Task[None]:
        yield from self._scheduler.until(
            lambda: queue.stopped or self._associations.have_drained(earlier)
        )
        if not queue.stopped:
            self._mailbox.answer(queue.conn, request.cid, self._enable(queue, controller))

    def _connect_deadline_us(self) -> int:
        return self._scheduler.now_us + self._timing.connect_us

    def _expect_connect(self, queue: Queue) -> Task[None]:
        while not queue.stopped and queue not in self._owners:
            if (left_us := queue.connect_by_us - self._scheduler.now_us) <= 0:
                queue.link.close("no Connect in time")
                return
            yield left_us
