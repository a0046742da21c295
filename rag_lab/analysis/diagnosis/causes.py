"""Why each bad case went wrong: the first stage that failed it, and the setting to try next."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rag_lab.analysis.diagnosis.case import CaseView, view_case
from rag_lab.analysis.html import render
from rag_lab.analysis.recommendation import recommend
from rag_lab.analysis.results import Results, Run, decision_scores, references_in
from rag_lab.errors import InputError, suggest
from rag_lab.text import normalize

TRY_NEXT = {
    "pipeline failed": "mend the error in the `failure` column",
    "answered although unanswerable": "a prompt_version that allows 'not found', or a min_score",
    "split across chunks": "a larger chunk_size, or some chunk_overlap",
    "ranked just below k": "a larger k, or a reranker",
    "evidence never retrieved": "a larger chunk_size, another retriever (hybrid, dense), or a rewriter",
    "refused despite the evidence": "a less strict prompt_version, or a stronger model",
    "refused an answerable question": "add evidence to the test set, to tell search from generation",
    "retrieved but unfaithful": "a stricter prompt_version, or a stronger model",
    "faithful but wrong": "fewer look-alike passages (a reranker, a smaller k), or a stronger model",
    "wrong answer": "a stronger model; the metric faithfulness would tell invention from misreading",
    "not scored": "run again: only the failed scores are asked for anew",
}
"""Every cause, in the order in which they are tested."""

# The first of these that was measured says whether an answer is right.
_PASS_MARKS = {"answer_correctness": 0.5, "judge_score": 0.75, "judge_passed": 0.5, "answer_f1": 0.5, "exact_match": 1}
_RUNS_SHOWN = 40
_JOINED = re.compile(r"(?<=[a-z0-9])(?=[a-z0-9])|(?<=\d[.,])(?=\d)|(?<=\d)(?=[.,]\d)")
"""A position inside a word or a number."""


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    results: Results
    counts: pd.DataFrame
    """A row per run and cause, commonest first: run_id, run, cause, count, share (of its questions), try_next."""
    _causes: pd.Series
    """The cause of each bad case, indexed by its position in `results.cases`."""

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The rows of the bad cases, each with its `run` and `cause`."""
        bad = self.results.cases.iloc[self._causes.index]
        bad = bad.assign(run=bad["run_id"].map({run.run_id: run.name for run in self.results.runs}))
        first = ["run", "case_id", "cause", "question", "answer", "reference"]
        return bad.assign(cause=self._causes.array)[list(dict.fromkeys([*first, *bad.columns]))]

    @property
    def rules(self) -> str:
        """What counted as bad, given the metrics that were measured."""
        rules = ["some of its evidence is not among the passages given"]
        if "abstained" in self.results.metrics:
            rules.append("it is refused or answered when it should not be")
        if "faithfulness" in self.results.metrics:
            rules.append("a claim is unsupported")
        if marker := _marker(self.results.cases):
            unless = " and the answer holds no reference" if marker in {"answer_f1", "exact_match"} else ""
            rules.append(f"{marker} is under {_PASS_MARKS[marker]}{unless}")
        return f"A question counts as bad when {'; or '.join(rules)}."

    def show(self, case_id: str | None = None, run: str | None = None) -> CaseView:
        """One question in full. By default, the recommended run's worst case of its commonest cause."""
        results = self.results
        found = (recommend(results).best or results.runs[0]) if run is None else results.run(run)
        rows = worst_rows(results, found.run_id, len(results.cases))
        if case_id is not None:
            known, rows = rows["case_id"], rows[rows["case_id"] == str(case_id)]
            if rows.empty:
                raise InputError(f"The run '{found.name}' has no question {case_id!r}. {suggest(str(case_id), known)}")
        elif rows["cause"].notna().any():
            rows = rows[rows["cause"] == rows["cause"].value_counts().index[0]]
        row = rows.iloc[0]
        return view_case(results, found, row, TRY_NEXT.get(row["cause"]))

    def table(self) -> pd.DataFrame:
        """The counts side by side: a row per run_id, a column per cause that occurs."""
        wide = self.counts.pivot_table(index="run_id", columns="cause", values="count", aggfunc="sum", fill_value=0)
        causes = [cause for cause in TRY_NEXT if cause in wide]
        return wide.reindex(index=[run.run_id for run in self.results.runs], columns=causes, fill_value=0)

    def html(self, chosen: Run | None = None, limit: int = _RUNS_SHOWN) -> str:
        table, runs = self.table(), list(self.results.runs[:limit])
        if chosen and chosen not in runs:
            runs[-1] = chosen
        counts = table.to_dict("index")
        lines = [(run, len(self.results.rows(run.run_id)), counts.get(run.run_id, {})) for run in runs]
        advice = {cause: TRY_NEXT[cause] for cause in table.columns}
        return render("diagnosis.html", fragment=True, diagnosis=self, lines=lines, advice=advice, chosen=chosen)

    def _repr_html_(self) -> str:
        return self.html()

    def __repr__(self) -> str:
        if self.counts.empty:
            return f"No bad cases. {self.rules}"
        return self.counts[["run", "cause", "count", "try_next"]].to_string(index=False, max_rows=60)


def diagnose(results: Results) -> Diagnosis:
    cases, runs = results.cases, results.runs
    codes, ids = pd.factorize(cases["run_id"])
    run_at = pd.Index([run.run_id for run in runs]).get_indexer(ids)[codes]
    asked = ~cases["held_back"].to_numpy(bool)
    causes = _cause_codes(cases, np.array([_depth(run) for run in runs])[run_at])
    bad = np.flatnonzero(asked & (causes >= 0))

    tally = np.bincount(run_at[bad] * len(TRY_NEXT) + causes[bad], minlength=len(runs) * len(TRY_NEXT))
    sizes, names = np.bincount(run_at[asked], minlength=len(runs)), list(TRY_NEXT)
    lines = [
        (run.run_id, run.name, names[at], counts[at], counts[at] / size, TRY_NEXT[names[at]])
        for run, size, counts in zip(runs, sizes, tally.reshape(len(runs), -1), strict=True)
        for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    ]
    table = pd.DataFrame(lines, columns=["run_id", "run", "cause", "count", "share", "try_next"])
    return Diagnosis(results, table, pd.Series(_named(causes[bad]), index=bad))


def worst_rows(results: Results, run_id: str, count: int) -> pd.DataFrame:
    """A run's `count` worst questions: bad cases first, then by mean score. `cause` is null where all is well."""
    rows = results.rows(run_id)
    codes = _cause_codes(rows, _depth(results.run(run_id)))
    total, scored = np.zeros(len(rows)), np.zeros(len(rows))
    for metric in results.metrics.values():
        if metric.higher_is_better is None or metric.name not in rows:
            continue
        scores = decision_scores(rows, metric)
        low, high = metric.bounds or (scores.min(), scores.max())
        scaled = (scores.to_numpy(float) - low) / (high - low or 1)
        total += np.nan_to_num(scaled if metric.higher_is_better else 1 - scaled)
        scored += ~np.isnan(scaled)
    order = np.lexsort((total / np.maximum(scored, 1), (codes < 0) & (scored == 0), codes < 0))[:count]
    return rows.iloc[order].assign(cause=_named(codes[order]).astype("str"))


def _depth(run: Run) -> float:
    """Without a stated k, everything that a pipeline returned was given to its generator."""
    k = run.settings.get("k")
    return k if isinstance(k, int | float) else np.finfo(float).max


def _named(codes: NDArray[np.int_]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes, pd.Index(list(TRY_NEXT)))


def _marker(rows: pd.DataFrame) -> str | None:
    return next((name for name in _PASS_MARKS if name in rows), None)


def _column(rows: pd.DataFrame, name: str | None) -> NDArray[np.float64]:
    return rows[name].to_numpy(float, na_value=np.nan) if name in rows else np.full(len(rows), np.nan)


def _wrong(rows: pd.DataFrame, candidates: NDArray[np.bool_]) -> NDArray[np.bool_]:
    marker = _marker(rows)
    wrong = candidates & (_column(rows, marker) < _PASS_MARKS.get(marker or "", 0))
    if marker in {"answer_f1", "exact_match"}:  # word overlap marks down a right answer for being a whole sentence
        marked = rows.filter(["answer", "reference", "other_references"])[wrong]
        pairs = zip(marked["answer"].astype("str").fillna("").tolist(), references_in(marked), strict=True)
        wrong[wrong] = [not any(_holds(answer, each) for each in references) for answer, references in pairs]
    return wrong


def _holds(answer: str, reference: str) -> bool:
    """Whether the reference stands in the answer, and not as part of another word or number ("3" in "13" or "2.3")."""
    answer, reference = normalize(answer), normalize(reference)
    at = answer.find(reference) if reference else -1
    while at >= 0 and (_JOINED.match(answer, at) or _JOINED.match(answer, at + len(reference))):
        at = answer.find(reference, at + 1)
    return at >= 0


def _all_claims_supported(rows: pd.DataFrame) -> NDArray[np.bool_]:
    """The local judge gives part marks, so a faithful paraphrase scores under 1."""
    if "faithfulness_claims" not in rows:
        return np.zeros(len(rows), bool)
    claims = rows["faithfulness_claims"].astype("str").str
    return (claims.contains('"supported": true') & ~claims.contains('"supported": false')).to_numpy(bool)


def _cause_codes(rows: pd.DataFrame, k: float | NDArray[np.float64]) -> NDArray[np.int_]:
    """Each row's position in TRY_NEXT, or -1 where all is well."""
    rank, faithfulness = _column(rows, "evidence_rank"), _column(rows, "faithfulness")
    answerable, abstained = rows["answerable"].to_numpy(bool), _column(rows, "abstained")
    recalled = _column(rows, "context_recall")  # the judge's word stands in where a question names no evidence
    missed = answerable & np.where(np.isnan(rank), recalled < 0.5, rank > k)
    refused = answerable & (abstained > 0.5)
    wrong = _wrong(rows, answerable & ~missed & ~refused)
    failed = rows[[name for name in rows.columns if name.endswith("_failed") and name[:-7] in rows]].to_numpy(bool)
    tests = {
        "pipeline failed": rows["failure"].notna().to_numpy(),
        "answered although unanswerable": ~answerable & (abstained <= 0.5),
        "split across chunks": missed & (_column(rows, "evidence_split") > 0),
        "ranked just below k": missed & np.isfinite(rank),
        "evidence never retrieved": missed,
        "refused despite the evidence": refused & ~(np.isnan(rank) & np.isnan(recalled)),
        "refused an answerable question": refused,
        "retrieved but unfaithful": (faithfulness < 1) & ~_all_claims_supported(rows),
        "faithful but wrong": wrong & ~np.isnan(faithfulness),
        "wrong answer": wrong,
        "not scored": np.any(failed, axis=1),
    }
    return np.select([tests[cause] for cause in TRY_NEXT], range(len(TRY_NEXT)), -1)
