"""Lets RAGAS's metrics call our models, with each reply checked before RAGAS counts it."""

import inspect
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ragas.embeddings.base import BaseRagasEmbedding
from ragas.llms.base import InstructorBaseRagasLLM
from ragas.metrics import collections

from rag_lab.errors import InputError, ReplyError, suggest
from rag_lab.metrics.sample import Sample
from rag_lab.text import sentences

_BINARY_FIELDS = ("verdict", "attributed", "noncommittal")


class _Llm(InstructorBaseRagasLLM):
    """Serves one metric on one case, and keeps the replies."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._asked: Counter[str] = Counter()
        self.replies: list[Any] = []

    def generate(self, prompt: str, response_model: Any) -> Any:
        raise NotImplementedError("rag-lab runs RAGAS's metrics through ascore")

    async def agenerate(self, prompt: str, response_model: Any) -> Any:
        self._asked[prompt] += 1  # answer relevancy asks the same thing three times, for three samples
        sample = self._sample
        number = f"{sample.repeat}.{self._asked[prompt]}"
        reply = await sample.judge.chat.ask(
            sample.language_note + prompt, response_model, check=self._check, sample=number
        )
        self.replies.append(reply)
        return reply

    def _check(self, reply: Any) -> None:
        """RAGAS divides by the verdicts that came back, and sums whatever numbers they hold."""
        for name, value in _fields(reply.model_dump()):
            if name in _BINARY_FIELDS and isinstance(value, int) and value not in (0, 1):
                raise ReplyError(f"the judge gave a {name} of {value}, not 0 or 1")
        claims = next((each.statements for each in self.replies if _kind(each) == "StatementGeneratorOutput"), None)
        match _kind(reply):
            case "NLIStatementOutput" if claims is not None and len(reply.statements) != len(claims):
                raise ReplyError(f"the judge gave {len(reply.statements)} verdicts for {len(claims)} claims")
            case "ClassificationWithReason" if claims is not None and len(reply.TP) + len(reply.FP) < len(claims):
                raise ReplyError(f"the judge gave {len(reply.TP) + len(reply.FP)} verdicts for {len(claims)} claims")
            # The judge splits the reference itself, and may join two sentences.
            case "ContextRecallOutput" if 2 * len(reply.classifications) < len(sentences(self._sample.reference)):
                raise ReplyError(f"the judge gave {len(reply.classifications)} verdicts, too few for the reference")
            case "AnswerRelevanceOutput" if not reply.question.strip():
                raise ReplyError("the judge wrote no question")


class _Embeddings(BaseRagasEmbedding):
    def __init__(self, sample: Sample) -> None:
        super().__init__()
        self._judge = sample.judge

    def embed_text(self, text: str, **_: Any) -> list[float]:
        raise NotImplementedError("rag-lab embeds asynchronously; this RAGAS metric does not")

    async def aembed_text(self, text: str, **_: Any) -> list[float]:
        return (await self.aembed_texts([text]))[0]

    async def aembed_texts(self, texts: list[str], **_: Any) -> list[list[float]]:
        vectors: list[list[float]] = (await self._judge.embedder.embed(texts, "document")).values.tolist()
        return vectors


def _kind(reply: Any) -> str:
    return type(reply).__name__


def _fields(data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        yield from data.items()
    for inner in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _fields(inner)


def find(name: str) -> Any:
    if name not in collections.__all__:
        raise InputError(f"ragas.metrics.collections has no {name}. {suggest(name, collections.__all__)}")
    return getattr(collections, name)


def parameters(function: Any) -> list[str]:
    variadic = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
    return [name for name, each in inspect.signature(function).parameters.items() if each.kind not in variadic]


async def run(
    kind: Any, sample: Sample, options: dict[str, Any] | None = None, **given: Any
) -> tuple[float | None, list[Any]]:
    """Score `sample` with a RAGAS metric class. Returns the value (None for NaN) and the judge's replies."""
    llm = _Llm(sample)
    parts = {"llm": llm, "embeddings": _Embeddings(sample)}
    metric = kind(**{name: parts[name] for name in parameters(kind) if name in parts}, **options or {})
    inputs = {
        "user_input": sample.question,
        "response": sample.answer,
        "reference": sample.reference,
        "retrieved_contexts": sample.contexts,
        "reference_contexts": [item.quote for item in sample.case.evidence if item.quote],
    } | given
    result = await metric.ascore(**{name: inputs[name] for name in parameters(metric.ascore) if name in inputs})
    return None if math.isnan(result.value) else float(result.value), llm.replies
