"""Scoring one case on several metrics: the path that experiments, calibration and the monitor share."""

from collections.abc import Sequence

from rag_lab import background
from rag_lab.errors import ReplyError
from rag_lab.metrics.judges import Judge, JudgeConfig
from rag_lab.metrics.registry import BUILT_IN, Metric
from rag_lab.metrics.sample import Sample
from rag_lab.models.session import Models
from rag_lab.records import Case, Output, Passage, Score


class Scorer:
    """Building one checks the judge and its keys, and calls no model. Ranking metrics and `overall` are left out."""

    def __init__(self, metrics: Sequence[Metric], judge: JudgeConfig, models: Models, *, by_reference: bool) -> None:
        self.metrics = [metric for metric in metrics if metric.score]
        self.judge = Judge(judge, models, by_reference=by_reference)
        for metric in self.metrics:
            self.judge.prepare(metric)

    async def score(
        self, case: Case, output: Output, *, ranking: tuple[Passage, ...] = (), repeat: int = 0
    ) -> dict[str, Score]:
        sample = Sample(case, output, self.judge, ranking, repeat)
        judged = [metric for metric in self.metrics if metric.judge]
        verdicts = await background.gather(_score(metric, sample) for metric in judged)
        scores = {metric.name: score for metric, score in zip(judged, verdicts, strict=True)}
        return {metric.name: scores.get(metric.name) or await _score(metric, sample) for metric in self.metrics}


async def _score(metric: Metric, sample: Sample) -> Score:
    assert metric.score
    if metric.needs & {"reference", "answerable"} and not sample.case.answerable:
        return Score.not_applicable("unanswerable")
    if "reference" in metric.needs and not sample.reference:
        return Score.not_applicable("no reference")
    if "evidence" in metric.needs and not sample.case.evidence:
        return Score.not_applicable("no evidence")
    if sample.output.failure:
        return Score.failure(sample.output.failure)
    if "answer" in metric.needs and sample.output.answer is None:
        return Score.not_applicable("no answer")
    if "contexts" in metric.needs and sample.contexts and not any(sample.contexts) and metric.name in BUILT_IN:
        return Score.failure("the contexts have ids but no text")
    try:
        return await metric.score(sample)
    except ReplyError as error:
        return Score.failure(str(error))


def average(scores: Sequence[Score]) -> Score:
    """One case's score over independent repeats. One failure fails it: the repeats that fail are often the bad ones."""
    scored = [score for score in scores if score.value is not None]
    if len(scores) == 1 or not scored or any(score.failed for score in scores):
        return next((score for score in scores if score.failed), scores[0])
    values = [score.value or 0.0 for score in scored]
    reason = f"the mean of {', '.join(f'{value:.2f}' for value in values)}. The first: {scored[0].reason}"
    return Score(sum(values) / len(values), reason.removesuffix(" The first: "), claims=scores[0].claims)
