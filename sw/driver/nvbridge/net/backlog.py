"""The queues in which a transport's commands wait for the target.

A closed connection may still have commands there, which must not pass for those of the next
connection with its number.
"""

from collections.abc import Callable

from ..hw.capabilities import absent_blocks
from ..hw.registers import Registers
from .segment import distance


def backlog_passes(card: Registers) -> Callable[[], bool]:
    """Return a test of whether the target has taken every command that waits now."""
    blocks = {"nvme_tcp", "nvme_rdma"} - absent_blocks(card)
    queues = (getattr(card, name).backlog for name in sorted(blocks, reverse=True))
    marks = [(queue.left, queue.entered.read()) for queue in queues]
    return lambda: all(distance(mark, left.read()) >= 0 for left, mark in marks)
