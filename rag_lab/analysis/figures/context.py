"""Recall against the amount of context: the fair way to see chunk size and k together."""

import numpy as np

from rag_lab.analysis.display import setting_text, shorten
from rag_lab.analysis.figures.parts import NothingToDrawError, caption, drawable, frame, place_labels
from rag_lab.analysis.results import Results
from rag_lab.analysis.standings import answer_metrics, measured, pareto_front
from rag_lab.analysis.style import GREY, MARKERS, PALETTE, Chart

_LABELLED = 24


def context(results: Results, metric: str | None = None) -> Chart:
    name = metric or next(iter(measured(results, "recall@k", "context_recall", *answer_metrics(results))), None)
    if name is None or results.summary["context_chars"].nunique() < 2:
        raise NothingToDrawError("This figure needs recall@k or an answer metric, and runs that differ in context.")
    x, y = drawable(results, "context_chars"), drawable(results, name)
    points = np.column_stack([x["value"], y["value"]])
    dropped = np.array([run.dropped for run in results.runs])
    series, joined = _series(results, points)

    chart = Chart("context", (10, 4.9), layout=None)
    (axes,) = chart.panels(gridspec_kw={"left": 0.075, "right": 0.74, "top": 0.86, "bottom": 0.11})
    frame(axes, results, ("context_chars", name), x, y)
    for (label, members), color, marker in zip(series.items(), PALETTE, MARKERS, strict=False):
        line = points[members][points[members, 0].argsort()]
        size = 6 if len(points) <= 60 else 3.5
        axes.plot(*line.T, color=color, marker=marker, markersize=size, linewidth=1.4 * joined, label=label, zorder=2)
    if dropped.any():
        axes.plot(*points[dropped].T, "x", color=GREY, markersize=4, label="left the race early", zorder=2)
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9)

    colors = {at: color for members, color in zip(series.values(), PALETTE, strict=False) for at in members}
    shown = [at for at in colors if np.isfinite(points[at]).all()]
    if len(shown) > _LABELLED:
        front = pareto_front(results, {"context_chars": x, name: y})
        shown = [at for at in shown if front[at]][:_LABELLED]
    by_k = joined and "k" in results.study.axes and not results.study.variants
    texts = {tuple(points[at]): (at, f"k={results.runs[at].settings['k']}" if by_k else f"#{at + 1}") for at in shown}
    if by_k or len(shown) > len(series):
        place_labels(axes, points, [(at, text, colors[at]) for at, text in texts.values()])
    words = "Up and to the left is better: more from less text. Vertical lines are 95% intervals."
    caption(chart, f"{shorten(name, 40)} against the amount of context given to the generator", words)
    return chart


def _series(results: Results, points: np.ndarray) -> tuple[dict[str, list[int]], bool]:
    """The runs of each colour, and whether they differ only in k, so that a line may join them."""
    runs = {at: run for at, run in enumerate(results.runs) if not run.dropped}
    if results.study.variants and len(runs) <= len(PALETTE):
        return {f"#{at + 1} {shorten(run.name, 25)}": [at] for at, run in runs.items()}, False

    def grouped(axes: list[str]) -> dict[tuple[str, ...], list[int]]:
        groups: dict[tuple[str, ...], list[int]] = {}
        for at, run in runs.items():
            groups.setdefault(tuple(setting_text(run.settings.get(axis)) for axis in axes), []).append(at)
        return groups

    def moves(axis: str) -> bool:
        """A prompt, for one, does not move recall."""
        groups = grouped([other for other in results.study.axes if other != axis]).values()
        return any(len(np.unique(points[same], axis=0)) > 1 for same in groups) or max(map(len, groups), default=0) < 2

    axes = sorted((axis for axis in results.study.axes if axis != "k" and moves(axis)), key="chunk_size".__ne__)
    kept = next(axes[:count] for count in (len(axes), 1, 0) if len(grouped(axes[:count])) <= len(PALETTE))
    series = {}
    for values, members in grouped(kept).items():
        label = "\n".join(shorten(f"{axis} = {value}", 28) for axis, value in zip(kept, values, strict=True))
        series[label or "runs"] = members
    return series, kept == axes
