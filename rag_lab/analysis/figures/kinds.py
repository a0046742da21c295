"""The kinds of figure, by name."""

import inspect
from collections.abc import Callable

from rag_lab.analysis.figures.context import context
from rag_lab.analysis.figures.parts import NothingToDrawError
from rag_lab.analysis.figures.tables import heatmap, scores
from rag_lab.analysis.figures.tradeoff import tradeoff
from rag_lab.analysis.results import Results
from rag_lab.analysis.style import Chart
from rag_lab.errors import InputError, suggest

KINDS: dict[str, Callable[..., Chart]] = {
    "tradeoff": tradeoff,
    "heatmap": heatmap,
    "context": context,
    "scores": scores,
}


def charts(results: Results) -> dict[str, Chart]:
    """Those that the results allow. "scores" stands in for the heat map where the runs are no grid."""
    drawn: dict[str, Chart] = {}
    for kind, draw in KINDS.items():
        try:
            if kind != "scores" or "heatmap" not in drawn:
                drawn[kind] = draw(results)
        except NothingToDrawError:
            continue
    return drawn


def chart(results: Results, kind: str, **choices: str) -> Chart:
    """One figure: tradeoff(x, y, color), heatmap(metric, rows, columns), context(metric) or scores(metric)."""
    if kind not in KINDS:
        raise InputError(f"There is no figure '{kind}'. {suggest(kind, KINDS)}")
    known = list(inspect.signature(KINDS[kind]).parameters)[1:]
    for choice in choices.keys() - set(known):
        raise InputError(f"The figure '{kind}' has no choice '{choice}'. {suggest(choice, known)}")
    return KINDS[kind](results, **choices)
