"""Retrieval against answers against latency, with the Pareto front marked."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LogNorm, Normalize

from rag_lab.analysis.display import columns_wide, shorten
from rag_lab.analysis.figures.parts import (
    NothingToDrawError,
    caption,
    drawable,
    frame,
    is_wide,
    place_labels,
    set_ticks,
    title_of,
)
from rag_lab.analysis.html import amount
from rag_lab.analysis.results import Results
from rag_lab.analysis.standings import (
    TIMING_NOISE,
    answer_metrics,
    counts_refusals,
    direction,
    measured,
    pareto_front,
    retrieval_metrics,
)
from rag_lab.analysis.style import BLUE, GREY, INK, RED, Chart

_KEYED = 16
_LETTER = 0.0068
"""The width of a letter of the key, as a share of the figure's."""
_WIDTH, _TOP, _PLOT, _BELOW, _LINE = 10, 0.7, 3.7, 0.7, 0.185
"""The layout, in inches. It is fixed by hand so that labels can be placed before drawing."""


def tradeoff(results: Results, x: str | None = None, y: str | None = None, color: str | None = None) -> Chart:
    if len(results.runs) < 2:
        raise NothingToDrawError("A trade-off needs two runs or more. Try the figure 'scores'.")
    pairs, color = _dimensions(results, x, y, color)
    names = list(dict.fromkeys([*(pair[side] for side in (0, 1) for pair in pairs), *([color] if color else [])]))
    tables = {name: drawable(results, name) for name in names}
    fronts = [pareto_front(results, {name: tables[name] for name in (*pair, color) if name}) for pair in pairs]
    on_front, lead = np.any(fronts, axis=0), pairs[-1][1]
    ranked = np.lexsort((-direction(results, lead) * tables[lead]["sure"], ~fronts[-1], ~on_front))
    keyed = sorted(ranked if len(ranked) <= _KEYED else ranked[: min(_KEYED, on_front.sum())])

    height = _TOP + _PLOT + _BELOW + _LINE * (len(keyed) + 2)
    chart = Chart("tradeoff", (_WIDTH, height), layout=None)
    top, bottom = 1 - _TOP / height, 1 - (_TOP + _PLOT) / height
    box = {"left": 0.075, "right": 0.87 if color else 0.98, "top": top, "bottom": bottom, "wspace": 0.2}
    for axes, pair, front in zip(chart.panels(len(pairs), gridspec_kw=box), pairs, fronts, strict=True):
        frame(axes, results, pair, tables[pair[0]], tables[pair[1]])
        dots = _scatter(axes, results, [tables[name] for name in pair], color, tables.get(color or ""), front, keyed)
    if color:
        bar = chart.colorbar(dots, cax=chart.add_axes((0.885, bottom, 0.014, top - bottom)))
        bar.set_label(title_of(results, color), fontsize=10, color=INK)
        bar.ax.tick_params(labelsize=9, labelcolor=INK, color=GREY)
        bar.ax.spines[:].set_visible(False)
        set_ticks(bar.ax.yaxis, color, tables[color]["value"].to_numpy())

    up, across = (" and ".join(dict.fromkeys(pair[side] for pair in pairs)) for side in (1, 0))
    title = f"{up} against {across}" + (f", coloured by {color}" if color else "")
    title = title.replace("latency_p50", "latency").replace("context_chars", "context")
    words = "Rings mark the Pareto front: no other run is as good on every count, and better on one. "
    words += "Lines are 95% intervals." + (" × left the race." if results.summary["dropped"].any() else "")
    caption(chart, shorten(title, 100), words)
    _key(chart, results, keyed, on_front, tables)
    return chart


def _dimensions(
    results: Results, x: str | None, y: str | None, color: str | None
) -> tuple[list[tuple[str, str]], str | None]:
    """The (x, y) of each panel, and what colour shows."""
    retrieval = retrieval_metrics(results)
    retrieval = retrieval[: 2 if retrieval[1:2] == ["recall@k"] else 1]
    if len(retrieval) == 2 and results.summary[retrieval[0]].equals(results.summary[retrieval[1]]):
        retrieval.pop()
    answers = measured(results, "faithfulness", *answer_metrics(results))
    costs = measured(results, "latency_p50", "context_chars")
    ys = [y] if y else answers[:1] or retrieval
    latency = results.summary["latency_p50"]
    telling = costs if latency.max() - latency.min() > TIMING_NOISE else costs[::-1]
    others = [name for name in (*telling, *answers) if name not in ys][:1]
    xs = [x] if x else retrieval if retrieval and not set(ys) & set(retrieval) else others
    if not xs or not ys:
        raise NothingToDrawError("A trade-off needs two things measured, such as a metric and latency.")
    varied = [name for name in costs if name not in (*xs, *ys) and results.summary[name].nunique() > 1]
    return [(across, up) for across in xs for up in ys], color or next(iter(varied), None)


def _scatter(
    axes: Axes,
    results: Results,
    tables: list[pd.DataFrame],
    color: str | None,
    shades: pd.DataFrame | None,
    front: np.ndarray,
    keyed: list[int],
) -> PathCollection:
    points = np.column_stack([table["value"] for table in tables])
    x, y = points.T
    dropped, size = np.array([run.dropped for run in results.runs]), 55 if len(points) <= 50 else 20
    axes.scatter(x[dropped], y[dropped], marker="x", s=size / 2, color=GREY, linewidths=1, zorder=2)
    axes.scatter(x[front], y[front], s=size * 2.7, facecolors="white", edgecolors=RED, linewidths=1.4, zorder=3)
    # Where runs share a spot, the one on the front is drawn last.
    order = [at for at in np.argsort(front, kind="stable") if not dropped[at]]
    dots = axes.scatter(x[order], y[order], s=size, edgecolors=INK, linewidths=0.4, zorder=4, color=BLUE)
    if color and shades is not None:
        values = shades["value"].to_numpy()
        low, high = np.nanmin(values), np.nanmax(values)
        # A scale that spanned only the noise in latency would make it look large.
        high = max(high, 1.5 * low, low + 2 * TIMING_NOISE) if color.startswith("latency") else high
        scale = (LogNorm if is_wide(color, values) else Normalize)(low, high)
        dots.set(facecolor=None, array=values[order], cmap="viridis_r", norm=scale)
        dots.set_cmap(dots.get_cmap().with_extremes(bad="white"))
    numbers: dict[tuple[float, ...], list[int]] = {}
    for at in keyed:
        if np.isfinite(points[at]).all():
            numbers.setdefault(tuple(points[at]), []).append(at)
    place_labels(axes, points, [(same[0], ",".join(str(at + 1) for at in same), INK) for same in numbers.values()])
    return dots


def _key(chart: Chart, results: Results, keyed: list[int], front: np.ndarray, tables: dict[str, pd.DataFrame]) -> None:
    """A table of the numbered runs. A metric of answers never stands without `answered`."""
    values: list[tuple[str, str, pd.Series]] = []
    for name in sorted(tables, key=lambda name: name not in results.metrics):
        values.append((shorten(name, 18), name, results.summary[name]))
        if name in answer_metrics(results) and measured(results, "answered"):
            values.append(("answered", "answered", results.summary["answered"]))
        if counts_refusals(results, name):
            values.append(("as drawn", name, tables[name]["value"]))
    columns = [[head, *(amount(name, by_run[at]) for at in keyed)] for head, name, by_run in values]
    widths = [_LETTER * (max(map(columns_wide, column)) + 3) for column in columns]
    head = "run (○ on a front)" if front[keyed].sum() == front.sum() else f"{len(keyed)} of {front.sum()} on a front"
    runs = [head, *(shorten(results.runs[at].name, int((0.9 - sum(widths)) / _LETTER)) for at in keyed)]
    numbers = ["#", *(f"○ {at + 1}" if front[at] else f"{at + 1}" for at in keyed)]
    edges = 0.075 + _LETTER * max(map(columns_wide, runs)) + np.cumsum(widths)
    placed = [(0.065, numbers, "right"), (0.075, runs, "left"), *zip(edges, columns, itertools.repeat("right"))]
    for x, column, side in placed:
        for line, text in enumerate(column):
            y = 1 - (_TOP + _PLOT + _BELOW + (line + 0.6) * _LINE) / chart.get_figheight()
            chart.text(x, y, text, ha=side, fontsize=8.5, color=INK if line else GREY)
