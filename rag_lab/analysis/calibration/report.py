"""A calibration: what was found, and how it is shown."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from rag_lab.analysis import html
from rag_lab.analysis.calibration.agreement import FEWEST, Agreement, Verdict
from rag_lab.analysis.calibration.corrected import Corrected
from rag_lab.analysis.intervals import Interval
from rag_lab.analysis.results import MetricInfo

if TYPE_CHECKING:
    from rag_lab.analysis.style import Chart

VERDICTS: dict[Verdict, str] = {
    "trusted": "can be trusted on answers like these",
    "rough": "is a rough guide: use it for means over many answers, and not to pass or fail one",
    "untrusted": "cannot be trusted on answers like these",
    "unclear": "cannot be called good or bad yet",
}
_STATISTICS = {
    "auroc": ("AUROC", "The chance that a good answer outscores a bad one. Guessing gives 0.5."),
    "balanced_accuracy": ("Balanced accuracy", "The mean of the shares of good and of bad answers called rightly."),
    "kappa": ("Kappa", "Agreement beyond chance, which gives 0."),
    "spearman": ("Rank correlation", "Spearman's, between labels and scores."),
}


class Check(NamedTuple):
    """One check for bias. A fair judge has an effect of 0."""

    name: str
    finding: str
    effect: Interval = Interval()
    n: int = 0
    failed: int = 0

    @property
    def biased(self) -> bool:
        return self.effect.low > 0 or self.effect.high < 0


@dataclass(frozen=True, repr=False, eq=False)
class Calibration:
    metric: MetricInfo
    labelled_by: str
    """"people", or what stood in for them."""
    rows: pd.DataFrame
    """A row per labelled answer: case_id, question, answer, contexts, label (0 to 1), good, score, failed, reason."""
    agreement: Agreement
    verdict: Verdict
    between_people: tuple[int, Interval]
    corrected: Corrected | None
    checks: tuple[Check, ...]
    notes: tuple[str, ...]
    folder: Path
    run_id: str | None = None

    @property
    def sign(self) -> int:
        return -1 if self.metric.higher_is_better is False else 1

    @property
    def threshold(self) -> float:
        """In the metric's own units."""
        return self.sign * self.agreement.threshold

    @property
    def sentence(self) -> str:
        found, judge = self.agreement, f" ({self.metric.judge})" if self.metric.judge else ""
        text = f"Against labels from {self.labelled_by}, {self.metric.name}{judge} {VERDICTS[self.verdict]}."
        if flawed := [check.name.replace("_", " ") for check in self.checks if check.biased]:
            text += f" It fails these checks for bias: {', '.join(flawed)}."
        if found.rarer < FEWEST:
            return (
                f"{text} {found.good.sum():,} of the {found.n:,} answers are labelled good; "
                f"a verdict needs {FEWEST} good and {FEWEST} bad. Label more."
            )
        if self.verdict != found.verdict:
            return f"{text} The scores that failed could overturn any stronger verdict."
        return f"{text} Label more answers to narrow the intervals." if self.verdict == "unclear" else text

    @property
    def statistics(self) -> list[tuple[str, Interval, str]]:
        lines = [(title, getattr(self.agreement, name), meaning) for name, (title, meaning) in _STATISTICS.items()]
        if (shared := self.between_people[0]) > 0:
            meaning = f"Fleiss's, on {shared:,} answers with several labels. A judge can hardly do better."
            lines.append(("Kappa between labellers", self.between_people[1], meaning))
        return lines

    @property
    def means(self) -> list[tuple[str, Interval, int]]:
        if not (found := self.corrected):
            return []
        total = found.labelled + found.unlabelled
        return [
            ("Judge's mean", found.judge_alone, total),
            ("Labels' mean", found.labels_alone, found.labelled),
            ("Corrected mean", found.mean, total),
        ]

    @property
    def numbers(self) -> dict[str, float]:
        """What MLflow and agreement.json hold."""
        intervals = {name: getattr(self.agreement, name) for name in _STATISTICS}
        intervals |= {"kappa_between_people": self.between_people[1]}
        intervals |= {f"bias_{check.name}": check.effect for check in self.checks}
        if found := self.corrected:
            intervals |= {"corrected_mean": found.mean, "raw_mean": found.judge_alone, "label_mean": found.labels_alone}
        failed = int(self.rows["failed"].sum())
        counts = {"n": self.agreement.n, "failed": failed, "not_applicable": len(self.rows) - self.agreement.n - failed}
        ends = {key: value for name, each in intervals.items() for key, value in each.named(name).items()}
        confusion = self.agreement.confusion if self.agreement.rarer else {}
        return counts | ends | {"threshold": self.threshold} | confusion

    @property
    def about(self) -> dict[str, str | None]:
        return {"metric": self.metric.name, "judge": self.metric.judge, "labelled_by": self.labelled_by}

    def json(self) -> str:
        numbers = {name: None if math.isnan(value) else value for name, value in self.numbers.items()}
        found = {**self.about, "verdict": self.verdict, **numbers, "notes": self.notes, "run_id": self.run_id}
        return json.dumps(found, indent=1, ensure_ascii=False)

    def disagreements(self, count: int = 10) -> pd.DataFrame:
        """The answers that the judge called wrongly, farthest from the threshold first."""
        scored = self.rows.dropna(subset="score")
        if not self.agreement.rarer:  # without a threshold, those scored least as the labels would have it
            return scored.sort_values("score", ascending=scored["good"].all() == (self.sign > 0)).head(count)
        wrong: pd.DataFrame = scored[self.agreement.good != self.agreement.accepted]
        return wrong.sort_values("score", key=lambda score: -(score - self.threshold).abs(), kind="stable").head(count)

    def plot(self) -> "Chart":
        return self._chart

    @cached_property
    def _chart(self) -> "Chart":
        from rag_lab.analysis.style import BLUE, GREY, INK, RED, Chart

        chart = Chart("agreement", (10, 3.4))
        chart.headline(f"{self.metric.name} against labels from {self.labelled_by}")
        left, right = chart.panels(2, width_ratios=(3, 2))
        scored, rng = self.rows.dropna(subset="score"), np.random.default_rng(0)
        ticks = []
        for level, (word, color, marker) in enumerate((("bad", RED, "X"), ("good", BLUE, "o"))):
            scores = scored.loc[scored["good"] == bool(level), "score"]
            heights = level + rng.uniform(-0.28, 0.28, len(scores))
            left.scatter(scores, heights, 28, color, marker=marker, alpha=0.65, linewidths=0)
            ticks.append(f"Labelled {word}\n({len(scores):,})")
        left.axvline(self.threshold, color=GREY, linestyle="--")
        left.set_yticks([0, 1], ticks)
        left.set(ylim=(-0.5, 1.5), xlabel=f"{self.metric.name} of each answer (dashed: the threshold)")
        lines = [line[:2] for line in (*self.statistics, *self.means)]
        for place, (_, (value, low, high)) in enumerate(lines):
            color = INK if place < len(self.statistics) else BLUE
            right.plot([low, high], [place, place], [value], [place], "o", color=color)
        right.set_yticks(range(len(lines)), [title for title, _ in lines])
        right.set(ylim=(len(lines) - 0.5, -0.5), xlabel="Estimate and 95% interval")
        right.set_xlim(min(0, right.get_xlim()[0]), 1.02)
        return chart

    def html(self, *, fragment: bool = False) -> str:
        return html.render("agreement.html", fragment=fragment, found=self)

    def _repr_html_(self) -> str:
        return self.html(fragment=True)

    def __repr__(self) -> str:
        lines = [f"{title:<25}{value}" for title, value, _ in (*self.statistics, *self.means)]
        lines.insert(len(self.statistics), f"{'Threshold':<25}{html.number(self.threshold)}")
        checks = "\n".join(f"{check.name}: {check.finding}" for check in self.checks)
        parts = [f"{self.agreement.n:,} answers; 95% intervals", "\n".join(lines), checks, "\n".join(self.notes)]
        return "\n\n".join(filter(None, [*parts, self.sentence]))
