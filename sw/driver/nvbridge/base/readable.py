"""Waiting for a descriptor without reading from it."""

import asyncio


async def readable(descriptor: int) -> None:
    """Return once there is something to read. Other tasks always get a turn first."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
