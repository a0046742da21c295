"""Calling a user's own pipeline. It is never cached: its code can change unseen."""

import asyncio
import inspect
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from rag_lab import background, progress, workspace
from rag_lab.datasets.contexts import to_passages
from rag_lab.errors import InputError
from rag_lab.models.throttle import Limits
from rag_lab.records import Output

_TIMED_ALONE = 5


@dataclass
class OutsidePipeline:
    function: Callable[[str], Any]
    limits: Limits
    needs: frozenset[str]
    """Which of "answer" and "contexts" the metrics read."""
    _has_replied: bool = False

    def run(self, questions: Sequence[str], outputs: dict[int, Output]) -> None:
        """Fill `outputs` as they come, so that they outlive an interruption. An exception fails its question."""
        function, rows = self.function, range(len(questions))
        is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
        # One at a time on the caller's own thread by default: the function may hold objects that are bound to it.
        alone = rows[:_TIMED_ALONE] if is_async or self.limits.pipeline_threads > 1 else rows
        for row in progress.bar("Answering", len(alone), alone):
            outputs[row] = self._call(questions[row])
        together, threads = rows[len(alone) :], ThreadPoolExecutor(self.limits.pipeline_threads)

        async def answer(row: int) -> None:
            question = questions[row]
            outputs[row] = await (
                self._await(question) if is_async else asyncio.wrap_future(threads.submit(self._call, question))
            )

        at_once = self.limits.concurrency if is_async else self.limits.pipeline_threads
        with threads:
            background.run(background.each(answer, together, "Answering", at_once))
        if _median(outputs, together) > 1.25 * _median(outputs, alone):  # the calls held each other up
            outputs.update({row: replace(outputs[row], latency=None) for row in together})

    def _call(self, question: str) -> Output:
        start = time.perf_counter()
        try:
            reply = self.function(question)
            if inspect.isawaitable(reply):  # a lambda around an async function
                reply = background.run(asyncio.wait_for(reply, self.limits.timeout))
        except (Exception, asyncio.CancelledError) as error:
            return _failure(error)
        return self._output(reply, time.perf_counter() - start)

    async def _await(self, question: str) -> Output:
        start = time.perf_counter()
        try:
            reply = await asyncio.wait_for(self.function(question), self.limits.timeout)
        except (Exception, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():  # by us, and not inside the pipeline
                raise
            return _failure(error)
        return self._output(reply, time.perf_counter() - start)

    def _output(self, reply: Any, seconds: float) -> Output:
        """A first reply of the wrong shape stops the run. A later one fails only its question."""
        try:
            output = self._read(reply, seconds)
        except InputError as error:
            if not self._has_replied:
                raise
            return Output(failure=str(error))
        self._has_replied = True
        return output

    def _read(self, reply: Any, seconds: float) -> Output:
        fields = {"answer": reply} if isinstance(reply, str) else reply
        if not isinstance(fields, Mapping) or not fields.keys() & {"answer", "contexts"} or self.needs - fields.keys():
            shape = f"the keys {list(fields)}" if isinstance(fields, Mapping) else f"a {type(reply).__name__}"
            raise InputError(f'The pipeline must return {{"answer": str, "contexts": [...]}}, but returned {shape}.')
        answer = fields.get("answer")
        if answer is None and "answer" in self.needs:
            return Output(failure="the pipeline's answer was None")
        if not isinstance(answer, str | None):
            raise InputError(f"The pipeline's answer must be a string, not a {type(answer).__name__}.")
        try:
            return Output(
                answer, to_passages(() if (contexts := fields.get("contexts")) is None else contexts), seconds
            )
        except ValueError as error:
            raise InputError(f"The pipeline's contexts cannot be read: {error}") from None


def _median(outputs: Mapping[int, Output], rows: range) -> float:
    return statistics.median([seconds for row in rows if (seconds := outputs[row].latency)] or [math.nan])


def _failure(error: BaseException) -> Output:
    return Output(failure=workspace.without_secrets(f"the pipeline raised {type(error).__name__}: {error}")[:1000])
