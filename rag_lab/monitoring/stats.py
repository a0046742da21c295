"""The figures of a monitor, read from its store."""

from dataclasses import dataclass, field

import numpy as np

from rag_lab.analysis.intervals import mean_interval
from rag_lab.errors import InputError, suggest
from rag_lab.monitoring.settings import Watch
from rag_lab.monitoring.store import Connection, totals

COUNTED = (
    *("observed", "sampled", "judged", "dropped", "judge_failures", "judge_outages", "spent_usd"),
    *("invalid", "oversized", "duplicates", "mask_failures", "dropped_signals", "unsaved", "alert_failures"),
)


@dataclass(frozen=True)
class Stats:
    """Quality rests on sampled answers alone: those judged because of a complaint would drag it down."""

    metric: str
    count: int = 0
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    pass_rate: float | None = None
    minimum: float | None = None
    failed: int = 0
    not_applicable: int = 0
    approval: float | None = None
    """Thumbs up / thumbs. Silence is in neither."""
    signals: dict[str, int] = field(default_factory=dict)
    waiting: int = 0
    counts: dict[str, float] = field(default_factory=dict)
    problem: str | None = None
    """Why the figures could not be read."""


def scores(db: Connection, watch: Watch, metric: str, window: int = -1, since: float = 0) -> np.ndarray:
    """Rows of (time, value, failed) for sampled answers under today's judge, newest first. NaN is an absent value."""
    if metric not in watch.judges:
        raise InputError(f"The monitor has no metric '{metric}'. {suggest(metric, watch.judges)}")
    query = "SELECT time, value, failed FROM scores WHERE metric = ? AND judge IS ? AND sampled AND time >= ?"
    rows = db.execute(f"{query} ORDER BY time DESC LIMIT ?", [metric, watch.judges[metric], since, window])
    return np.array(list(map(tuple, rows)), dtype=float).reshape(-1, 3)


def summarize(db: Connection, watch: Watch, metric: str, window: int = -1, since: float = 0) -> Stats:
    _, every, failures = scores(db, watch, metric, window, since).T
    values, failed = every[~np.isnan(every)], int(failures.sum())
    signals = dict(db.execute("SELECT name, count(*) FROM signals WHERE time >= ? GROUP BY name", [since]))
    up, down = signals.get("thumbs_up", 0), signals.get("thumbs_down", 0)
    quality = [None] * 5
    if len(values):
        passed = (values >= watch.threshold).mean()
        quality = np.array([values.mean(), *mean_interval(values, (0, 1)), passed, values.min()]).tolist()
    mean, low, high, pass_rate, minimum = quality
    return Stats(
        *(metric, len(values), mean, low, high, pass_rate, minimum, failed, len(every) - len(values) - failed),
        approval=up / (up + down) if up + down else None,
        signals=signals,
        waiting=db.execute("SELECT count(*) FROM records WHERE status = 'waiting'").fetchone()[0],
        counts=dict.fromkeys(COUNTED, 0) | totals(db, since // 3600 * 3600),
    )
