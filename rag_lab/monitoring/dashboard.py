"""What a monitor has seen: quality and volume over time, alerts and the worst answers."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import dates

from rag_lab.analysis import html, style
from rag_lab.analysis.intervals import Interval
from rag_lab.errors import InputError
from rag_lab.monitoring import promoting, replay
from rag_lab.monitoring.settings import DEFAULT_NAME, Watch
from rag_lab.monitoring.stats import Stats, scores, summarize
from rag_lab.monitoring.store import DAY, Record, Store, totals, worst
from rag_lab.records import Case


@dataclass(frozen=True, repr=False)
class Dashboard:
    name: str
    days: float
    watch: Watch
    stats: list[Stats]
    timeline: pd.DataFrame
    """A row per hour, or per several: requests and judged answers, and the main metric's mean with its interval."""
    alerts: pd.DataFrame
    worst: list[Record]

    @property
    def is_replay(self) -> bool:
        return self.name == replay.NAME

    def promote(self, out: str | Path, limit: int = 20) -> list[Case]:
        return promoting.promote(out, self.name, limit=limit)

    @cached_property
    def figure(self) -> style.Chart:
        chart, line = style.Chart("monitor", (10, 5.6)), self.timeline
        quality, volume = chart.panels(rows=2, sharex=True, height_ratios=(2, 1))
        source = "a scripted REPLAY of the handbook, not real traffic" if self.is_replay else self.name
        chart.headline(f"Quality and volume over time: {source}")
        width = line["end"] - line["start"]
        middle, spread = line["start"] + width / 2, [line["mean"] - line["low"], line["high"] - line["mean"]]
        quality.errorbar(middle, line["mean"], spread, fmt="o-", ms=4, ecolor=style.SKY, label="mean, 95% interval")
        quality.axhline(self.watch.threshold, color=style.GREY, linestyle="--", label="threshold for one answer")
        falls = self.alerts[self.alerts["kind"] == "fall"]["time"]
        for index, moment in enumerate(falls):
            quality.axvline(moment, color=style.RED, linestyle=":", label=None if index else "alert: sustained fall")
        quality.set(ylabel=f"{self.watch.main} of sampled answers", ylim=(-0.03, 1.03))
        for column, colour in (("observed", style.SKY), ("judged", style.INK)):
            volume.bar(middle, line[column], width * 0.85, color=colour, label=column)
        volume.set(ylabel=f"requests in {width.iloc[0].total_seconds() / 3600:g} h", xlabel="time (UTC)")
        volume.xaxis.set_major_formatter(dates.ConciseDateFormatter(volume.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
        chart.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
        return chart

    def html(self, *, fragment: bool = False) -> str:
        return html.render("monitor.html", fragment=fragment, board=self, when=_when)

    def _repr_html_(self) -> str:
        return self.html(fragment=True)


def dashboard(name: str | None = None, days: float = 7) -> Dashboard:
    """The last `days` of a monitor. With no name and no traffic yet, a replay of the handbook stands in."""
    if not days > 0:
        raise InputError(f"`days` must be more than 0, not {days}.")
    store, since = Store(name or DEFAULT_NAME), time.time() - days * DAY
    if not name and not _has_traffic(store):
        replay.replay()
        store = Store(replay.NAME)
    watch = store.watch()
    with store.open(writing=False) as db:
        stats = [summarize(db, watch, metric, since=since) for metric in watch.judges]
        points = scores(db, watch, watch.main, since=since)
        counts = pd.read_sql("SELECT * FROM counts WHERE time > ?", db, params=[since - 3600])
        query = "SELECT time, kind, metric, message, request_id, held FROM alerts WHERE time >= ? ORDER BY time DESC"
        alerts = pd.read_sql(query, db, params=[since])
        bad = list(worst(db, 10, since))
    alerts["time"] = pd.to_datetime(alerts["time"], unit="s", utc=True)
    return Dashboard(store.name, days, watch, stats, _timeline(points, counts), alerts, bad)


def _has_traffic(store: Store) -> bool:
    if not store.path.exists():
        return False
    with store.open(writing=False) as db:
        return "observed" in totals(db)


def _timeline(points: np.ndarray, counts: pd.DataFrame) -> pd.DataFrame:
    moments = [*points[:, 0], *counts["time"]] or [time.time()]
    first, last = min(moments), max(moments)
    step = 3600 * next((hours for hours in (1, 3, 6, 12) if last - first < hours * 3600 * 48), 24)
    rows = []
    for start in np.arange(first // step * step, last + 1, step):
        values = points[(points[:, 0] // step == start // step) & ~np.isnan(points[:, 1]), 1]
        volume = counts[counts["time"] // step == start // step].groupby("name")["amount"].sum()
        quality = Interval.of_mean(values, (0, 1))
        rows.append((start, start + step, volume.get("observed", 0), volume.get("judged", 0), len(values), *quality))
    line = pd.DataFrame(rows, columns=["start", "end", "observed", "judged", "n", "mean", "low", "high"])
    return line.assign(**{edge: pd.to_datetime(line[edge], unit="s", utc=True) for edge in ("start", "end")})


def _when(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"
