"""Comparing two runs or two sweeps, and keeping the comparison."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rag_lab import workspace
from rag_lab.analysis.comparison import Comparison
from rag_lab.analysis.results import Results
from rag_lab.datasets.tables import write_table
from rag_lab.tracking.runs import RunWriter
from rag_lab.workflows.result import load
from rag_lab.workflows.win_rate import WinRate


def compare(
    before: Results | str | Path,
    after: Results | str | Path | None = None,
    metrics: Sequence[str] | str | None = None,
    *,
    judge_model: str | None = None,
    out: str | Path | None = None,
) -> Comparison:
    """
    Compare two runs or two sweeps question by question, write a report, and log it to MLflow.

    Each is a result, an `--out` folder, or an MLflow run's id or name. Without `after`, each run of `before` is
    compared with its first. With `judge_model`, that model also says which run's answers it prefers, as a win rate.
    """
    folder = workspace.output_folder(out, "compare")
    names = [name.strip() for name in metrics.split(",") if name.strip()] if isinstance(metrics, str) else metrics
    earlier = load(before)
    later = earlier if after is None else load(after)
    comparison = Comparison.of(earlier, None if after is None else later, names)
    wins = [WinRate.judged(match, judge_model) for match in comparison.matches] if judge_model else []
    comparison = replace(comparison, notes=(*comparison.notes, *(each.sentence for each in wins)))
    numbers = _numbers(comparison) | (wins[0].numbers if len(wins) == 1 else {})
    facts = {"before": earlier.run_id, "after": later.run_id, "verdict": comparison.sentence}
    # `out` may hold other files, which do not belong in MLflow.
    with tempfile.TemporaryDirectory() as scratch:
        _write(comparison, Path(scratch))
        if wins:
            write_table((row for each in wins for row in each.rows), Path(scratch) / "win_rate.csv")
        for file in Path(scratch).iterdir():
            with workspace.replacing(folder / file.name) as path:
                shutil.copyfile(file, path)
        title = " → ".join(comparison.names)
        run_id = RunWriter(later.study.name).log_report(title, "comparison", facts, numbers, Path(scratch))
    record = json.dumps({"run_id": run_id, **facts, "notes": comparison.notes}, indent=1, ensure_ascii=False)
    (folder / "comparison.json").write_text(record, encoding="utf-8")
    return comparison


def _write(comparison: Comparison, folder: Path) -> None:
    write_table(map(vars, comparison.changes), folder / "comparison.csv")
    (folder / "forest.png").write_bytes(comparison.plot().png)
    (folder / "report.html").write_text(comparison.html(), encoding="utf-8")


def _numbers(comparison: Comparison) -> dict[str, Any]:
    """For MLflow's table. Two sweeps have a difference per pair of runs, and those stay in comparison.csv."""
    changes = comparison.changes if len(comparison.matches) == 1 else ()
    numbers = {f"{c.metric}_{field}": getattr(c, field) for c in changes for field in ("difference", "p_value")}
    return numbers | {"questions": comparison.questions}
