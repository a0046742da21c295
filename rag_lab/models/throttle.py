"""When a request may be sent: the user's limits, and the quota that the server reveals."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from pydantic import Field, NonNegativeFloat, PositiveFloat

from rag_lab.errors import MeasurementError, RagLabError
from rag_lab.schema import Section


class Limits(Section):
    concurrency: int = Field(16, ge=1, le=1024)
    requests_per_minute: PositiveFloat | None = None
    max_cost_usd: NonNegativeFloat | None = None
    timeout: PositiveFloat = 120
    """Seconds for one request."""
    retries: int = Field(6, ge=0, le=20)
    pipeline_threads: int = Field(1, ge=1, le=1024)
    """Threads that call a plain function of the user's. One is safe for any function."""


class Throttle:
    """The limits that hold over all API models together."""

    def __init__(self, limits: Limits, first_check: Callable[[], object]) -> None:
        self.limits, self._first_check = limits, first_check
        self.slots = asyncio.Semaphore(limits.concurrency)
        self.spent_usd = 0.0
        self.in_flight = self.succeeded = 0
        self.stopped: RagLabError | None = None
        self._reserved_usd = 0.0
        self._next_start = 0.0

    def stop(self, reason: str) -> RagLabError:
        """Let no further request out. Returns the error to raise."""
        self.stopped = self.stopped or MeasurementError(reason)
        return self.stopped

    def before_spending(self) -> None:
        """Make the first check, once. Work that the cache serves never waits for it."""
        check, self._first_check = self._first_check, lambda: None
        try:
            check()
        except RagLabError as error:
            self.stopped = error
        if self.stopped:
            raise self.stopped

    async def pace(self) -> None:
        if rate := self.limits.requests_per_minute:
            now = time.monotonic()
            start = max(now, self._next_start)
            self._next_start = start + 60 / rate
            await asyncio.sleep(start - now)

    @asynccontextmanager
    async def sending(self, estimate_usd: float) -> AsyncIterator[None]:
        """Count requests in flight against the budget too, so that it is not overshot. They may yet cost less."""
        budget = self.limits.max_cost_usd
        while budget is not None and not self.stopped and self.spent_usd + self._reserved_usd + estimate_usd > budget:
            if self.in_flight:
                await asyncio.sleep(0.02)
            else:
                self.stop(
                    f"Stopped at the budget: ${self.spent_usd:.3g} is spent, and max_cost_usd is ${budget:g}. "
                    "Finished work is kept; the same command goes on from here, with a new budget."
                )
        if self.stopped:
            raise self.stopped
        self._reserved_usd += estimate_usd
        self.in_flight += 1
        try:
            yield
        finally:
            self._reserved_usd -= estimate_usd
            self.in_flight -= 1


class Quota:
    """
    One model's quota, learnt from rejections.

    A rejection pauses every request for the server's delay. The next window sends as many requests as the
    last one accepted, then tries one at a time, and speeds up only as those are accepted too.
    """

    def __init__(self, opening: int) -> None:
        self.empty_windows = 0
        self.paused = False
        self._expected = -4 * (opening - 1)  # so that `opening` requests may be in flight at first
        self._accepted = self._in_flight = 0
        self._resume_at = 0.0
        self._queue, self._changed = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def admission(self) -> AsyncIterator[None]:
        async with self._queue:
            while self.paused or self._in_flight >= self._allowed():
                self._changed.clear()
                if self.paused and not self._in_flight:
                    await asyncio.sleep(self._resume_at - time.monotonic())
                    self.empty_windows = 0 if self._accepted else self.empty_windows + 1
                    self._expected, self._accepted, self.paused = self._accepted, 0, False
                else:
                    await self._changed.wait()
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._changed.set()

    def accept(self) -> None:
        self._accepted += 1
        self._changed.set()

    def reject(self, delay: float) -> None:
        self.paused = True
        self._resume_at = max(self._resume_at, time.monotonic() + delay)

    def _allowed(self) -> int:
        beyond = self._accepted - self._expected
        return -beyond if beyond < 0 else 1 + beyond // 4
