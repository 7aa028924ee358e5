"""A controller's row of the hardware's map."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..hw.target import Access, TargetRegisters
from .namespaces import Export


class _Entry(NamedTuple):
    export: Export
    is_visible: bool
    access: Access | None  # None: hardware may have anything.


class MapRow:
    """`join` is called before a namespace number enters the row, and `leave` once it has left."""

    def __init__(
        self,
        tables: TargetRegisters,
        row: int,
        join: Callable[[int, Export], None],
        leave: Callable[[int, Export], None],
    ) -> None:
        self._tables, self._row, self._join, self._leave = tables, row, join, leave
        self._entries: dict[int, _Entry] = {}

    def adopt(self, exports: Iterable[Export]) -> None:
        """Take these to have joined under the last daemon. The next `update` rewrites them."""
        self._entries = _entries(exports, lambda _: None)

    def update(self, exports: Iterable[Export], access: Callable[[Export], Access]) -> None:
        old, self._entries = self._entries, _entries(exports, access)
        for index, (export, is_visible, permits) in self._entries.items():
            if index not in old:
                self._join(index, export)
            if permits and (index not in old or old[index][1:] != (is_visible, permits)):
                self._tables.store_map(self._row, index, export.nsid, permits, is_visible)
        for index in sorted(old.keys() - self._entries.keys()):
            self._tables.clear_map(self._row, index)
            self._leave(index, old[index].export)


def _entries(
    exports: Iterable[Export], access: Callable[[Export], Access | None]
) -> dict[int, _Entry]:
    """A namespace's new number comes before its former ones, so that no command finds none."""
    return {
        index: _Entry(export, index == export.index, permits)
        for export in exports
        for permits in [access(export)]
        for index in export.numbers
    }
