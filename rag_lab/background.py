"""One private event loop on its own thread, so that the same calls work in scripts, notebooks and servers."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Coroutine, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id: a fork does not inherit the thread


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Start `work` without waiting. The loop is never closed, so clients bound to it stay usable."""
    if os.getpid() not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=loop.run_forever, name="rag-lab", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loops[os.getpid()])


def run(work: Coroutine[Any, Any, T]) -> T:
    """Wait for `work`. Ctrl-C cancels it."""
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()


async def gather(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """As asyncio.gather, but the first error cancels the rest."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
