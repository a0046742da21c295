"""Comparing two runs or two sweeps, and keeping the comparison."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rag_lab import workspace
from rag_lab.analysis.comparison import Comparison
from rag_lab.analysis.display import setting_text
from rag_lab.analysis.results import Results
from rag_lab.experiment.plan import FOUR_TAGS
from rag_lab.models.session import open_models
from rag_lab.tracking.runs import RunWriter
from rag_lab.workflows.publishing import publish
from rag_lab.workflows.result import load
from rag_lab.workflows.win_rate import WinRate


def compare(
    before: Results | str | Path,
    after: Results | str | Path | None = None,
    metrics: Sequence[str] | str | None = None,
    *,
    judge_model: str | None = None,
    limits: Mapping[str, Any] | None = None,
    prices: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> Comparison:
    """
    Compare two runs or two sweeps question by question, write a report, and log it to MLflow.

    Each is a result, an `--out` folder, or an MLflow run's id or name. Without `after`, each run of `before` is
    compared with its first. With `judge_model`, that model also says which run's answers it prefers, as a win rate,
    under `limits` and `prices` as in an experiment file.
    """
    folder = workspace.output_folder(out, "compare")
    names = [name.strip() for name in metrics.split(",") if name.strip()] if isinstance(metrics, str) else metrics
    earlier = load(before)
    later = earlier if after is None else load(after)
    comparison = Comparison.of(earlier, None if after is None else later, names)
    writer, wins = RunWriter(later.study.name), []
    if judge_model:
        with open_models(limits, prices, "compare") as models:
            wins = [WinRate.judged(match, judge_model, models) for match in comparison.matches]
    comparison = replace(comparison, notes=(*comparison.notes, *(each.sentence for each in wins)))
    numbers = _numbers(comparison) | (wins[0].numbers if len(wins) == 1 else {})
    facts = {"before": earlier.run_id, "after": later.run_id, "verdict": comparison.sentence}
    files = {
        "comparison.csv": map(vars, comparison.changes),
        "forest.png": comparison.plot().png,
        "report.html": comparison.html(),
        **({"win_rate.csv": [row for each in wins for row in each.rows]} if wins else {}),
    }
    tags = {name: _setting(comparison, name) for name in FOUR_TAGS} | facts
    run_id = publish(writer, " → ".join(comparison.names), "comparison", tags, numbers, files, folder)
    record = json.dumps({"run_id": run_id, **facts, "notes": comparison.notes}, indent=1, ensure_ascii=False)
    (folder / "comparison.json").write_text(record, encoding="utf-8")
    return comparison


def _setting(comparison: Comparison, name: str) -> str:
    """Such as "5", or "100 → 200, 400" where the sides differ."""
    sides = zip(*((match.before, match.after) for match in comparison.matches), strict=True)
    texts = (", ".join(dict.fromkeys(setting_text(each.run.settings.get(name)) for each in side)) for side in sides)
    return " → ".join(dict.fromkeys(texts))


def _numbers(comparison: Comparison) -> dict[str, Any]:
    """For MLflow's table. Two sweeps have a difference per pair of runs, and those stay in comparison.csv."""
    changes = comparison.changes if len(comparison.matches) == 1 else ()
    numbers = {f"{c.metric}_{field}": getattr(c, field) for c in changes for field in ("difference", "p_value")}
    return numbers | {"questions": comparison.questions}
