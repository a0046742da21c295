"""What a reader of the means must also know: failures, truncation, mixed versions and cost."""

import math
from collections.abc import Iterator

import pandas as pd

from rag_lab.analysis.html import counted, dollars, number, percent
from rag_lab.analysis.results import Results
from rag_lab.analysis.standings import answer_metrics

_FAILURES_TOLD = 4
_CUT = {
    "chunks_truncated": "chunks were longer than the embedder's or reranker's window",
    "prompts_truncated": "prompts were cut to the generator's window",
}


def remarks(results: Results) -> list[str]:
    names = dict.fromkeys([*answer_metrics(results), *results.metrics])
    failing = [name for name in names if results.summary[f"{name}_failed"].any()]
    found = [*results.study.notes, *(_failure(results, name) for name in failing[:_FAILURES_TOLD])]
    if rest := failing[_FAILURES_TOLD:]:
        found.append(
            f"Scores also failed for {', '.join(rest)}: the summary has NAME_failed, NAME_worst and NAME_best."
        )
    return [*found, *_unscored(results), *_caveats(results)]


def _where(results: Results, amounts: pd.Series) -> str:
    """Names the run that is most affected."""
    if len(results.runs) == 1:
        return ""
    others = int((amounts > 0).sum()) - 1
    rest = f" (and some in {counted(others, 'other run')})" if others else ""
    return f" in {results.runs[int(amounts.argmax())].name}{rest}"


def _failure(results: Results, name: str) -> str:
    failures = results.summary[f"{name}_failed"]
    at = int(failures.argmax())
    line, rows = results.summary.iloc[at], results.rows(results.runs[at].run_id)
    parts = results.metrics[name].parts or (name,)
    reasons = pd.concat([rows[f"{part}_reason"][rows[f"{part}_failed"]] for part in parts]).astype("str")
    causes = reasons.str.removeprefix("failed: ").str.slice(0, 200).value_counts().index
    cause = ("mostly: " if len(causes) > 1 else "") + (causes[0] if len(causes) else "no reason was given")
    scored, failed = int(line[f"{name}_n"]), int(line[f"{name}_failed"])
    tally = (
        f"{failed} with a failed part" if len(parts) > 1 else f"{scored} of {scored + failed} scored, {failed} failed"
    )
    low, high = sorted(line[[f"{name}_worst", f"{name}_best"]])
    reach = f"from {number(low)} to {number(high)}" if math.isfinite(high - low) else "anywhere"
    return f"{name}{_where(results, failures)}: {tally} ({cause}). Its mean could lie {reach}."


def _unscored(results: Results) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name in results.metrics:
        if f"{name}_reason" in results.cases and not results.summary[[f"{name}_n", f"{name}_failed"]].any(axis=None):
            reasons = results.rows(results.runs[0].run_id)[f"{name}_reason"].dropna()
            by_reason.setdefault(next(iter(reasons), "") or "not applicable", []).append(name)
    for reason, names in by_reason.items():
        yield f"No score for {', '.join(names)} ({reason})."


def _caveats(results: Results) -> Iterator[str]:
    summary = results.summary
    for column, words in _CUT.items():
        if (summary[column] > 0).any():
            yield f"{percent(summary[column].max())} of {words}{_where(results, summary[column])}."
    for tag, who in (("model_version", "Answers"), ("judge_version", "Verdicts")):
        versions = [run.tags.get(tag, "") for run in results.runs]
        if (extra := pd.Series([text.count(", ") for text in versions])).any():
            yield f"{who}{_where(results, extra)} came from several model versions: {versions[extra.argmax()]}."
    if len(hosts := {host for run in results.runs for host in run.tags.get("timing_host", "").split(", ") if host}) > 1:
        yield f"Latencies were measured on different hosts ({', '.join(sorted(hosts))}) and do not compare."
    if empty := int((results.cases["answer"] == "").sum()):
        yield f"Empty answers count as refusals: {empty:,} of them."
    if dropped := int(summary["dropped"].sum()):
        yield f"† {dropped} of {len(summary)} runs left the race early, so their means rest on fewer questions."


def cost_sentence(results: Results) -> str:
    summary = results.summary
    cost, spent = (float(summary[column].sum(skipna=False)) for column in ("cost_usd", "spent_usd"))
    if math.isnan(cost + spent):
        tokens = summary[[f"{who}_{way}_tokens" for who in ("answer", "judge") for way in ("input", "output")]]
        words = f"unknown, since a model has no known price ({tokens.to_numpy().sum():,} tokens in all)"
    elif not cost:
        words = "$0"
    elif cost - spent > 1e-9:
        words = f"{dollars(spent)} spent; the cache and shared work saved {dollars(cost - spent)} of {dollars(cost)}"
    else:
        words = f"{dollars(spent)} spent"
    unseen = any(run.answering is None for run in results.runs)
    return f"Cost: {words}." + (" Your own pipeline's calls are not seen." if unseen else "")
