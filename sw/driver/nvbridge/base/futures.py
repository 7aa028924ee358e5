"""Tasks whose outcome somebody waits for."""

from concurrent.futures import Future
from typing import TypeVar

from .scheduler import Scheduler, Task

_T = TypeVar("_T")


def start(scheduler: Scheduler, task: Task[_T]) -> Future[_T]:
    """Spawn a task. What it returns or raises goes to the future."""
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()  # The task goes on if its client leaves.

    def run() -> Task[None]:
        try:
            future.set_result((yield from task))
        except Exception as error:
            future.set_exception(error)

    scheduler.refresh()
    scheduler.spawn(run())
    return future
