"""How often a judge prefers one run's answers to another's."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rag_lab import background
from rag_lab.analysis.intervals import Interval
from rag_lab.analysis.matching import Match
from rag_lab.errors import InputError, MeasurementError
from rag_lab.metrics.pairwise import Preference, prefer
from rag_lab.models.session import Models
from rag_lab.workflows.calibration.bias import position
from rag_lab.workflows.calibration.labelling import answers_in


@dataclass(frozen=True)
class WinRate:
    """The share of verdicts that go to `after`, a tie counting half."""

    match: Match
    judge: str
    choices: list[Preference]

    @classmethod
    def judged(cls, match: Match, judge: str, models: Models) -> Self:
        match.before.results.require_passages()
        match.after.results.require_passages()
        before, after = (
            answers_in(rows, side.results.passages)
            for rows, side in zip(match.rows(), (match.before, match.after), strict=True)
        )
        if not all(any(output.answer is not None for _, output in side) for side in (before, after)):
            raise InputError("A win rate needs answers, and a run has none. Leave out --judge-model.")
        declined = np.column_stack([rows.reindex(columns=["abstained"]) == 1 for rows in match.rows()]).tolist()
        chat = models.chat(judge)
        pairs = [
            (case, old, new, chat, each) for (case, old), (_, new), each in zip(before, after, declined, strict=True)
        ]
        choices = background.run(background.each(lambda pair: prefer(*pair), pairs, "Pairing"))
        if all(each.score.value is None for each in choices):
            raise MeasurementError(f"The win rate could not be measured: {choices[0].score.reason}.")
        return cls(match, judge, choices)

    @property
    def rate(self) -> Interval:
        return Interval.of_mean(self._values(), (0, 1))

    @property
    def numbers(self) -> dict[str, float]:
        return self.rate.named("win_rate")

    @property
    def sentence(self) -> str:
        values, failed = self._values(), sum(each.score.failed for each in self.choices)
        worst, best = (Interval.of_mean(np.append(values, [fill] * failed), (0, 1)) for fill in (0, 1))
        verdict = "after is preferred" if worst.low > 0.5 else "before is preferred" if best.high < 0.5 else "unclear"
        counts = f"{(values > 0.5).sum():,} won, {(values == 0.5).sum():,} tied, {(values < 0.5).sum():,} lost"
        if failed:
            counts += f"; {failed:,} failed, which could put it anywhere from {worst.value:.2f} to {best.value:.2f}"
        runs = f" for {self.match.name}" if self.match.name else ""
        text = f"Win rate of after{runs}, by {self.judge}: {self.rate}, {verdict} ({counts})."
        order = position(self.choices)
        models = {side.run.settings.get("model") for side in (self.match.before, self.match.after)}
        if len(models) > 1 and models & {self.judge, self.judge.partition(":")[2]}:
            text += " The judge wrote one side's answers, and may favour them."
        return f"{text} {order.finding}" if order.n else text

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [
            {"runs": self.match.name, "case_id": name, "after_wins": score.value, "lean": lean, "reason": score.reason}
            for name, (score, lean) in zip(self.match.rows()[1]["case_id"], self.choices, strict=True)
        ]

    def _values(self) -> np.ndarray:
        return np.array([each.score.value for each in self.choices if each.score.value is not None])
