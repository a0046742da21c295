"""Before and after: the verdicts, where they come from, and how they are shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from rag_lab.analysis.comparison.changes import COSTS, Change, find_changes, paired_means
from rag_lab.analysis.html import render, roughly, show
from rag_lab.analysis.matching import Match, match_runs, match_variants
from rag_lab.analysis.paired import paired
from rag_lab.analysis.results import MetricInfo, Results
from rag_lab.errors import InputError, suggest

if TYPE_CHECKING:
    from rag_lab.analysis.style import Chart

MOST_GROUPS = 20
MOST_DETAILED = 8
"""A report breaks down this many matches of two sweeps: those with the strongest evidence of a change."""
_WORDS = {"cost_per_answer_usd": "cost", "context_chars": "context size"}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    matches: tuple[Match, ...]
    metrics: dict[str, MetricInfo]
    changes: tuple[Change, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, before: Results, after: Results | None = None, metrics: Sequence[str] | None = None) -> Self:
        """Two runs or two sweeps. Given one study, each of its runs against the first."""
        matches = match_variants(before) if after is None else match_runs(before, after)
        after = after or before
        names = _choose_metrics(matches[0], metrics)
        if not (paired_up := [match for match in matches if match.n]):
            raise InputError(
                "The runs share no question. A question pairs only where its text, reference and evidence are "
                "identical: evaluate both on the same test set."
            )
        changes = find_changes(paired_up, names)
        notes = _notes(paired_up, changes, names, chosen=bool(metrics))
        return cls(tuple(paired_up), {name: after.metrics[name] for name in names}, tuple(changes), tuple(notes))

    @cached_property
    def table(self) -> pd.DataFrame:
        """comparison.csv: a row per metric, and for sweeps per match, which `runs` names."""
        columns = list(Change.__dataclass_fields__)
        return pd.DataFrame(map(asdict, self.changes), columns=columns).astype({"questions_needed": "Int64"})

    @property
    def sentence(self) -> str:
        """Such as "recall@5 is better; faithfulness and latency are worse." """
        clauses = []
        for verdict in ("better", "worse"):
            counts = Counter(_WORDS.get(c.metric, c.metric) for c in self.changes if c.verdict == verdict)
            if len(self.matches) > 1:
                clauses += [f"{name} is {verdict} in {n} of {len(self.matches)} pairs" for name, n in counts.items()]
            elif counts:
                *others, last = counts
                clauses.append(f"{', '.join(others)} and {last} are {verdict}" if others else f"{last} is {verdict}")
        if all(change.verdict == "unclear" for change in self.changes if change.metric in self.metrics):
            clauses.insert(0, f"No score is clearly different on {self.questions:,} paired questions")
        return "; ".join(clauses) + "."

    @property
    def questions(self) -> int:
        return max(match.n for match in self.matches)

    @property
    def names(self) -> tuple[str, str]:
        """What to call before and after."""
        first, second = (
            sides[0].run.name if len({side.run.run_id for side in sides}) == 1 else sides[0].results.study.name
            for sides in ([match.before for match in self.matches], [match.after for match in self.matches])
        )
        return (first, second) if first != second else (f"{first} (before)", f"{second} (after)")

    def breakdown(self, by: str, match: Match | None = None) -> pd.DataFrame:
        """The differences within each of the largest groups of "category" or "difficulty". They are not corrected."""
        match = match or self.matches[0]
        labels = match.rows()[1][by]
        scores = {name: match.scores(name) for name in self.metrics}
        lines = []
        for group in sorted(labels.value_counts().loc[lambda counts: counts > 0].index[:MOST_GROUPS]):
            inside = (labels == group).to_numpy(bool, na_value=False)
            for name, (before, after) in scores.items():
                first, second = before.values[inside], after.values[inside]
                test = paired(first, second, after.bounds)
                means = paired_means(first, second)
                lines.append((group, int(inside.sum()), name, test.n, *means, *test.estimate))
        columns = [by, "questions", "metric", "n", "before", "after", "difference", "low", "high"]
        return pd.DataFrame(lines, columns=columns)

    def moved(self, count: int = 5, match: Match | None = None) -> pd.DataFrame:
        """The `count` questions that fell most, then those that rose most, with both answers and the scores."""
        match = match or self.matches[0]
        before, after = match.rows()
        names = [name for name, m in self.metrics.items() if m.higher_is_better is not None and not m.parts]
        move = np.zeros(match.n)
        for name in names:
            first, second = match.scores(name, deciding=True)
            step = np.nan_to_num(second.values - first.values)[:, 0]
            span = second.bounds[1] - second.bounds[0] if second.bounds else np.abs(step).max() or 1
            move += step / span / len(names) * (1 if self.metrics[name].higher_is_better else -1)
        table = after[["case_id", "question", "reference"]].assign(move=move)
        for column in ("answer", "passage_ids", *names):
            table[f"{column}_before"], table[f"{column}_after"] = before[column], after[column]
        fell, rose = table[move < -1e-9].nsmallest(count, "move"), table[move > 1e-9].nlargest(count, "move")
        return pd.concat([fell, rose], ignore_index=True)

    def plot(self) -> "Chart":
        """The forest plot."""
        return self._forest

    @cached_property
    def _forest(self) -> "Chart":
        from rag_lab.analysis.comparison.forest import forest

        return forest(self.changes, self.metrics)

    def html(self, *, fragment: bool = False) -> str:
        by_name = {match.name: match for match in self.matches}
        strongest = dict.fromkeys(change.runs for change in sorted(self.changes, key=lambda c: c.p_uncorrected))
        detailed = [by_name[name] for name in list(strongest)[:MOST_DETAILED]]
        context = {"comparison": self, "detailed": detailed, "show": show, "top": _telling_passage}
        return render("comparison.html", fragment=fragment, **context)

    def _repr_html_(self) -> str:
        return self.html(fragment=True)

    def __repr__(self) -> str:
        lines = [
            {
                **({"runs": change.runs} if len(self.matches) > 1 else {}),
                "metric": change.metric,
                "before": show(change.metric, change.before),
                "after": show(change.metric, change.after),
                "difference": show(change.metric, change.difference, sign=True),
                "95% interval": " to ".join(show(change.metric, end, sign=True) for end in (change.low, change.high)),
                "p": f"{change.p_value:.3f}".replace("0.000", "<0.001"),
                "verdict": change.verdict,
            }
            for change in self.changes
        ]
        parts = [" -> ".join(self.names)]
        if len(self.matches) == 1:
            parts[0] += "".join(f"\n  {key}: {a} -> {b}" for key, (a, b) in self.matches[0].differences.items())
        parts.append(pd.DataFrame(lines).to_string(index=False, max_rows=80))
        if len(self.matches) == 1:
            parts.append("\n".join(f"{c.metric}: {_explain(c)}" for c in self.changes if c.verdict == "unclear"))
        return "\n\n".join(filter(None, [*parts, "\n".join(self.notes), self.sentence]))


def _explain(change: Change) -> str:
    """What a reader needs beside `unclear`."""
    if change.note:
        return change.note
    text = f"{change.n:,} questions can show a difference of {show(change.metric, change.detectable)}"
    if change.is_negligible:
        text += "; the one seen is too small to matter or to measure"
    elif needed := change.questions_needed:
        text += f"; the one seen would need {roughly(needed)}" if needed > change.n else "; this one fell just short"
    return text + "."


def _telling_passage(results: Results, own: Sequence[str], others: Sequence[str]) -> str:
    """The first passage that the other run was not given, or else the first."""
    chosen = [*(name for name in own if name not in set(others)), *own][:1]
    return "".join(results.passages.loc[results.passages["passage_id"].isin(chosen), "text"][:1])


def _choose_metrics(match: Match, wanted: Sequence[str] | None) -> list[str]:
    shared = [name for name in match.after.results.metrics if name in match.before.results.metrics]
    if not shared:
        raise InputError("The runs share no metric. Evaluate both with the same `metrics`.")
    for name in wanted or ():
        if name not in shared:
            raise InputError(f"'{name}' is not a metric of both runs. {suggest(name, shared)}")
    # A score of answers never appears without the share of questions that were answered.
    if wanted and any(match.after.results.metrics[name].stage == "answer" for name in wanted):
        wanted = [*wanted, *(name for name in ["answered"] if name in shared and not match.judges_differ(name))]
    names = [name for name in dict.fromkeys(wanted or shared) if name not in COSTS]
    if reason := next(filter(None, map(match.judges_differ, names)), None):
        others = ",".join(name for name in shared if not match.judges_differ(name))
        raise InputError(
            f"Scores from different judges cannot be compared: {reason}. Evaluate both runs with one judge"
            + (f", or compare only the rest with --metrics {others}" if others else ".")
        )
    return names


def _notes(matches: list[Match], changes: list[Change], names: list[str], *, chosen: bool) -> list[str]:
    before, after = matches[0].before.results, matches[0].after.results
    shared = set(before.study.notes) & set(after.study.notes)
    sides = (("Before", before), ("After", after))
    notes = [note if note in shared else f"{when}: {note}" for when, side in sides for note in side.study.notes]
    if before is not after and (spare := len(before.runs) + len(after.runs) - 2 * len(matches)):
        notes.append(f"Runs left out for having no match in the other sweep: {spare}.")
    for match in matches:
        if any(match.left_out):
            notes.append(
                f"Paired {match.n:,} identical questions. Left out {match.left_out[0]:,} of before and "
                f"{match.left_out[1]:,} of after, which the other run lacks or labels differently."
            )
        if "judge_version" in match.differences:
            notes.append("The judge's version changed between the runs, which may move its scores by itself.")
    if not chosen and (lone := sorted(before.metrics.keys() ^ after.metrics.keys())):
        notes.append(f"Measured in only one of the runs, so not compared: {', '.join(lone)}.")
    compared = {change.metric for change in changes}
    if empty := [_WORDS.get(name, name) for name in (*names, *COSTS) if name not in compared]:
        notes.append(f"No question has a value in both runs for: {', '.join(empty)}.")
    if failing := dict.fromkeys(change.metric for change in changes if change.failed):
        notes.append(f"Some scores failed, and their questions are left out of: {', '.join(failing)}.")
    return list(dict.fromkeys(notes))
