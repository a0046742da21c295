"""Lets RAGAS's metrics call our models, with each reply checked before RAGAS counts it."""

import inspect
import json
import math
from collections import Counter
from collections.abc import Awaitable, Iterator
from functools import cache, partial
from typing import Any, ClassVar, TypeVar

from ragas.embeddings.base import BaseRagasEmbedding
from ragas.llms.base import InstructorBaseRagasLLM
from ragas.metrics import collections
from ragas.prompt.metrics.base_prompt import BasePrompt

from rag_lab.errors import InputError, RagLabError, ReplyError, suggest
from rag_lab.metrics.sample import Sample
from rag_lab.text import sentences

T = TypeVar("T")

_INPUT = "\ninput: "  # what follows it in a RAGAS prompt is the JSON to be judged
_BINARY_FIELDS = ("verdict", "attributed", "noncommittal")


class _Link:
    """Serves one metric on one case. It keeps the replies, and the errors, which some RAGAS metrics swallow."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.replies: list[Any] = []
        self.errors: list[Exception] = []

    async def call(self, work: Awaitable[T]) -> T:
        try:
            return await work
        except (ReplyError, RagLabError) as error:
            self.errors.append(error)
            raise


class _Llm(InstructorBaseRagasLLM):
    def __init__(self, link: _Link) -> None:
        self._link = link
        self._asked: Counter[str] = Counter()

    def generate(self, prompt: str, response_model: Any) -> Any:
        raise NotImplementedError("rag-lab runs RAGAS's metrics through ascore")

    async def agenerate(self, prompt: str, response_model: Any) -> Any:
        link, sample = self._link, self._link.sample
        if link.errors:  # it has been asked again already
            raise link.errors[0]
        self._asked[prompt] += 1  # answer relevancy asks the same thing three times, for three samples
        number, check = f"{sample.repeat}.{self._asked[prompt]}", partial(_check, prompt)
        reply = await link.call(
            sample.judge.chat.ask(sample.language_note + prompt, response_model, check=check, sample=number)
        )
        link.replies.append(reply)
        return reply


class _Embeddings(BaseRagasEmbedding):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def embed_text(self, text: str, **_: Any) -> list[float]:
        raise NotImplementedError("rag-lab embeds asynchronously; this RAGAS metric does not")

    async def aembed_text(self, text: str, **_: Any) -> list[float]:
        return (await self.aembed_texts([text]))[0]

    async def aembed_texts(self, texts: list[str], **_: Any) -> list[list[float]]:
        vectors: list[list[float]] = (
            await self._link.call(self._link.sample.judge.embedder.embed(texts, "document"))
        ).values.tolist()
        return vectors


def _check(prompt: str, reply: Any) -> None:
    """RAGAS divides by the verdicts that came back, and sums whatever numbers they hold."""
    for name, value in _fields(reply.model_dump()):
        if name in _BINARY_FIELDS and isinstance(value, int) and value not in (0, 1):
            raise ReplyError(f"the judge gave a {name} of {value}, not 0 or 1")
    asked = json.JSONDecoder().raw_decode(prompt.rpartition(_INPUT)[2])[0] if f"{_INPUT}{{" in prompt else {}
    match type(reply).__name__, asked:
        case "StatementGeneratorOutput", _ if not reply.statements:
            raise ReplyError("the judge found no claim, in a text that is no refusal")
        case _, {"statements": list(claims)} if len(reply.statements) != len(claims):
            raise ReplyError(f"the judge gave {len(reply.statements)} verdicts for {len(claims)} claims")
        case "ClassificationWithReason", {"answer": claims} if len(reply.TP) + len(reply.FP) < len(claims):
            raise ReplyError(f"the judge gave {len(reply.TP) + len(reply.FP)} verdicts for {len(claims)} claims")
        # The judge splits the reference itself, and may join two sentences.
        case "ContextRecallOutput", {"answer": text} if 2 * len(reply.classifications) < len(sentences(text)):
            raise ReplyError(f"the judge gave {len(reply.classifications)} verdicts, too few for the reference")
        case "AnswerRelevanceOutput", _ if not reply.question.strip():
            raise ReplyError("the judge wrote no question")


class _Prewritten:
    """A RAGAS prompt whose fixed text is written once. RAGAS rebuilds a JSON schema for every request."""

    _frames: ClassVar[dict[tuple[type, str], tuple[str, str]]] = {}

    def __init__(self, prompt: Any) -> None:
        self._prompt = prompt

    def to_string(self, data: Any) -> str:
        key, filled = (type(self._prompt), self._prompt.instruction), data.model_dump_json(indent=4, exclude_none=True)
        if key not in self._frames:
            before, _, after = self._prompt.to_string(data).rpartition(filled)
            self._frames[key] = before, after
        return str(filled).join(self._frames[key])


def _fields(data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        yield from data.items()
    for inner in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _fields(inner)


def find(name: str) -> Any:
    if name not in collections.__all__:
        raise InputError(f"ragas.metrics.collections has no {name}. {suggest(name, collections.__all__)}")
    return getattr(collections, name)


@cache
def parameters(function: Any) -> list[str]:
    variadic = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
    return [name for name, each in inspect.signature(function).parameters.items() if each.kind not in variadic]


async def run(
    kind: Any, sample: Sample, options: dict[str, Any] | None = None, **given: Any
) -> tuple[float | None, list[Any]]:
    """Score `sample` with a RAGAS metric class. Returns the value (None for NaN) and the judge's replies."""
    link = _Link(sample)
    parts = {"llm": _Llm(link), "embeddings": _Embeddings(link)}
    metric = kind(**{name: parts[name] for name in parameters(kind) if name in parts}, **options or {})
    if options is None:  # our own five, whose prompts no option has changed
        vars(metric).update(
            {name: _Prewritten(each) for name, each in vars(metric).items() if isinstance(each, BasePrompt)}
        )
    inputs = {
        "user_input": sample.question,
        "response": sample.answer,
        "reference": sample.reference,
        "retrieved_contexts": sample.contexts,
        "reference_contexts": [item.quote for item in sample.case.evidence if item.quote],
    } | given
    result = await metric.ascore(**{name: inputs[name] for name in parameters(kind.ascore) if name in inputs})
    if link.errors:
        raise link.errors[0]
    return None if math.isnan(result.value) else float(result.value), link.replies
