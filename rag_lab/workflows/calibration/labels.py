"""Labels as people write them, from our own sheet or from any table of outputs."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rag_lab import progress
from rag_lab.datasets.cases import Row, read_rows, to_output
from rag_lab.datasets.cells import as_flag, as_integer, as_list, as_number, as_text, key
from rag_lab.errors import InputError
from rag_lab.records import Case, Output
from rag_lab.text import normalize
from rag_lab.workflows.calibration.labelling import SHEET_ID, Draw, answers_in

_WORDS = (
    dict.fromkeys(["◯", "⭕", "◎", "✓", "✔", "o", "ok", "pass", "good", "correct", "supported", "合格", "正"], 1.0)
    | dict.fromkeys(["✕", "✖", "✗", "❌", "x", "ng", "fail", "bad", "incorrect", "unsupported", "不合格", "誤"], 0.0)
    | dict.fromkeys(["△", "partly"], 0.5)
)


@dataclass(frozen=True)
class Labelled:
    """Answers, of which some have labels. From our own sheet, they are the whole run's."""

    origin: str
    answers: list[tuple[Case, Output]]
    marks: np.ndarray
    """Answers by labellers, as they were written; NaN where there is none."""
    models: list[str | None]
    """What wrote each answer."""
    draw: Draw | None

    @classmethod
    def read(cls, source: Any, names: Sequence[str] | None, columns: Mapping[str, str], sheet: str | None) -> Self:
        """`names` are the label columns. None takes those called `label`, `label_1` and so on."""
        remarks: list[str] = []
        cases, rows = read_rows(source, columns=columns, sheet=sheet, outputs=True, notify=remarks.append)
        if not rows:
            raise InputError(f"{source} is a set of questions. Give a table of answers with a column of labels.")
        table = rows[0].table
        if names is None:
            names = [name for name in table.columns if re.fullmatch(r"(label|ラベル)\d*", key(name))] or ["label"]
        chosen = list(dict.fromkeys(map(table.column, names)))
        for field, column in rows[0].fields.items():
            if column in chosen:
                raise InputError(
                    f"{table.origin}: '{column}' holds the labels, but would be read as the {field} too. "
                    f"Name the right column with --column {field}=NAME, or none with --column {field}=."
                )
        cells = [[mark for name in chosen for mark in _cell(row, name, _marks)] for row in rows]
        marks = np.full((len(rows), max(1, *map(len, cells))), np.nan)
        for at, found in enumerate(cells):
            marks[at, : len(found)] = found
        if SHEET_ID in table.columns:
            return cls._of_sheet(rows, marks)
        for remark in remarks:
            progress.note(remark.partition(" Not read:")[0])  # which would list the labels
        model = next((name for name in table.columns if key(name) in ("model", "モデル")), "")
        answers = list(zip(cases, map(to_output, rows), strict=True))
        return cls(table.origin, answers, marks, [_cell(row, model, as_text) for row in rows], None)

    @classmethod
    def _of_sheet(cls, rows: list[Row], given: np.ndarray) -> Self:
        origin, names = rows[0].table.origin, {_cell(row, SHEET_ID, as_text) for row in rows}
        if len(names) > 1:
            raise InputError(f"{origin} mixes rows from different sheets (see '{SHEET_ID}'). Calibrate each alone.")
        draw = Draw.find(names.pop(), origin)
        results = draw.results
        answers = answers_in(results.cases, results.passages)
        marks, seen = np.full((len(answers), given.shape[1]), np.nan), set()
        for row, found in zip(rows, given, strict=True):
            item = _cell(row, "item", as_integer) or 0
            drawn = answers[item - 1][0].question if 1 <= item <= len(answers) else None
            if item in seen or drawn is None or key(drawn) != key(row.get("question", as_text) or ""):
                raise InputError(
                    f"{row.where} repeats an item, or its `item` and `question` are not those that were drawn. "
                    "Undo the edit; a second person's labels go in a column of their own, such as label_2."
                )
            seen.add(item)
            marks[item - 1] = found
        models = {run.run_id: run.settings.get("model") for run in results.runs}
        return cls(origin, answers, marks, [models[run_id] for run_id in results.cases["run_id"]], draw)

    @property
    def population(self) -> range:
        """The answers that the labelled ones stand for. A sheet is drawn from those with a score, which come first."""
        return range(self.draw.results.cases[self.draw.metric].count() if self.draw else len(self.answers))

    def scale(self, stated: str | None) -> tuple[float, float]:
        """The worst and best label. Unless stated, a scale starts at 1 or under, and ends at the best label seen."""
        if np.isnan(self.marks).all():
            raise InputError(f"{self.origin} has no labels yet. Fill in the label column, and save the file.")
        least, most = float(np.nanmin(self.marks)), float(np.nanmax(self.marks))
        if not stated:
            used = np.unique(self.marks[~np.isnan(self.marks)])
            is_lone = (self.marks == most).sum() == 1 and (~np.isnan(self.marks)).sum() >= 20
            if len(used) > 2 and most > 1 and most >= (2 if is_lone else 3) * used[-2]:
                raise InputError(
                    f"{self.origin} has the label {most:g}, and no other over {used[-2]:g}. "
                    "Mend it if it is a slip, or state the scale with --scale."
                )
            return (0, 1) if least >= 0 and most <= 1 else (min(least, 0 if most > 10 or least == most else 1), most)
        ends = re.fullmatch(r"(-?\d+(?:\.\d+)?)\s*(?:-|to|~|〜)\s*(-?\d+(?:\.\d+)?)", normalize(str(stated)).strip())
        if not ends or float(ends[1]) >= float(ends[2]):
            raise InputError(f"Write the scale from worst to best, such as 1-5, and not '{stated}'.")
        if least < float(ends[1]) or most > float(ends[2]):
            raise InputError(f"{self.origin} has labels from {least:g} to {most:g}, outside the scale {stated}.")
        return float(ends[1]), float(ends[2])


def _cell(row: Row, column: str, convert: Any) -> Any:
    return Row(row.table, row.number, row.cells, {column: column}).get(column, convert)


def _marks(cell: Any) -> list[float]:
    """One person's label, or a list of several people's."""
    return [_mark(each) for each in as_list(cell)] or [np.nan]


def _mark(cell: Any) -> float:
    if (word := normalize(str(cell)).strip().removesuffix("\ufe0f")) in _WORDS:
        return _WORDS[word]
    with suppress(ValueError):
        return float(bool(as_flag(cell)))
    try:
        number = as_number(cell)
    except ValueError:
        raise ValueError(f"{cell!r:.60} is not a label. Write yes or no, ○ or ×, a number, or nothing") from None
    return np.nan if number is None else number
