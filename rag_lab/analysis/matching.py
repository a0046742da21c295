"""What may be compared with what: runs by their settings, questions by their text, scores by their judge."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from rag_lab.analysis.results import MetricInfo, Results, Run
from rag_lab.analysis.scores import Scores
from rag_lab.errors import InputError


@dataclass(frozen=True, eq=False)
class Side:
    results: Results
    run: Run

    @property
    def rows(self) -> pd.DataFrame:
        return self.results.rows(self.run.run_id)

    def scores(self, name: str, *, deciding: bool = False, beside: Iterable[float] = ()) -> Scores:
        """`beside` holds what they are weighed against, which a refusal must not beat either."""
        metrics = self.results.metrics
        return Scores.of(self.rows, name, metrics | {name: metrics[name].having_seen(*beside)}, deciding=deciding)


@dataclass(frozen=True, eq=False)
class Match:
    """Two runs, on the questions that are identical in both."""

    before: Side
    after: Side
    name: str = ""
    """What sets it apart from the other matches of two sweeps."""

    @cached_property
    def _positions(self) -> pd.DataFrame:
        before, after = _identities(self.before.rows), _identities(self.after.rows)
        on = [column for column in before if column != "at"]
        return before.merge(after, on=on, suffixes=("_before", "_after"))[["at_before", "at_after"]]

    @property
    def n(self) -> int:
        return len(self._positions)

    @property
    def left_out(self) -> tuple[int, int]:
        """How many questions of each run have no twin in the other."""
        return len(self.before.rows) - self.n, len(self.after.rows) - self.n

    def rows(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Both runs' rows, in the same order of questions."""
        at = self._positions
        before, after = self.before.rows.iloc[at["at_before"]], self.after.rows.iloc[at["at_after"]]
        return before.reset_index(drop=True), after.reset_index(drop=True)

    def scores(self, name: str, *, deciding: bool = False) -> tuple[Scores, Scores]:
        seen = [end for side in (self.before, self.after) for end in side.results.metrics[name].seen]
        before, after = (
            side.scores(name, deciding=deciding, beside=seen).take(self._positions[at].to_numpy())
            for side, at in ((self.before, "at_before"), (self.after, "at_after"))
        )
        if before.bounds != after.bounds:  # a user's metric that only one run kept from 0 to 1
            return replace(before, bounds=None), replace(after, bounds=None)
        return before, after

    def judges_differ(self, name: str) -> str | None:
        return judges_differ(self.before.results.metrics, self.after.results.metrics, name)

    @property
    def differences(self) -> dict[str, tuple[object, object]]:
        """The settings and provenance that differ, as (before, after)."""
        before, after = (
            side.run.settings | {key: value for key, value in side.run.tags.items() if key != "timing_date"}
            for side in (self.before, self.after)
        )
        return {key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)}


def judges_differ(before: Mapping[str, MetricInfo], after: Mapping[str, MetricInfo], name: str) -> str | None:
    """Why two runs' scores of this metric are not one measure, if they are not."""
    for part in (name, *after[name].parts):
        if part in before and before[part].judge != after[part].judge:
            return f"{part} was judged by '{before[part].judge}' before and by '{after[part].judge}' after"
    return None


def _identities(rows: pd.DataFrame) -> pd.DataFrame:
    """A question is its text and its labels. Ids shift when a file is edited, and offsets when a document is."""
    labels = rows[["case_id", "question", "reference", "answerable", "evidence"]].astype(str).fillna("")
    labels["evidence"] = labels["evidence"].str.replace(r'"places": ?\[(\[.*?\d\],? ?)*\]', "", regex=True)
    labels["at"] = range(len(labels))
    labels = labels.sort_values("case_id").drop(columns="case_id")
    labels["repeat"] = labels.groupby(["question", "reference", "answerable", "evidence"], sort=False).cumcount()
    return labels


def match_runs(before: Results, after: Results) -> list[Match]:
    """Two single runs match. Sweeps match where they agree on every setting that either of them varies."""
    if len(before.runs) == len(after.runs) == 1:
        return [Match(Side(before, before.runs[0]), Side(after, after.runs[0]))]
    by_name = before.study.variants and after.study.variants
    axes = list(dict.fromkeys(axis for results in (before, after) if results.runs[1:] for axis in results.study.axes))

    def key(run: Run) -> str:
        return run.name if by_name else json.dumps([run.settings.get(axis) for axis in axes], sort_keys=True)

    earlier = {key(run): run for run in before.runs}
    matches = [
        Match(Side(before, twin), Side(after, run), run.name if after.runs[1:] else twin.name)
        for run in after.runs
        if (twin := earlier.get(key(run)))
    ]
    if not matches:
        raise InputError(
            f"No run of '{before.study.name}' has the same {'name' if by_name else ', '.join(axes)} as a run of "
            f"'{after.study.name}'. Name two single runs instead, such as '{before.runs[0].name}'."
        )
    return matches


def match_variants(results: Results) -> list[Match]:
    """Each run against the first."""
    baseline, *others = results.runs
    if not others:
        raise InputError(f"'{results.study.name}' has one run. Name another to compare it with.")
    return [Match(Side(results, baseline), Side(results, run), run.name) for run in others]
