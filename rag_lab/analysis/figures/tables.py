"""Figures that lay the runs out side by side: a grid's heat map, and plain scores with their intervals."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rag_lab.analysis.display import columns_wide, metric_order, setting_text, shorten
from rag_lab.analysis.figures.parts import NothingToDrawError, drawable, title_of
from rag_lab.analysis.html import amount, between, number, percent
from rag_lab.analysis.results import Results
from rag_lab.analysis.standings import answer_metrics, direction, measured, retrieval_metrics
from rag_lab.analysis.style import GREY, INK, MARKERS, PALETTE, Chart
from rag_lab.errors import InputError, suggest

_FACETS, _TICKS, _METRICS = 3, 12, 12


def heatmap(results: Results, metric: str | None = None, rows: str | None = None, columns: str | None = None) -> Chart:
    axes = [] if results.study.variants else list(results.study.axes)
    for chosen in {rows, columns} - {None, *axes}:
        raise InputError(f"'{chosen}' is not an axis of this sweep's grid. {suggest(str(chosen), axes)}")
    free = sorted((axis for axis in axes if axis not in (rows, columns)), key=lambda axis: axis != "chunk_size")
    if not columns and "k" in free:
        columns = free.pop(free.index("k"))
    rows = rows or (free.pop(0) if free else None)
    columns = columns or (free.pop(0) if free else None)
    answers = measured(results, "faithfulness", *answer_metrics(results))[:1]
    names = [metric] if metric else [*retrieval_metrics(results)[:2], *answers]
    if not (rows and columns and names) or rows == columns:
        raise NothingToDrawError("A heat map needs a metric and two axes of a grid. Try the figure 'scores'.")

    places = pd.DataFrame([{axis: setting_text(run.settings.get(axis)) for axis in axes} for run in results.runs])
    down, across = (_ordered(places[axis]) for axis in (rows, columns))
    panels = [panel for name in names for panel in _panels(results, name, places, [rows, columns], free)]
    per_line = 1 if len(across) > 10 else 2 if len(panels) == 4 or len(across) > 4 else 3
    per_line, lines = min(per_line, len(panels)), math.ceil(len(panels) / per_line)
    width = min(10, per_line * (1.6 + 1.1 * len(across)) + 1.5)
    chart = Chart("heatmap", (width, 0.5 + lines * (1.1 + min(0.62 * len(down), 3.6))))
    chart.set_layout_engine("constrained", h_pad=0.08, w_pad=0.08)
    grid = chart.panels(per_line, lines)
    for at, (axis, (name, title, table, shown)) in enumerate(zip(grid, panels, strict=False)):
        cells = {(down.index(places[rows][run]), across.index(places[columns][run])): run for run in shown}
        _paint(axis, results, name, table, cells, (len(down), len(across)), (width / per_line - 0.7) / len(across))
        axis.set_title(title, fontsize=10, color=INK)
        for side, label, texts in ((axis.xaxis, columns, across), (axis.yaxis, rows, down)):
            step = math.ceil(len(texts) / _TICKS)
            side.set_ticks(range(0, len(texts), step), [shorten(text, 20) for text in texts[::step]])
            if side is axis.xaxis or not at % per_line:
                side.set_label_text(shorten(label, 30), fontsize=10, color=INK)
        axis.tick_params(length=0, labelleft=not at % per_line)
        if max(map(columns_wide, across)) * min(len(across), _TICKS) * 0.08 > width / per_line - 0.9:
            axis.tick_params("x", labelrotation=25, labelrotation_mode="xtick")
    for axis in grid[len(panels) :]:
        axis.remove()
    raced = " († left the race early)" if results.summary["dropped"].any() else ""
    chart.headline(f"Scores by {shorten(rows, 20)} and {shorten(columns, 20)}: darker is better{raced}")
    return chart


def _ordered(values: pd.Series) -> list[str]:
    """Numbers by size, and anything else as the grid lists it."""
    distinct = values.drop_duplicates()
    return list(distinct.iloc[pd.to_numeric(distinct, errors="coerce").fillna(-math.inf).argsort(kind="stable")])


def _panels(
    results: Results, name: str, places: pd.DataFrame, shown: list[str], others: list[str]
) -> list[tuple[str, str, pd.DataFrame, list[int]]]:
    """One panel where the other axes do not matter; else one for each of their few values, or for their best."""
    table, title = drawable(results, name), title_of(results, name)
    cell = [places[axis] for axis in shown]
    merit = pd.DataFrame({"kept": ~results.summary["dropped"], "score": direction(results, name) * table["sure"]})
    best = list(merit.sort_values(["kept", "score"], ascending=False).groupby(cell).head(1).index)
    if not others or (table["value"].groupby(cell).nunique() <= 1).all():
        return [(name, title, table, best)]
    facets = places.groupby(others, sort=False)
    if len(others) > 1 or facets.ngroups > _FACETS:
        return [(name, f"{title}\n{shorten('best over ' + ', '.join(others), 36)}", table, best)]
    return [
        (name, f"{title}\n{shorten(f'{others[0]} = {key[0]}', 36)}", table, list(runs.index)) for key, runs in facets
    ]


def _paint(
    axes: Axes,
    results: Results,
    name: str,
    table: pd.DataFrame,
    cells: dict[tuple[int, int], int],
    shape: tuple[int, int],
    inches: float,
) -> None:
    values, lines = np.full(shape, np.nan), table.to_dict("records")
    for cell, run in cells.items():
        values[cell] = lines[run]["value"]
    # The colours span at least a typical interval, so that noise does not look like a pattern.
    least, most = table["value"].min(), table["value"].max()
    span = np.nanmax([most - least, (table["high"] - table["low"]).median(), 1e-9])
    shades = 0.5 + direction(results, name) * (values - (least + most) / 2) / span
    edges = [np.arange(count + 1) - 0.5 for count in shape[::-1]]
    axes.pcolormesh(*edges, shades, cmap="Blues", vmin=-0.1, vmax=1.15, edgecolors="white", linewidth=0.8)
    axes.invert_yaxis()
    axes.grid(False)
    axes.spines[:].set_visible(False)
    if inches < 0.36 or shape[0] > 16:
        axes.set_title(f"from {amount(name, least)} to {amount(name, most)}", loc="right", fontsize=8.5, color=GREY)
        return
    is_answer = name in results.metrics and results.metrics[name].stage == "answer" and name != "answered"
    answered = results.summary["answered"] if is_answer and measured(results, "answered") else None
    digits = 3 if inches > 0.5 and (table["high"] - table["low"]).median() < 0.05 else 2
    for (row, column), run in cells.items():
        line, color = lines[run], "white" if shades[row, column] > 0.62 else INK
        value = number(line["value"], digits) if name in results.metrics else amount(name, line["value"])
        small = [between(line["low"], line["high"], "–")] if line["high"] > line["low"] else []
        small += [f"{'answered' if inches > 0.85 else 'ans.'} {percent(answered[run])}"] if answered is not None else []
        small = small if inches > 0.65 and shape[0] <= 6 else []
        style = {"ha": "center", "va": "center", "color": color}
        size = 10 if inches > 0.5 else 8
        axes.text(
            column, row - 0.12 * len(small), f"{value}†" if results.runs[run].dropped else value, style, fontsize=size
        )
        if small:
            axes.text(column, row + 0.17, "\n".join(small), style, fontsize=7)


def scores(results: Results, metric: str | None = None) -> Chart:
    """Plain means: every metric of a few runs, or one metric of each run."""
    summary, runs = results.summary, results.runs
    if metric is not None and metric not in results.metrics:
        raise InputError(f"'{metric}' was not measured. {suggest(metric, results.metrics)}")
    ranked = [*answer_metrics(results), "recall@k", *results.metrics]
    names = [metric] if metric else [name for name in metric_order(results) if results.metrics[name].bounds == (0, 1)]
    if (len(runs) > len(PALETTE) and not metric) or not names:
        names = measured(results, *ranked)[:1]
    names = measured(results, *names, "answered" if "faithfulness" in names else "")[:_METRICS]
    if not names:
        raise NothingToDrawError("No run has a score, so there is nothing to draw.")
    means, lows, highs = (summary[[name + end for name in names]].to_numpy(float) for end in ("", "_low", "_high"))
    ticks, groups = names, [run.name for run in runs]
    if by_run := len(runs) > len(PALETTE) or metric is not None:
        ticks, groups, means, lows, highs = groups, ticks, means.T, lows.T, highs.T
    height = min(len(ticks) * (0.16 + 0.14 * len(groups)), 12)
    chart = Chart("scores", (9, 1.1 + max(height, 0.25 * len(groups))))
    (axes,) = chart.panels()
    for at, (label, color, marker) in enumerate(zip(groups, PALETTE, MARKERS, strict=False)):
        y = np.arange(len(ticks)) + (at - (len(groups) - 1) / 2) * 0.7 / len(groups)
        axes.hlines(y, lows[at], highs[at], color=color, linewidth=1.6, alpha=0.7)
        axes.plot(means[at], y, marker, color=color, markersize=5.5, label=" " + shorten(label, 32))
    step = math.ceil(len(ticks) / 60)
    axes.set_yticks(range(0, len(ticks), step), [shorten(tick, 44) for tick in ticks[::step]])
    axes.set_ylim(len(ticks) - 0.5, -0.5)
    axes.set_xlabel(shorten(groups[0], 60) if by_run and len(groups) == 1 else "mean", fontsize=10, color=INK)
    axes.grid(False, axis="y")
    if len(groups) > 1:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9)
    chart.headline("Mean scores with their 95% intervals")
    return chart
