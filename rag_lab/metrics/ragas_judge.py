"""The `ragas` judge: RAGAS's own metrics, with each claim's verdict and reason kept."""

from typing import Any

from rag_lab import background
from rag_lab.errors import ReplyError
from rag_lab.metrics.sample import Sample
from rag_lab.records import Claim, Score


async def _run(name: str, sample: Sample, **given: Any) -> tuple[float | None, list[Any]]:
    from rag_lab.metrics import ragas_bridge

    return await ragas_bridge.run(ragas_bridge.find(name), sample, **given)


def within_bounds(value: float | None) -> float:
    """A cosine can fall below 0, and rounding can lift it above 1."""
    if value is None:
        raise ReplyError("an embedding was all zeros")
    return min(max(value, 0.0), 1.0)


def relevancy_score(value: float | None, questions: list[str]) -> Score:
    return Score(within_bounds(value), f"the answer reads as a reply to: {' / '.join(dict.fromkeys(questions))}")


class RagasJudge:
    async def faithfulness(self, sample: Sample) -> Score:
        _, replies = await _run("Faithfulness", sample)
        return Score.of_claims(tuple(Claim(c.statement, bool(c.verdict), c.reason) for c in replies[-1].statements))

    async def answer_relevancy(self, sample: Sample) -> Score:
        value, replies = await _run("AnswerRelevancy", sample)
        return relevancy_score(value, [reply.question for reply in replies])

    async def usefulness(self, sample: Sample, target: str) -> tuple[Claim, ...]:
        """RAGAS asks about each passage alone but in sequence. These are the same requests, at once."""
        jobs = (_run("ContextPrecision", sample, reference=target, retrieved_contexts=[c]) for c in sample.contexts)
        verdicts = [replies[0] for _, replies in await background.gather(jobs)]
        return tuple(Claim(f"passage {n}", bool(each.verdict), each.reason) for n, each in enumerate(verdicts, 1))

    async def context_recall(self, sample: Sample) -> Score:
        _, (reply,) = await _run("ContextRecall", sample)
        return Score.of_claims(tuple(Claim(c.statement, bool(c.attributed), c.reason) for c in reply.classifications))

    async def correctness(self, sample: Sample) -> Score:
        value, replies = await _run("AnswerCorrectness", sample)
        verdicts = replies[-1]
        groups = ((verdicts.TP, True, ""), (verdicts.FP, False, ""), (verdicts.FN, False, "missing from the answer: "))
        claims = tuple(Claim(c.statement, right, note + c.reason) for group, right, note in groups for c in group)
        reason = f"{len(verdicts.TP)} right, {len(verdicts.FP)} not in the reference, {len(verdicts.FN)} missing"
        return Score(within_bounds(value), reason, claims=claims)
