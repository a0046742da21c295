"""The table of runs and what a reader must know about it, for a terminal or a page."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rag_lab.analysis.html import ABSENT, amount, dollars, number, percent, render
from rag_lab.analysis.results import Results, Run
from rag_lab.analysis.standings import answer_metrics, direction, measured, retrieval_metrics, standings

WIDTH = 110
_TERMINAL_RUNS, _PAGE_RUNS, _FAILURES_TOLD = 20, 40, 3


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


def runs_html(results: Results, chosen: Run | None = None, limit: int = _PAGE_RUNS) -> str:
    lines, shown = _lines(results, limit)
    return render("runs.html", fragment=True, lines=lines, shown=shown, labels=_labels(results, lines), chosen=chosen)


def extent(results: Results) -> str:
    runs, questions = len(results.runs), int(results.summary["questions"].max())
    held = max(len(results.rows(run.run_id, held_back=True)) for run in results.runs)
    words = f"{runs:,} run{'s' * (runs != 1)} on {questions:,} question{'s' * (questions != 1)}"
    return words + f", and {held:,} held back" * (held > 0)


def _metric_order(results: Results) -> list[str]:
    """Most telling first, since a terminal has room for few. `answered` always follows faithfulness."""
    answers, retrieval = answer_metrics(results), retrieval_metrics(results)
    first = [results.study.objective.metric or "", *retrieval[:2], *answers[:1], "faithfulness", *answers]
    names = [name for name in dict.fromkeys([*first, *results.metrics]) if name in results.metrics]
    if {"faithfulness", "answered"} <= set(names):
        names.remove("answered")
        names.insert(names.index("faithfulness") + 1, "answered")
    return names


def _lines(results: Results, limit: int) -> tuple[list[Line], list[str]]:
    """At most `limit` runs, and a sentence on which they are if that is not all."""
    names, summary, shown = _metric_order(results), results.summary, []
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
    low, high = (number(row[f"{name}_{end}"], 2) for end in ("low", "high"))
    interval = "" if low == ABSENT else f"{low}{' to ' if '-' in low + high else '–'}{high}"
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
    """The columns that fit, and below them a second table where faithfulness or the objective would be lost."""
    numbers = ["#", "", *(f"{line.number}{'†' * line.run.dropped}" for line in lines)]
    labels = _labels(results, lines)
    if len(labels) > 5:
        labels = {"run": [line.run.name for line in lines]}
    room = max(48 // len(labels), 14)
    left = [[shorten(text, room) for text in (title, "", *texts)] for title, texts in labels.items()]
    brief = {"latency_p50": ["latency", "median"], "context_chars": ["context", "chars"], "cost_usd": ["cost", ""]}
    right = [[*brief[key], *(line.cells[key].mean for line in lines)] for key in brief if key in lines[0].cells]
    names = _metric_order(results)
    needed = 1 + max(at for at, name in enumerate(names) if at < 2 or name == "answered") if names else 0
    tables: list[list[list[str]]] = [[numbers, *left, *right]]
    for at, name in enumerate(names):
        column = _metric_column(name, [line.cells[name] for line in lines])
        beside = names[at + 1 : at + 2] if name == "faithfulness" and "answered" in names else []
        wanted = [column, *(_metric_column(other, [line.cells[other] for line in lines]) for other in beside)]
        if sum(max(map(columns_wide, texts)) + 2 for texts in tables[-1] + wanted) > WIDTH + 2:
            if at >= needed:
                return [*_stacked(tables), textwrap.fill(f"Also measured: {', '.join(names[at:])}.", WIDTH)]
            tables.append([numbers])
        tables[-1].insert(len(tables[-1]) - len(right) * (len(tables) == 1), column)
    return _stacked(tables)


def _metric_column(name: str, cells: list[Cell]) -> list[str]:
    """A count that all the runs share stands once, in the heading."""
    counts = {cell.n for cell in cells}
    texts = [
        f"{cell.mean} {re.sub(r'(?<![0-9])0[.]', '.', f'({cell.interval})') * bool(cell.interval)}" for cell in cells
    ]
    if len(counts) == 1:
        return [shorten(name, 24), f"95%, n={cells[0].n:,}", *texts]
    return [shorten(name, 24), "95%, n", *(f"{text} {cell.n}" for text, cell in zip(texts, cells, strict=True))]


def _stacked(tables: list[list[list[str]]]) -> list[str]:
    return [line for columns in tables for line in ["", *_aligned(columns)]][1:]


def _aligned(columns: Sequence[list[str]]) -> list[str]:
    widths = [max(map(columns_wide, texts)) for texts in columns]
    return [
        "  ".join(text + " " * (width - columns_wide(text)) for text, width in zip(row, widths, strict=True)).rstrip()
        for row in zip(*columns, strict=True)
    ]


def remarks(results: Results) -> list[str]:
    """What could mislead a reader of the means."""
    found = [*results.study.notes, *_failures(results)]
    summary = results.summary
    cut = {
        "chunks_truncated": "chunks were longer than the embedder's or reranker's window",
        "prompts_truncated": "prompts were cut to the generator's window",
    }
    for column, words in cut.items():
        if (runs := int((summary[column] > 0).sum())) > 0:
            worst = results.runs[int(summary[column].argmax())].name
            where = f" in {worst}; some were in {runs} of {len(summary)} runs" * (len(summary) > 1)
            found.append(f"{percent(summary[column].max())} of {words}{where}.")
    for tag, who in (("model_version", "Answers"), ("judge_version", "Verdicts")):
        if mixed := [run for run in results.runs if ", " in run.tags.get(tag, "")]:
            others = f" and {len(mixed) - 1} more" * (len(mixed) > 1)
            found.append(f"{who} in {mixed[0].name}{others} came from several model versions: {mixed[0].tags[tag]}.")
    if len(hosts := {host for run in results.runs for host in run.tags.get("timing_host", "").split(", ") if host}) > 1:
        found.append(f"Latencies were measured on different hosts ({', '.join(sorted(hosts))}) and do not compare.")
    if dropped := int(summary["dropped"].sum()):
        found.append(f"† {dropped} of {len(summary)} runs left the race early, so their means rest on fewer questions.")
    return found


def _failures(results: Results) -> Iterator[str]:
    summary = results.summary
    failing = [name for name in results.metrics if summary[f"{name}_failed"].any()]
    for name in failing[:_FAILURES_TOLD]:
        at = int(summary[f"{name}_failed"].argmax())
        row, rows = summary.iloc[at], results.rows(results.runs[at].run_id)
        parts = results.metrics[name].parts or (name,)
        causes = pd.concat([rows[f"{part}_reason"][rows[f"{part}_failed"]] for part in parts]).value_counts()
        cause = shorten(str(causes.index[0]).removeprefix("failed: "), 160) if len(causes) else "no reason was given"
        scored, failed = int(row[f"{name}_n"]), int(row[f"{name}_failed"])
        tally = (
            f"{failed} with a failed part"
            if len(parts) > 1
            else f"{scored} of {scored + failed} scored, {failed} failed"
        )
        low, high = sorted(row[[f"{name}_worst", f"{name}_best"]])
        reach = f"from {number(low)} to {number(high)}" if high - low < float("inf") else "anywhere"
        others = int((summary[f"{name}_failed"] > 0).sum()) - 1
        yield (
            f"{name}{f' in {results.runs[at].name}' * (len(summary) > 1)}: {tally} "
            f"({'mostly: ' * (len(causes[causes > 0]) > 1)}{cause}). Its mean could lie {reach}."
            + f" It also failed in {others} more run{'s' * (others > 1)}."
            * (others > 0)
        )
    if rest := failing[_FAILURES_TOLD:]:
        yield f"Scores also failed for {', '.join(rest)}: see the columns NAME_failed, NAME_worst and NAME_best."
    for name in results.metrics:
        if name not in failing and f"{name}_reason" in results.cases and not summary[f"{name}_n"].any():
            reasons = results.rows(results.runs[0].run_id)[f"{name}_reason"].dropna()
            yield f"{name} has no score{f' ({reasons.iloc[0]})' if len(reasons) and reasons.iloc[0] else ''}."


def cost_sentence(results: Results) -> str:
    summary = results.summary
    cost, spent = (float(summary[column].sum(skipna=False)) for column in ("cost_usd", "spent_usd"))
    unseen = " Your own pipeline's calls are not seen." * any(run.answering is None for run in results.runs)
    if pd.isna(cost) or pd.isna(spent):
        tokens = summary[[f"{who}_{way}_tokens" for who in ("answer", "judge") for way in ("input", "output")]]
        return f"Cost: unknown, since a model has no known price ({tokens.to_numpy().sum():,} tokens in all).{unseen}"
    if not cost:
        return f"Cost: $0, since rag-lab called no paid model.{unseen}"
    saved = f"; the cache and shared work saved {dollars(cost - spent)} of {dollars(cost)}" * (cost - spent > 1e-9)
    return f"Cost: {dollars(spent)} spent{saved}.{unseen}"
