import itertools

import matplotlib as mpl
import numpy as np
import pytest

from rag_lab.analysis.figures import chart, charts
from rag_lab.analysis.results import MetricInfo
from rag_lab.analysis.standings import pareto_front, standings
from rag_lab.errors import InputError
from tests.analysis.made_results import FAILED, made_results, made_run
from tests.analysis.made_sweeps import made_sweep

# A missing glyph or a collapsed layout is only a warning to matplotlib.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

GRID = {"chunk_size": [400, 200], "k": [2, 5]}
ALL = ["tradeoff", "heatmap", "context"]
WORDS = MetricInfo(name="語数$_{", stage="answer", higher_is_better=False, bounds=None)
SHAPES = {
    "three axes": (lambda: made_sweep(GRID | {"prompt_version": ["丁寧$\\x$", "_strict" * 20]}), ALL),
    "retrieval, raced": (lambda: made_sweep(GRID, answers=False, dropped=[0]), ALL),
    "own names": (lambda: made_sweep({"方式": ["密", "疎"], "depth": [None, 1.5]}), ALL[:2]),
    "one axis": (lambda: made_sweep({"k": list(range(1, 11))}), ["tradeoff", "context", "scores"]),
    "one run": (lambda: made_sweep({"k": [3]}), ["scores"]),
    "custom metric": (
        lambda: made_results(
            made_run("前", {WORDS.name: [30, 50]}), made_run("後", {WORDS.name: [FAILED] * 2}), metrics=[WORDS]
        ),
        ["tradeoff", "scores"],
    ),
    "no scores": (lambda: made_results(*(made_run(name, {"recall@5": [None]}, latency=np.nan) for name in "ab")), []),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_figures_fit_the_results_and_their_labels_do_not_collide(shape):
    make, kinds = SHAPES[shape]
    before, drawn = dict(dict.items(mpl.rcParams)), charts(make())
    assert list(drawn) == kinds
    for figure in drawn.values():
        assert figure._repr_png_().startswith(b"\x89PNG")
        for texts in (figure.texts, *(axes.texts for axes in figure.axes)):
            boxes = [text.get_window_extent() for text in texts]
            assert all(figure.bbox.contains(box.x0, box.y0) and figure.bbox.contains(box.x1, box.y1) for box in boxes)
            assert not any(one.padded(-1).overlaps(other.padded(-1)) for one, other in itertools.combinations(boxes, 2))
    assert dict(dict.items(mpl.rcParams)) == before


def front_of(*runs):
    results = made_results(*runs)
    tables = {name: standings(results, name) for name in ("faithfulness", "latency_p50")}
    return [run.name for run, on in zip(results.runs, pareto_front(results, tables), strict=True) if on]


def test_the_front_is_not_reached_by_refusing_failing_dropping_out_or_noise_in_latency():
    def run(name, faithfulness, answered=(1, 1, 1, 1), **fields):
        return made_run(name, {"faithfulness": faithfulness, "answered": answered}, **{"latency": 1} | fields)

    assert front_of(
        run("good", [1, 1, 1, 0]),
        run("quick", [1, 0, 0, 0], latency=0.5),
        run("barely quicker", [1, 1, 0, 0], latency=0.95),
        run("shy", [1, None, None, None], answered=[1, 0, 0, 0]),
        run("lossy", [1, 1, FAILED, FAILED]),
        run("dropped", [1, 1, 1, 1], dropped=True),
    ) == ["good", "quick"]


def test_the_heat_map_puts_each_mean_in_its_cell():
    results = made_sweep(GRID, answers=False)
    (axes,) = chart(results, "heatmap", metric="recall@k").axes
    means = {tuple(round(at) for at in text.get_position()): text.get_text() for text in axes.texts[::2]}
    assert [label.get_text() for label in axes.get_yticklabels()] == ["200", "400"]
    for row in results.summary.to_dict("records"):
        assert means[int(row["k"] == 5), int(row["chunk_size"] == 400)] == f"{row['recall@k']:.2f}"


def test_the_trade_off_draws_refusals_as_zero_and_lists_answered():
    results = made_sweep(GRID)
    figure = chart(results, "tradeoff", x="recall@5")
    drawn = np.array(figure.axes[0].collections[-1].get_offsets())
    expected = results.summary["faithfulness"] * results.summary["answered"]
    assert sorted(drawn[:, 1]) == pytest.approx(sorted(expected))
    assert "answered" in [text.get_text() for text in figure.texts]


@pytest.mark.parametrize(
    ("kind", "choices", "hint"),
    [
        ("heat", {}, "heatmap"),
        ("heatmap", {"metrik": "x"}, "metric"),
        ("heatmap", {"rows": "chunk_sise"}, "chunk_size"),
        ("tradeoff", {"y": "faithfullness"}, "faithfulness"),
    ],
)
def test_a_mistyped_choice_is_refused(kind, choices, hint):
    with pytest.raises(InputError, match=f"Did you mean '{hint}'"):
        chart(made_sweep(GRID), kind, **choices)
