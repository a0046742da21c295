"""Calling a user's own pipeline. It is never cached: its code can change unseen."""

import asyncio
import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from rag_lab import background, progress, workspace
from rag_lab.datasets.contexts import to_passages
from rag_lab.errors import InputError
from rag_lab.models.throttle import Limits
from rag_lab.records import Output


@dataclass(frozen=True)
class OutsidePipeline:
    function: Callable[[str], Any]
    limits: Limits
    needs: frozenset[str]
    """Which of "answer" and "contexts" the metrics read."""

    def run(self, questions: Sequence[str]) -> list[Output]:
        """An exception on one question is that question's failure. A reply of the wrong shape stops the run."""
        if inspect.iscoroutinefunction(self.function) or inspect.iscoroutinefunction(type(self.function).__call__):
            return background.run(background.each(self._await, questions, "Answering", self.limits.concurrency))
        threads = ThreadPoolExecutor(self.limits.pipeline_threads)
        # The caller's own thread by default: the function may hold objects that are bound to it.
        calls = map(self._call, questions) if self.limits.pipeline_threads == 1 else threads.map(self._call, questions)
        try:
            return list(progress.bar("Answering", len(questions), calls))
        finally:
            threads.shutdown(cancel_futures=True)

    def _call(self, question: str) -> Output:
        start = time.perf_counter()
        try:
            reply = self.function(question)
            if inspect.isawaitable(reply):  # a lambda around an async function
                reply = background.run(asyncio.wait_for(reply, self.limits.timeout))
        except Exception as error:
            return _failure(error)
        return self._output(reply, time.perf_counter() - start)

    async def _await(self, question: str) -> Output:
        start = time.perf_counter()
        try:
            reply = await asyncio.wait_for(self.function(question), self.limits.timeout)
        except Exception as error:
            return _failure(error)
        return self._output(reply, time.perf_counter() - start)

    def _output(self, reply: Any, seconds: float) -> Output:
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
            return Output(answer, to_passages(fields.get("contexts") or ()), seconds)
        except ValueError as error:
            raise InputError(f"The pipeline's contexts cannot be read: {error}") from None


def _failure(error: Exception) -> Output:
    return Output(failure=workspace.without_secrets(f"the pipeline raised {type(error).__name__}: {error}")[:1000])
