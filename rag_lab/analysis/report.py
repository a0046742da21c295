"""report.html: one page, with nothing fetched from elsewhere."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from rag_lab.analysis.comparison import Comparison
from rag_lab.analysis.diagnosis import diagnose
from rag_lab.analysis.display import extent, runs_html, setting_text
from rag_lab.analysis.html import render
from rag_lab.analysis.recommendation import Recommendation
from rag_lab.analysis.remarks import cost_sentence, remarks
from rag_lab.analysis.results import Results

if TYPE_CHECKING:
    from rag_lab.analysis.style import Chart

_RUNS_SHOWN = 100
_TAGS = ("judge", "model_version", "judge_version", "corpus_hash", "testset_hash", "git_commit", "timing_date")


def render_report(results: Results, charts: Mapping[str, "Chart"], recommendation: Recommendation) -> str:
    diagnosis, best = diagnose(results), recommendation.best
    shown = best or results.runs[0]
    has_bad_case = (diagnosis.counts["run_id"] == shown.run_id).any()
    settings = _values([run.settings for run in results.runs])
    tags = _values([{tag: run.tags[tag] for tag in _TAGS if run.tags.get(tag)} for run in results.runs])
    return render(
        "report.html",
        study=results.study,
        extent=extent(results),
        varied={name: values for name, values in settings.items() if len(values) > 1},
        fixed={name: values[0] for name, values in settings.items() if len(values) == 1 and values != ["none"]},
        tags={name: values for name, values in tags.items() if values != ["none"]},
        notes=remarks(results),
        recommendation=recommendation,
        comparison=Comparison.of(results) if results.study.variants and len(results.runs) > 1 else None,
        charts=charts.values(),
        runs=runs_html(results, best, recommendation.tied, _RUNS_SHOWN),
        diagnosis=diagnosis.html(best, _RUNS_SHOWN),
        example=diagnosis.show(run=shown.run_id) if has_bad_case else None,
        cost=cost_sentence(results),
        totals=results.summary.filter(regex=r"^(answer|judge)_(cost_usd|\w+put_tokens)$").sum(skipna=False),
    )


def _values(mappings: list[dict[str, object]]) -> dict[str, list[str]]:
    """Each key's distinct values, in order of appearance."""
    keys = dict.fromkeys(key for mapping in mappings for key in mapping)
    return {key: list(dict.fromkeys(setting_text(mapping.get(key)) for mapping in mappings)) for key in keys}
