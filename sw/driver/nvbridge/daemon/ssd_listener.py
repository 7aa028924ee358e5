"""The SSDs that take commands, as the namespaces and the load generator see them."""

from ..hw.functions import Functions
from ..nvmf.caches import Caches
from ..nvmf.namespaces import NamespaceTable
from ..ssd.device import Ssd
from ..telemetry.perf.runs import Runs


class SsdListener:
    """The `Users` of the backplane. It keeps `by_serial`, which the namespace table reads."""

    def __init__(
        self,
        by_serial: dict[str, Ssd],
        tables: Functions,
        namespaces: NamespaceTable,
        caches: Caches,
        perf: Runs,
    ) -> None:
        self._by_serial, self._caches = by_serial, caches
        self._tables, self._namespaces, self._perf = tables, namespaces, perf

    def serve(self, ssd: Ssd) -> None:
        is_held = ssd.fault or self._tables.are_regrouping
        self._tables.set_ssd_limit(ssd.index, 0 if is_held else ssd.max_commands)
        if self._by_serial.get(ssd.serial) is not ssd:
            self._by_serial[ssd.serial] = ssd
            self._namespaces.follow_drives()

    def hold(self, ssd: Ssd) -> None:
        self._tables.set_ssd_limit(ssd.index, 0)

    def lose_cache(self, ssd: Ssd) -> None:
        self._caches.lose(ssd)

    def withdraw(self, ssd: Ssd) -> None:
        del self._by_serial[ssd.serial]
        self._namespaces.follow_drives()
        self._perf.do_without(ssd)
        self.let_fail(ssd)

    def let_fail(self, ssd: Ssd) -> None:
        self._tables.set_ssd_limit(ssd.index, ssd.max_commands)

    def has_commands_for(self, ssd: Ssd) -> bool:
        return self._namespaces.drains(ssd) or self._perf.uses(ssd)
