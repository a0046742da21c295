"""One private event loop on its own thread, so that the same calls work in scripts, notebooks and servers."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from rag_lab import progress

T = TypeVar("T")
Item = TypeVar("Item")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id: a fork does not inherit the thread


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Start `work` without waiting. The loop is never closed, so clients bound to it stay usable."""
    if os.getpid() not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=_keep_running, args=[loop], name="rag-lab", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loops[os.getpid()])


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # raised by a user's coroutine; its caller gets it
            loop.run_forever()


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


async def each(work: Callable[[Item], Awaitable[T]], items: Sequence[Item], label: str, at_once: int = 1024) -> list[T]:
    """`work` on every item, with a progress bar. `at_once` bounds memory; the throttle bounds requests."""
    queue, results = enumerate(items), {}

    async def worker() -> None:
        for index, item in queue:
            results[index] = await work(item)
            bar.update()
            await asyncio.sleep(0)  # work that never waits would otherwise shut out Ctrl-C

    with progress.bar(label, len(items)) as bar:
        await gather(worker() for _ in range(min(at_once, len(items))))
    return [results[index] for index in range(len(items))]
