"""The forest plot of a comparison."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from rag_lab.analysis.comparison.changes import Change
from rag_lab.analysis.display import shorten
from rag_lab.analysis.results import MetricInfo
from rag_lab.analysis.style import BLUE, GREY, INK, RED, Chart

MOST_ROWS = 60
_LOOKS = {"better": (BLUE, "o"), "worse": (RED, "s"), "unclear": (GREY, "D")}


def forest(changes: Sequence[Change], metrics: Mapping[str, MetricInfo]) -> Chart:
    """Scores from 0 to 1 share one axis. What has other units is drawn as a share of its value before."""
    several = len({change.runs for change in changes}) > 1
    unit = {name for name, metric in metrics.items() if metric.bounds == (0, 1)}
    drawn = [change for change in changes if change.n and (change.metric in unit or change.before)]
    strongest = set(map(id, sorted(drawn, key=lambda change: change.p_uncorrected)[:MOST_ROWS]))
    order = list(dict.fromkeys(change.metric for change in drawn))
    kept = sorted((change for change in drawn if id(change) in strongest), key=lambda c: order.index(c.metric))
    groups = [group for scores in (True, False) if (group := [c for c in kept if (c.metric in unit) == scores])]

    chart = Chart("forest", (9, 0.6 + 0.7 * len(groups) + 0.3 * len(kept)))
    cut = f" (the clearest {len(kept)} of {len(drawn)})" if len(kept) < len(drawn) else ""
    chart.headline(f"After minus before, with 95% intervals{cut}")
    if groups:
        panels = chart.panels(rows=len(groups), height_ratios=[len(group) + 0.4 for group in groups])
        for axes, group in zip(panels, groups, strict=True):
            _draw(axes, group, relative=group[0].metric not in unit, several=several)
    return chart


def _draw(axes: Axes, changes: list[Change], *, relative: bool, several: bool) -> None:
    reach = 0.02
    for row, change in enumerate(changes):
        scale = abs(change.before) if relative else 1
        colour, marker = _LOOKS[change.verdict]
        ends = [change.low / scale, change.high / scale]
        reach = max(reach, *(abs(end) for end in ends if math.isfinite(end)), abs(change.difference / scale))
        axes.plot(ends, [row, row], color=colour, linewidth=2)
        axes.plot(change.difference / scale, row, marker, color=colour, markersize=6)
        axes.text(1.01, row, change.verdict, transform=axes.get_yaxis_transform(), color=colour, va="center", size=9)
    labels = [f"{c.metric}, {shorten(c.runs, 60)}" if several else c.metric for c in changes]
    axes.set_yticks(range(len(changes)), labels)
    axes.set(ylim=(len(changes) - 0.3, -0.7), xlim=(-1.08 * reach, 1.08 * reach))
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_xlabel("change in the mean, as a share of before" if relative else "difference in score", size=9)
    if relative:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
