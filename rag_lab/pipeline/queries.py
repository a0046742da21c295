"""What is searched for: the questions, or a model's rewriting of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rag_lab import background
from rag_lab.errors import ReplyError
from rag_lab.models.cost import Meter, metering
from rag_lab.models.messages import Chat, Prompt, Reply
from rag_lab.pipeline.timing import Latency, TimingSample
from rag_lab.text import terms

_INSTRUCTION = (
    "Rewrite the question as a search query, in its own language. Keep every name and number, and add the "
    "terms that a document with the answer would use. Reply with the query alone."
)


@dataclass(frozen=True)
class Queries:
    texts: Sequence[str]
    latency: Latency | None = None
    failures: dict[int, str] = field(default_factory=dict)
    meter: Meter = field(default_factory=Meter)

    @cached_property
    def terms(self) -> list[list[str]]:
        shared: dict[str, str] = {}  # one string for each distinct term keeps a large set small
        return [list(map(shared.setdefault, each, each)) for each in map(terms, self.texts)]


async def rewrite(questions: Sequence[str], rewriter: Chat, timing: TimingSample) -> Queries:
    failures = {}

    async def rewrite_one(row: int) -> Reply:
        prompt = Prompt(f"{_INSTRUCTION}\n\nQuestion: {questions[row]}\nQuery:")
        try:
            return await rewriter.complete(prompt, temperature=0, sample=timing.salt_for(row), timed=row in timing.rows)
        except ReplyError as error:
            failures[row] = f"the rewriter failed: {error}"
            return Reply()

    with metering() as meter:
        replies = await background.each(rewrite_one, range(len(questions)), "Rewriting")
    texts = [reply.text.strip() or question for reply, question in zip(replies, questions, strict=True)]
    return Queries(texts, Latency.of(enumerate(replies), len(questions)), failures, meter)
