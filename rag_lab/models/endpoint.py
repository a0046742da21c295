"""The one path of every API request: limits, time-outs, retries, and stopping when no retry can help."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, NoReturn, TypeVar

from rag_lab import workspace
from rag_lab.errors import ReplyError
from rag_lab.models.names import ModelName
from rag_lab.models.provider import Fault, Provider
from rag_lab.models.throttle import Quota, Throttle

T = TypeVar("T")

_SPENT_QUOTA = re.compile(r"per.?day|daily|insufficient_quota|limit: 0\b", re.IGNORECASE)
_LONGEST_WAIT = 150  # seconds of nothing but rejections; a quota per minute recovers sooner
_MOST_EMPTY_WINDOWS = 8


class Endpoint:
    def __init__(self, model: ModelName, provider: Provider, throttle: Throttle, *, embedding: bool) -> None:
        self.model, self.provider, self._throttle = model, provider, throttle
        self._embedding = embedding
        self._connected = False
        self._working = False  # whether the latest request succeeded
        self._probing = asyncio.Lock()

    @cached_property
    def _quota(self) -> Quota:
        """Each request in flight may be rejected when a quota runs out, so risk one for every four that succeeded."""
        limits = self._throttle.limits
        return Quota(opening=limits.concurrency if limits.requests_per_minute else 3 + self._throttle.succeeded // 4)

    async def send(self, request: Callable[[], Awaitable[T]], estimate_usd: float) -> tuple[T, float]:
        """The result, and the seconds that the successful attempt took."""
        if not self._connected:
            self.provider.connect(embedding=self._embedding)
            self._connected = True
        self._throttle.before_spending()
        while True:
            async with self._quota.admission(), self._throttle.slots:
                if outcome := await self._try_until_rejected(request, estimate_usd):
                    return outcome

    async def _try_until_rejected(
        self, request: Callable[[], Awaitable[T]], estimate_usd: float
    ) -> tuple[T, float] | None:
        """None if the quota sends it back to the queue. Other faults keep their slot, which slows the rest."""
        failures = 0
        while True:
            await self._throttle.pace()
            if self._quota.paused:
                return None
            outcome = await self._attempt(request, estimate_usd)
            if not isinstance(outcome, Fault):
                self._quota.accept()
                return outcome
            if outcome.status == 429:
                self._pause(outcome)
                return None
            self._quota.accept()
            self._stop_if_refused(outcome)
            failures += 3 if outcome.status == 408 else 1  # a time-out has already cost its wait
            transient = outcome.status is None or outcome.status == 408 or outcome.status >= 500
            if not transient or failures > self._throttle.limits.retries:
                await self._fail(outcome)
            backoff = 0.0 if outcome.status == 408 else random.uniform(0.1, 0.15) * 2**failures
            await asyncio.sleep(min(outcome.retry_after or backoff, 60))

    async def _attempt(self, request: Callable[[], Awaitable[T]], estimate_usd: float) -> tuple[T, float] | Fault:
        timeout = self._throttle.limits.timeout
        async with self._throttle.sending(estimate_usd):
            start = time.perf_counter()
            try:
                async with asyncio.timeout(timeout):
                    result = await request()
            except TimeoutError:
                fault = Fault(408, f"no reply within {timeout:g} s (limits.timeout)")
            except Exception as error:
                fault = self.provider.diagnose(error)
            else:
                self._working = True
                self._throttle.succeeded += 1
                return result, time.perf_counter() - start
        self._working = False
        return fault._replace(message=workspace.without_secrets(fault.message)[:500])

    def _pause(self, fault: Fault) -> None:
        empty = self._quota.empty_windows
        delay = 2.0**empty if fault.retry_after is None else max(fault.retry_after, 0.05 * 2**empty)
        if _SPENT_QUOTA.search(fault.message) or delay * (empty + 1) > _LONGEST_WAIT or empty >= _MOST_EMPTY_WINDOWS:
            self._stop(fault, "Its quota is spent: wait for it to reset or raise it.")
        self._quota.reject(delay)

    def _stop_if_refused(self, fault: Fault) -> None:
        # Gemini reports a wrong key as a 400.
        if fault.status in (401, 402, 403) or (fault.status == 400 and "api key" in fault.message.lower()):
            self._stop(fault, f"Check {self.provider.key_variable} and what it may use.")
        if fault.status == 404:
            self._stop(fault, "The model is misspelt or retired, or the address is wrong: name a current model.")

    async def _fail(self, fault: Fault) -> NoReturn:
        """A trivial request tells a fault of this request, which fails one score, from one that fails them all."""
        async with self._probing:
            if not self._working:
                probe = await self._attempt(self._trivial_request, 0)
                if isinstance(probe, Fault) and probe.status != 429:
                    self._stop(probe, "Even a trivial request fails: check the address and the service.")
        raise ReplyError(f"{self.model} gave {self._describe(fault)}")

    async def _trivial_request(self) -> Any:
        if self._embedding:
            return await self.provider.embed(["OK"], "query")
        return await self.provider.complete("Reply with OK.", None, None)

    def _stop(self, fault: Fault, mend: str) -> NoReturn:
        raise self._throttle.stop(
            f"{self.model} gave {self._describe(fault)}. {mend} Finished work is kept; the same command resumes."
        )

    @staticmethod
    def _describe(fault: Fault) -> str:
        status = "" if fault.status in (None, 408) else f"HTTP {fault.status}: "
        return status + fault.message.rstrip(".")
