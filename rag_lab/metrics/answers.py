"""The built-in metrics that score one case at a time. A need that a case lacks makes its score not applicable."""

from rag_lab.metrics import citations, numbers, reference
from rag_lab.metrics.registry import BUILT_IN, Metric, case_metric
from rag_lab.metrics.sample import Sample
from rag_lab.records import Score

_REFUSAL = Score.not_applicable("the answer is a refusal")
_NOTHING_RETRIEVED = Score(0, "nothing was retrieved")


@case_metric("answer", "contexts", "judge", judge="method")
async def faithfulness(sample: Sample) -> Score:
    """Supported claims / claims; the local judge gives part marks. A refusal is skipped, a partial answer judged."""
    if sample.refused:
        return _REFUSAL
    return await sample.judge.method.faithfulness(sample) if sample.contexts else _NOTHING_RETRIEVED


@case_metric("answer", "judge", "embedder", judge="method")
async def answer_relevancy(sample: Sample) -> Score:
    """How near the question is to questions written back from the answer. Refusing an answerable question scores 0."""
    if sample.refused:
        return Score(0, "the answer is a refusal") if sample.case.answerable else _REFUSAL
    return await sample.judge.model_method.answer_relevancy(sample)


async def _usefulness(sample: Sample) -> Score:
    """A claim for each passage: supported if it helps to reach the reference or, in a set without any, the answer."""
    if sample.judge.by_reference and not sample.case.answerable:
        return Score.not_applicable("unanswerable")
    if sample.judge.by_reference and not sample.reference:
        return Score.not_applicable("no reference")
    if not sample.judge.by_reference and sample.refused:
        return _REFUSAL
    if not sample.contexts:
        return _NOTHING_RETRIEVED
    target = sample.reference if sample.judge.by_reference else sample.answer
    verdicts = await sample.judge.model_method.usefulness(sample, target)
    useful = sum(verdict.supported for verdict in verdicts)
    return Score(useful / len(verdicts), f"{useful} of {len(verdicts)} passages useful", claims=verdicts)


@case_metric("contexts", "judge", judge="method", stage="retrieval")
async def context_precision(sample: Sample) -> Score:
    """Average precision of the passages judged useful for the reference (for the answer, in a set with none)."""
    score = await _usefulness(sample)
    ranks = [rank for rank, verdict in enumerate(score.claims, 1) if verdict.supported]
    if not ranks:
        return score
    return Score(sum(seen / rank for seen, rank in enumerate(ranks, 1)) / len(ranks), score.reason, claims=score.claims)


@case_metric("contexts", "judge", judge="method", stage="retrieval")
async def useful_contexts(sample: Sample) -> Score:
    """Passages judged useful / passages given, from the same verdicts. Unlike precision, it sees trailing junk."""
    return await _usefulness(sample)


@case_metric("contexts", "reference", "judge", judge="method", stage="retrieval")
async def context_recall(sample: Sample) -> Score:
    """The share of the reference's claims that the passages support."""
    return await sample.judge.model_method.context_recall(sample) if sample.contexts else _NOTHING_RETRIEVED


@case_metric("answer", "reference", "judge", "embedder", judge="method")
async def answer_correctness(sample: Sample) -> Score:
    """0.75 x the F1 of the answer's claims against the reference's + 0.25 x their similarity. A refusal scores 0."""
    return (
        Score(0, "the answer is a refusal") if sample.refused else await sample.judge.model_method.correctness(sample)
    )


BUILT_IN["overall"] = Metric(
    "overall",
    "The mean of the means of faithfulness, answer relevancy and context precision.",
    parts=("faithfulness", "answer_relevancy", "context_precision"),
    judge="method",
)


@case_metric("answer", "contexts", "judge model", judge="rubric")
async def judge_score(sample: Sample) -> Score:
    """A rubric judge's score, scaled to 0 to 1, with its reasoning and a list of issues."""
    return await sample.judge.rubric.score(sample, sample.judge.chat)


@case_metric("answer", "contexts", "judge model", judge="rubric")
async def judge_passed(sample: Sample) -> Score:
    """Whether `judge_score` reaches the rubric's pass mark, 0.75 by default."""
    score = await judge_score(sample)
    return Score(float((score.value or 0) >= sample.judge.rubric.pass_at), score.reason)


@case_metric("answer", "reference")
async def answer_f1(sample: Sample) -> Score:
    """Word overlap with the best reference, as in SQuAD, but 3.5 is not 35. Japanese is split into characters."""
    return Score(reference.answer_f1(sample.answer, sample.case.references))


@case_metric("answer", "reference")
async def exact_match(sample: Sample) -> Score:
    """Whether the answer equals a reference, apart from case, width, punctuation and articles."""
    return Score(reference.exact_match(sample.answer, sample.case.references))


@case_metric("answer", "contexts")
async def numeric_accuracy(sample: Sample) -> Score:
    """The share of the answer's numbers that the contexts hold. Not applicable without numbers."""
    return _REFUSAL if sample.refused else numbers.numeric_accuracy(sample.answer, sample.contexts)


@case_metric("answer", "contexts")
async def citation_quality(sample: Sample) -> Score:
    """The share of citations that point to a retrieved source which supports their sentence."""
    return _REFUSAL if sample.refused else citations.citation_quality(sample.answer, sample.output.passages)


@case_metric("answer", higher_is_better=None)
async def abstained(sample: Sample) -> Score:
    """Whether the answer says "not found" and claims nothing."""
    return Score(float(sample.refused))


@case_metric("answer", "answerable")
async def answered(sample: Sample) -> Score:
    """Whether an answerable question was answered. Read it beside faithfulness, which skips refusals."""
    return Score(float(not sample.refused))


@case_metric("answer")
async def abstention_accuracy(sample: Sample) -> Score:
    """Whether it said "not found" exactly when the question is unanswerable."""
    return Score(float(sample.refused != sample.case.answerable))
