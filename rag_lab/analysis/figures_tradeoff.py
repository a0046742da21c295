"""Retrieval against answers against latency, with the Pareto front marked."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LogNorm, Normalize

from rag_lab.analysis.display import columns_wide, shorten
from rag_lab.analysis.figures_parts import (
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
from rag_lab.analysis.standings import answer_metrics, direction, measured, pareto_front, retrieval_metrics
from rag_lab.analysis.style import BLUE, GREY, INK, RED, Chart

_KEYED = 12
_WIDTH, _TOP, _PLOT, _BELOW, _LINE = 10, 0.7, 3.7, 0.7, 0.185
"""The layout, in inches. It is fixed by hand so that labels can be placed before drawing."""


def tradeoff(results: Results, x: str | None = None, y: str | None = None, color: str | None = None) -> Chart:
    if len(results.runs) < 2:
        raise NothingToDrawError("A trade-off needs two runs or more. Try the figure 'scores'.")
    pairs, color = _dimensions(results, x, y, color)
    names = list(dict.fromkeys([*(name for pair in pairs for name in pair), *([color] if color else [])]))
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

    sides = [" and ".join(dict.fromkeys(pair[side] for pair in pairs)) for side in (1, 0)] + ([color] if color else [])
    title = " against ".join(side.replace("latency_p50", "latency").replace("_chars", "") for side in sides)
    words = f"Rings mark each panel's Pareto front: no run beats these on all {'three' if color else 'counts'}. "
    words += "Lines are 95% intervals." + " Crosses left the race early." * any(run.dropped for run in results.runs)
    caption(chart, shorten(title, 100), words)
    _key(chart, results, keyed, on_front, names)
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
    others = [name for name in (*costs, *answers) if name not in ys][:1]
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
    dropped, size = np.array([run.dropped for run in results.runs]), 55 if len(points) <= 50 else 20
    axes.scatter(*points[dropped].T, marker="x", s=size / 2, color=GREY, linewidths=1, zorder=2)
    axes.scatter(*points[front].T, s=size * 2.7, facecolors="white", edgecolors=RED, linewidths=1.4, zorder=3)
    # Where runs share a spot, the one on the front is drawn last.
    order = [at for at in np.argsort(front, kind="stable") if not dropped[at]]
    dots = axes.scatter(*points[order].T, s=size, edgecolors=INK, linewidths=0.4, zorder=4, color=BLUE)
    if color and shades is not None:
        values = shades["value"].to_numpy()
        scale = (LogNorm if is_wide(color, values) else Normalize)(np.nanmin(values), np.nanmax(values))
        dots.set(facecolor=None, array=values[order], cmap="viridis_r", norm=scale)
        dots.set_cmap(dots.get_cmap().with_extremes(bad="white"))
    numbers: dict[tuple[float, ...], list[int]] = {}
    for at in keyed:
        if np.isfinite(points[at]).all():
            numbers.setdefault(tuple(points[at]), []).append(at)
    place_labels(axes, points, [(same[0], ",".join(str(at + 1) for at in same)) for same in numbers.values()])
    return dots


def _key(chart: Chart, results: Results, keyed: list[int], on_front: np.ndarray, names: list[str]) -> None:
    """A table of the numbered runs, with their plain means. Faithfulness never stands without `answered`."""
    names = sorted(names, key=lambda name: name not in results.metrics)
    answers = [name for name in names if name in results.metrics and results.metrics[name].stage == "answer"]
    if answers and "answered" not in names and measured(results, "answered"):
        names.insert(names.index(answers[-1]) + 1, "answered")
    top, step, right = 1 - (_TOP + _PLOT + _BELOW) / chart.get_figheight(), _LINE / chart.get_figheight(), 0.98

    def write(x: float, head: str, cells: list[str], align: str) -> None:
        for line, text in enumerate([head, *cells]):
            chart.text(x, top - line * step, text, ha=align, va="top", fontsize=8.5, color=INK if line else GREY)

    for name in reversed(names):
        head = shorten(name, 18)
        write(right, head, [amount(name, results.summary[name].iloc[at]) for at in keyed], "right")
        right -= 0.0072 * max(columns_wide(head), 8) + 0.012
    hidden = int(on_front.sum() - on_front[keyed].sum())
    head = "run (○ on a front)" if not hidden else f"{len(keyed)} of the {on_front.sum()} runs on a front"
    write(0.065, "#", [f"{'○ ' * int(on_front[at])}{at + 1}" for at in keyed], "right")
    write(0.075, head, [shorten(results.runs[at].name, int((right - 0.075) / 0.0072)) for at in keyed], "left")
