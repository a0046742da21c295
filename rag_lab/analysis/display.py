"""The table of runs and what a reader must know about it, for a terminal or a page."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rag_lab.analysis.html import amount, between, counted, number, render
from rag_lab.analysis.remarks import cost_sentence, remarks
from rag_lab.analysis.results import Results, Run
from rag_lab.analysis.standings import answer_metrics, direction, measured, retrieval_metrics, standings

WIDTH = 110
_TERMINAL_RUNS, _PAGE_RUNS = 20, 40
_HEADINGS = {
    "latency_p50": ("latency", "median"),
    "latency_p95": ("latency", "p95"),
    "context_chars": ("context", "chars"),
    "cost_usd": ("cost", "USD"),
}


@dataclass(frozen=True)
class Cell:
    mean: str
    interval: str = ""
    n: int | None = None
    failed: int = 0


@dataclass(frozen=True)
class Line:
    number: int
    """The run's place in the sweep, by which the figures name it."""
    run: Run
    cells: dict[str, Cell]


def columns_wide(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def shorten(text: str, width: int) -> str:
    """One line of at most `width` terminal columns. The middle goes, since names tend to differ at their ends."""
    text = "".join(character if character.isprintable() else " " for character in text[:500] + text[500:][-500:])
    short, keep = text, width
    while columns_wide(short) > width and keep > 2:
        keep -= 1
        short = f"{text[: keep // 2]}…{text[keep // 2 - keep :]}"
    return short


def summary_text(results: Results) -> str:
    lines, shown = _lines(results, _TERMINAL_RUNS)
    table = _one_run(lines[0]) if len(results.runs) == 1 else _many_runs(results, lines)
    notes = [*shown, *remarks(results), cost_sentence(results)]
    wrapped = [textwrap.fill(note, WIDTH, initial_indent="- ", subsequent_indent="  ") for note in notes]
    return "\n".join([f"{results.study.name}: {extent(results)}", "", *table, "", *wrapped])


def summary_html(results: Results) -> str:
    notes = [*remarks(results), cost_sentence(results)]
    table = runs_html(results)
    return render("summary.html", fragment=True, results=results, extent=extent(results), table=table, notes=notes)


def runs_html(results: Results, chosen: Run | None = None, tied: Sequence[Run] = (), limit: int = _PAGE_RUNS) -> str:
    lines, shown = _lines(results, limit)
    shared = {name: _shared_count([line.cells[name] for line in lines]) for name in lines[0].cells}
    marks = {"headings": _HEADINGS, "chosen": chosen, "tied": {run.run_id for run in tied}}
    labels = _labels(results, lines)
    return render("runs.html", fragment=True, lines=lines, shown=shown, labels=labels, shared=shared, **marks)


def extent(results: Results) -> str:
    runs, questions = len(results.runs), int(results.summary["questions"].max())
    held = max(len(results.rows(run.run_id, held_back=True)) for run in results.runs)
    words = f"{counted(runs, 'run')} on {counted(questions, 'question')}"
    return f"{words}, and {held:,} held back" if held else words


def metric_order(results: Results) -> list[str]:
    """The user's order. The metrics that rag-lab adds move up from the end, where a terminal has no room for them."""
    names = list(results.metrics)
    beside = [name for name in ("faithfulness", *answer_metrics(results)) if name in names]
    if "answered" in names and beside:
        names.remove("answered")
        names.insert(names.index(beside[0]) + 1, "answered")
    if "recall@k" in names:
        at = names.index("recall@k")
        names.insert(min(at, names.index("faithfulness") + 2 if "faithfulness" in names else 1), names.pop(at))
    return names


def _lines(results: Results, limit: int) -> tuple[list[Line], list[str]]:
    """At most `limit` runs, and a sentence on which they are if that is not all."""
    names, summary, shown = metric_order(results), results.summary, []
    if len(summary) > limit:
        by = measured(results, results.study.objective.metric or "", *answer_metrics(results), "recall@k", *names)[:1]
        merit = direction(results, by[0]) * standings(results, by[0])["sure"] if by else 0
        summary = summary.assign(_merit=merit).sort_values(["dropped", "_merit"], ascending=[True, False]).head(limit)
        which = f"best by {by[0]}" if by else "first"
        shown.append(f"These are the {limit} {which} of {len(results.runs):,} runs. `summary.csv` has them all.")
    measures = measured(results, "latency_p50", "latency_p95", "context_chars")
    measures += ["cost_usd"] if (summary["cost_usd"] != 0).any() else []
    lines = []
    for at, row in zip(summary.index, summary.to_dict("records"), strict=True):
        cells = {name: _cell(row, name) for name in names} | {key: Cell(amount(key, row[key])) for key in measures}
        lines.append(Line(at + 1, results.runs[at], cells))
    return lines, shown


def _cell(row: dict[Any, Any], name: str) -> Cell:
    interval = between(row[f"{name}_low"], row[f"{name}_high"], "–")
    return Cell(number(row[name]), interval, int(row[f"{name}_n"]), int(row[f"{name}_failed"]))


def _labels(results: Results, lines: list[Line]) -> dict[str, list[str]]:
    """The columns that tell the runs apart: a column per axis of a grid, else their names."""
    if results.study.variants or not results.study.axes:
        return {"run": [line.run.name for line in lines]}
    return {axis: [setting_text(line.run.settings.get(axis)) for line in lines] for axis in results.study.axes}


def setting_text(value: object) -> str:
    return "none" if value is None else str(value)


def _one_run(line: Line) -> list[str]:
    cells = line.cells.values()
    columns = [["", *line.cells], ["mean", *(cell.mean for cell in cells)]]
    columns += [["95% interval", *(cell.interval for cell in cells)]]
    return _aligned([*columns, ["n", *("" if cell.n is None else f"{cell.n:,}" for cell in cells)]])


def _many_runs(results: Results, lines: list[Line]) -> list[str]:
    """The columns that fit, and below them more tables where one of the most telling metrics would be lost."""
    numbers = ["#", "", *(f"{line.number}†" if line.run.dropped else f"{line.number}" for line in lines)]
    labels = _labels(results, lines)
    if len(labels) > 5:
        labels = {"run": [line.run.name for line in lines]}
    room = max(48 // len(labels), 14)
    left = [[shorten(text, room) for text in (title, "", *texts)] for title, texts in labels.items()]
    measures = [key for key in _HEADINGS if key in lines[0].cells and key != "latency_p95"]
    right = [[*_HEADINGS[key], *(line.cells[key].mean for line in lines)] for key in measures]
    names = metric_order(results)
    telling = {results.study.objective.metric, *retrieval_metrics(results)[:2], *answer_metrics(results)[:1]}
    telling |= {*names[:3], "faithfulness", "answered"}
    tables: list[list[list[str]]] = [[numbers, *left, *right]]
    for at, name in enumerate(names):
        column = _metric_column(name, [line.cells[name] for line in lines])
        beside = names[at + 1 : at + 2] if name == "faithfulness" and "answered" in names else []
        wanted = [column, *(_metric_column(other, [line.cells[other] for line in lines]) for other in beside)]
        if sum(max(map(columns_wide, texts)) + 2 for texts in tables[-1] + wanted) > WIDTH + 2:
            if telling.isdisjoint(names[at:]):
                return [*_stacked(tables), textwrap.fill(f"Also measured: {', '.join(names[at:])}.", WIDTH)]
            tables.append([numbers])
        tables[-1].insert(len(tables[-1]) - (len(right) if len(tables) == 1 else 0), column)
    return _stacked(tables)


def _shared_count(cells: list[Cell]) -> int | None:
    """A count that all the runs share stands once, in the heading."""
    return cells[0].n if len({cell.n for cell in cells}) == 1 else None


def _metric_column(name: str, cells: list[Cell]) -> list[str]:
    texts = [f"{cell.mean} ({cell.interval})" if cell.interval else cell.mean for cell in cells]
    texts = [text.replace("(0.", "(.").replace("–0.", "–.") for text in texts]
    if _shared_count(cells) is not None:
        return [shorten(name, 24), f"95%, n={cells[0].n:,}", *texts]
    return [shorten(name, 24), "95%", *(f"{text} n={cell.n}" for text, cell in zip(texts, cells, strict=True))]


def _stacked(tables: list[list[list[str]]]) -> list[str]:
    return [line for columns in tables for line in ["", *_aligned(columns)]][1:]


def _aligned(columns: Sequence[list[str]]) -> list[str]:
    widths = [max(map(columns_wide, texts)) for texts in columns]
    return [
        "  ".join(text + " " * (width - columns_wide(text)) for text, width in zip(row, widths, strict=True)).rstrip()
        for row in zip(*columns, strict=True)
    ]
