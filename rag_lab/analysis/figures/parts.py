"""What the figures share: axis titles, readable scales, and labels that do not collide."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from rag_lab.analysis.display import columns_wide, shorten
from rag_lab.analysis.html import amount
from rag_lab.analysis.results import Results
from rag_lab.analysis.standings import counts_refusals, standings
from rag_lab.analysis.style import GREY, INK, Chart
from rag_lab.analysis.summary import MEASURES
from rag_lab.errors import InputError

_TITLES = {
    "latency_p50": "median latency",
    "latency_p95": "95th percentile of latency",
    "context_chars": "context (characters)",
    "cost_usd": "cost of the run",
    "cost_per_answer_usd": "cost per answer",
}
_LABEL_POINTS = 8.5
_BACKING = {"facecolor": "white", "alpha": 0.9, "linewidth": 0, "pad": 0.3}
_LABEL_STYLE = {"ha": "center", "va": "center", "fontsize": _LABEL_POINTS, "bbox": _BACKING, "zorder": 2.5}
_DIRECTIONS = ((1, 0), (-1, 0), (1, -1), (-1, 1), (1, 1), (-1, -1), (0, 1), (0, -1))


class NothingToDrawError(InputError):
    """These results do not allow this figure."""


def drawable(results: Results, name: str) -> pd.DataFrame:
    table = standings(results, name)
    if table["value"].isna().all():
        raise NothingToDrawError(f"No run has a value for '{name}', so there is nothing to draw.")
    return table


def title_of(results: Results, name: str) -> str:
    if not counts_refusals(results, name):
        return _TITLES.get(name) or shorten(name, 40)
    metric = results.metrics[name]
    worst = f"{metric.bounds[not metric.higher_is_better]:g}" if metric.bounds else "worst"
    return f"{shorten(name, 24)} (refusal = {worst})"


def tick_text(name: str, value: float) -> str:
    if name.startswith("latency"):
        return f"{value * 1000:.3g} ms" if value < 1 else f"{value:.3g} s"
    return amount(name, value) if name in MEASURES else f"{value:.6g}"


def is_wide(name: str, values: np.ndarray) -> bool:
    """Whether a measure spans enough for a logarithmic scale."""
    return name in MEASURES and 0 < 8 * np.nanmin(values) < np.nanmax(values)


def set_ticks(axis: Axis, name: str, values: np.ndarray) -> None:
    if is_wide(name, values):
        decades = np.log10(np.nanmax(values) / np.nanmin(values))
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.3 else (1,)))
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: tick_text(name, value)))
    axis.set_minor_locator(NullLocator())


def frame(axes: Axes, results: Results, names: tuple[str, str], x: pd.DataFrame, y: pd.DataFrame) -> None:
    """Title and scale both axes, and draw the intervals."""
    for axis, side, name, table in ((axes.xaxis, "x", names[0], x), (axes.yaxis, "y", names[1], y)):
        values = table["value"].to_numpy()
        if is_wide(name, values):
            axes.set(**{f"{side}scale": "log"})
        axis.set_label_text(title_of(results, name), fontsize=10, color=INK)
        set_ticks(axis, name, values)
    faintness = float(np.clip(5 / len(x), 0.06, 0.35))
    axes.hlines(y["value"], x["low"], x["high"], color=GREY, alpha=faintness, linewidth=1, zorder=1)
    axes.vlines(x["value"], y["low"], y["high"], color=GREY, alpha=faintness, linewidth=1, zorder=1)
    axes.margins(0.08, 0.06)


def caption(chart: Chart, title: str, words: str) -> None:
    """For a chart that is laid out by hand."""
    height = chart.get_figheight()
    chart.suptitle(title, x=0.012, y=1 - 0.1 / height, ha="left", fontsize=12, color=INK)
    chart.text(0.012, 1 - 0.36 / height, words, va="top", fontsize=9, color=GREY)


def place_labels(axes: Axes, points: np.ndarray, labels: Sequence[tuple[int, str, str]]) -> None:
    """Each label is a point's position, a text and a colour. It takes the nearest free spot, or is left out."""
    axes.autoscale_view()
    to_points = 72 / axes.figure.dpi
    spots = axes.transData.transform(points) * to_points
    left, bottom, right, top = np.array(axes.bbox.extents) * to_points
    # Beside a point reads best, unless lines run through it.
    ways = _DIRECTIONS[2:] + _DIRECTIONS[:2] if axes.lines else _DIRECTIONS
    taken = np.hstack([spots - 5.4, spots + 5.4])
    for at, text, color in labels:
        half = np.array([0.33 * columns_wide(text), 0.55]) * _LABEL_POINTS
        for gap, way in ((gap, np.array(way)) for gap in (8, 16, 26, 38) for way in ways):
            step = way * gap / np.hypot(*way)
            centre = spots[at] + step + way * half
            low, high = centre - half, centre + half
            inside = low[0] > left and low[1] > bottom and high[0] < right and high[1] < top
            distances = np.hypot(*(spots - spots.clip(low, high)).T)
            plain = gap > 8 or distances[at] <= np.nanmin(distances) + 0.5  # else it reads as a neighbour's
            if inside and plain and not ((taken[:, :2] < high) & (taken[:, 2:] > low)).all(axis=1).any():
                taken = np.vstack([taken, [*(low - 1), *(high + 1)]])
                if gap > 8:
                    ends = axes.transData.inverted().transform([spots[at], spots[at] + step] / np.array(to_points))
                    axes.plot(*ends.T, color=INK, linewidth=0.5, zorder=2, scalex=False, scaley=False)
                where = axes.transData.inverted().transform(centre / to_points)
                axes.text(where[0], where[1], text, _LABEL_STYLE, color=color)
                break
    axes.set_autoscale_on(False)
