"""From a question and its passages to an answer."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Protocol

from rag_lab.cache import Cache, digest
from rag_lab.models.messages import Chat, Reply
from rag_lab.pipeline.prompts import Template
from rag_lab.records import Passage
from rag_lab.text import sentences, terms


class Generator(Protocol):
    async def answer(self, question: str, passages: Sequence[Passage], *, sample: str, timed: bool) -> Reply: ...


@dataclass(frozen=True)
class Prompted:
    chat: Chat
    template: Template
    temperature: float

    async def answer(self, question: str, passages: Sequence[Passage], *, sample: str, timed: bool) -> Reply:
        prompt = self.template.fill(question, passages)
        return await self.chat.complete(prompt, temperature=self.temperature, sample=sample, timed=timed)


@dataclass(frozen=True)
class Extractive:
    """A baseline with no model: the retrieved sentence that shares the most terms with the question."""

    cache: Cache

    async def answer(self, question: str, passages: Sequence[Passage], *, sample: str, timed: bool) -> Reply:
        texts = [passage.text for passage in passages]
        if not timed:
            return Reply(text=_best_sentence(question, [each for text in texts for each in _remembered(text)]))

        def measure() -> dict[str, Any]:
            start = time.perf_counter()
            text = _best_sentence(question, [each for text in texts for each in _candidates(text)])
            return asdict(Reply(time.perf_counter() - start, text=text))

        return Reply(**self.cache.remember(digest("extractive", question, texts, sample), measure))


def _candidates(text: str) -> list[tuple[str, frozenset[str]]]:
    return [(each, frozenset(terms(each))) for each in sentences(text) if not each.startswith("#")]


_remembered = lru_cache(maxsize=1 << 14)(_candidates)


def _best_sentence(question: str, candidates: Sequence[tuple[str, frozenset[str]]]) -> str:
    asked = set(terms(question))
    return max(candidates, key=lambda each: len(asked & each[1]), default=("unanswerable",))[0]
