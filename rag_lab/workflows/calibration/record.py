"""Which judges have been checked against people, so that every report can say so."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime
from pathlib import Path

from pydantic import BaseModel

from rag_lab import workspace
from rag_lab.analysis.calibration.agreement import Verdict
from rag_lab.analysis.calibration.report import VERDICTS, Calibration
from rag_lab.analysis.results import MetricInfo
from rag_lab.cache import digest

STALE_DAYS = 28


class _Record(BaseModel):
    day: date
    verdict: Verdict
    figures: str


def remember(found: Calibration) -> None:
    figures = f"{found.agreement.n:,} answers: AUROC {found.agreement.auroc}, kappa {found.agreement.kappa}"
    record = _Record(day=datetime.now(UTC).date(), verdict=found.verdict, figures=figures)
    with workspace.replacing(_path(found.metric)) as path:
        path.write_text(record.model_dump_json(), encoding="utf-8")


def calibration_notes(metrics: Iterable[MetricInfo]) -> list[str]:
    """A sentence for each judged metric that has been calibrated, and one for those that have not."""
    notes, unchecked = [], defaultdict(list)
    for metric in (each for each in metrics if each.judge and not each.parts):
        try:
            record = _Record.model_validate_json(_path(metric).read_bytes())
        except (OSError, ValueError):
            unchecked[metric.judge].append(metric.name)
            continue
        stale = (datetime.now(UTC).date() - record.day).days > STALE_DAYS
        notes.append(
            f"The judge of {metric.name} ({metric.judge}) was calibrated against people on {record.day}, and "
            f"{VERDICTS[record.verdict]} ({record.figures}).{' That is over four weeks ago: check it again.' * stale}"
        )
    if names := "; ".join(f"{', '.join(each)} ({judge})" for judge, each in unchecked.items()):
        notes.append(f"Not calibrated against people in this workspace: {names}. `rag-lab label` starts the check.")
    return notes


def _path(metric: MetricInfo) -> Path:
    return workspace.state("calibrations", f"{digest(metric.judge, metric.name)}.json")
