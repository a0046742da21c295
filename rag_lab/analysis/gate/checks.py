"""The gate's checks. A check that failed scores could overturn is open: it neither passes nor fails."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rag_lab.analysis.goals import GateRules
from rag_lab.analysis.html import counted, show
from rag_lab.analysis.matching import Match, Side, match_runs
from rag_lab.analysis.paired import ALPHA, Paired, holm, paired
from rag_lab.analysis.results import Results
from rag_lab.analysis.scores import Scores, paired_at_extreme
from rag_lab.analysis.summary import measure
from rag_lab.errors import InputError

TOLERANCE = 1e-9
"""A mean that equals its limit meets it, whatever floating point makes of the sum."""

_FEW = 4
"""A metric such as numeric_accuracy may stop applying to so many questions by chance."""

Status = Literal["passed", "failed", "open"]
Kind = Literal["at_least", "at_most", "baseline"]


@dataclass(frozen=True)
class Check:
    metric: str
    kind: Kind
    status: Status
    reason: str
    value: float = math.nan
    """The mean that was judged or, against the baseline, its change."""
    limit: float | None = None
    run: str = ""


def run_checks(results: Results, rules: GateRules, baseline: Results | None = None) -> list[Check]:
    """Every run must meet every rule."""
    limits: dict[Kind, dict[str, float]] = {"at_least": rules.at_least, "at_most": rules.at_most}
    checks = [
        _check_limit(Side(results, run), name, kind, limit)
        for run in results.runs
        for kind, named in limits.items()
        for name, limit in named.items()
    ]
    return checks + (list(_check_baseline(results, baseline, rules)) if baseline else [])


def _check_limit(side: Side, name: str, kind: Kind, limit: float) -> Check:
    is_metric = name in side.results.metrics
    value, (least, most), remark = _read_metric(side, name, limit) if is_metric else _read_measure(side, name)
    if math.isnan(value):
        return Check(name, kind, "open", f"{name} has no value: {remark}", value, limit, side.run.name)

    def meets(mean: float) -> bool:
        return mean >= limit - TOLERANCE if kind == "at_least" else mean <= limit + TOLERANCE

    status: Status = "open" if meets(least) != meets(most) else "passed" if meets(value) else "failed"
    seen, asked = show(name, value), show(name, limit)
    if seen == asked and not meets(value):  # never "0.720, under the floor of 0.720"
        seen, asked = f"{value:.9g}", f"{limit:.9g}"
    bound, breach = ("floor", "under") if kind == "at_least" else ("ceiling", "over")
    relation = {"passed": "which meets", "failed": breach, "open": "but could lie on either side of"}[status]
    extent = f" on {counted(side.scores(name, deciding=True).n, 'question')}" if is_metric else ""
    reason = f"{name} is {seen}{extent}, {relation} the {bound} of {asked}. {remark}"
    return Check(name, kind, status, reason.strip(), value, limit, side.run.name)


def _read_metric(side: Side, name: str, limit: float) -> tuple[float, tuple[float, float], str]:
    """The mean, the range that it could lie in, and what to say about them."""
    rows, metrics = side.rows, side.results.metrics
    plain, scores = side.scores(name), side.scores(name, deciding=True, beside=[limit])
    if math.isnan(plain.mean):
        empty = next(part for part in metrics[name].parts or (name,) if rows[part].isna().all())
        return math.nan, (math.nan, math.nan), f"no question was scored{_commonest(side, empty, failed=False)}."
    least, most = scores.mean_range()
    remarks = []
    if abs(plain.mean - scores.mean) > TOLERANCE:
        remarks.append(f"Refusing an answerable question counts as the worst score; else it is {plain.mean:.3f}.")
    if scores.failures:
        failing = (metrics[name].parts or (name,))[int(scores.failed.sum(axis=0).argmax())]
        remarks.append(
            f"Scores failed on {scores.failures} of {len(rows)} questions{_commonest(side, failing, failed=True)}, "
            f"so the mean lies between {least:.3f} and {most:.3f}."
        )
    return scores.mean, (least, most), " ".join(remarks)


def _commonest(side: Side, name: str, *, failed: bool) -> str:
    rows = side.rows[side.rows[f"{name}_failed"]] if failed else side.rows
    reasons = rows[f"{name}_reason"].dropna().astype(str).mode()
    return f" ({reasons[0][:200]})" if len(reasons) and reasons[0] else ""


def _read_measure(side: Side, name: str) -> tuple[float, tuple[float, float], str]:
    rows = side.rows
    value, lost = float(measure(side.run, rows)[name]), rows["failure"].notna()
    if math.isnan(value):
        return value, (value, value), "the price is unknown." if name.endswith("_usd") else "it was not recorded."
    if name == "cost_usd":
        return value, (value, value), "" if side.run.answering else "That is the judge's: the pipeline's is not seen."
    if not lost.any():
        return value, (value, value), ""
    # A question that got no answer might have taken any time, or any amount of text or money.
    columns = ("latency", "context_chars", "answer_cost_usd")
    least, most = (
        float(measure(side.run, rows.assign(**{c: rows[c].astype(float).mask(lost, end) for c in columns}))[name])
        for end in (0, 1e30)
    )
    return value, (least, most), f"{lost.sum()} of {len(rows)} questions got no answer."


def _check_baseline(results: Results, baseline: Results, rules: GateRules) -> Iterator[Check]:
    try:
        matches = {match.after.run.run_id: match for match in match_runs(baseline, results)}
    except InputError:
        matches = {}
    trials = []
    for run in results.runs:
        match = matches.get(run.run_id)
        names = _held_to_baseline(match, rules) if match else []
        if problem := _unusable(match, names):
            yield Check("baseline", "baseline", "open", f"{problem} Save a new baseline.", run=run.name)
        elif match:
            trials += [_Regression.of(match, name, rules) for name in names]
    moved = [bool(trial.failures or trial.cases[0].differences.any()) for trial in trials]
    corrected = [holm([trial.p_worse(case) for trial in trials], moved) for case in range(3)]
    for trial, *p_values in zip(trials, *corrected, strict=True):
        yield trial.check(p_values)


def _held_to_baseline(match: Match, rules: GateRules) -> list[str]:
    """The metrics named in max_drop, and every other one that has a better direction and scores in the baseline."""
    named = rules.max_drop if isinstance(rules.max_drop, dict) else {}
    return [
        name
        for name, metric in match.after.results.metrics.items()
        if metric.higher_is_better is not None
        and (name in named or (name in match.before.results.metrics and _has_scores(match.scores(name)[0])))
    ]


def _has_scores(scores: Scores) -> bool:
    return bool(scores.n or scores.failures)


def _unusable(match: Match | None, names: list[str]) -> str | None:
    if match is None:
        return "The baseline has no run with these settings."
    if 2 * match.n < (possible := min(len(match.before.rows), len(match.after.rows))) or not match.n:
        return f"Only {match.n} of {possible} questions are identical in the baseline."
    if missing := [name for name in names if name not in match.before.results.metrics]:
        return f"The baseline has no scores for {', '.join(missing)}."
    if reason := next(filter(None, map(match.judges_differ, names)), None):
        return f"Scores from different judges cannot be compared: {reason}."
    return None if names else "The baseline shares no metric with this run."


@dataclass(frozen=True)
class _Regression:
    metric: str
    run: str
    sign: int
    max_drop: float | None
    failures: int
    lapsed: int
    """Questions that the baseline scored, and to which the metric no longer applies."""
    cases: tuple[Paired, Paired | None, Paired | None]
    """The difference as seen, then with the failed scores at their worst and at their best (None if unbounded)."""

    @classmethod
    def of(cls, match: Match, name: str, rules: GateRules) -> "_Regression":
        before, after = match.scores(name, deciding=True)
        higher = bool(match.after.results.metrics[name].higher_is_better)
        seen = paired(before.values, after.values, after.bounds)
        worst, best = (paired_at_extreme(before, after, rise=rise) for rise in (not higher, higher))
        max_drop = rules.max_drop.get(name) if isinstance(rules.max_drop, dict) else rules.max_drop
        failures = int(np.count_nonzero((before.failed | after.failed).any(axis=1)))
        lapsed = np.count_nonzero((~np.isnan(before.values) & np.isnan(after.values) & ~after.failed).all(axis=1))
        return cls(
            name, match.after.run.name, 1 if higher else -1, max_drop, failures, int(lapsed), (seen, worst, best)
        )

    def p_worse(self, case: int) -> float:
        test = self.cases[case]
        return test.p_value if test and self.sign * test.difference < 0 else 1

    def check(self, p_values: list[float]) -> Check:
        seen, name = self.cases[0], self.metric
        allowed = math.inf if self.max_drop is None else self.max_drop + TOLERANCE
        too_far = [test is not None and -self.sign * test.difference > allowed for test in self.cases]
        regressed = {far or p_value < ALPHA for far, p_value in zip(too_far, p_values, strict=True)}
        low, high = seen.interval()
        change = f"{name} changed by {seen.difference:+.3f} ({low:+.3f} to {high:+.3f}) on {seen.n} paired questions"
        status: Status
        if not seen.n:
            status, reason = "open", f"{name} has no question with a score both here and in the baseline."
        elif len(regressed) > 1 or None in self.cases:
            status, reason = "open", f"{change}, but the scores that failed on {self.failures} could decide it."
        elif too_far[0]:
            status, reason = "failed", f"{change}: it worsened by more than max_drop, {self.max_drop:g}."
        elif True in regressed:
            status, reason = "failed", f"{change}: clearly worse than the baseline (p = {p_values[0]:.2g})."
        elif self.lapsed > max(seen.n, _FEW):
            status, reason = "open", f"{change}, but it no longer applies to {self.lapsed} that the baseline scored."
        else:
            status, reason = "passed", f"{change}: no clear drop."
            if self.max_drop is None and self.sign * seen.difference < 0:
                reason += f" They may miss a drop under {seen.detectable():.2f}; set max_drop to catch one."
        return Check(name, "baseline", status, reason, seen.difference, self.max_drop, self.run)
