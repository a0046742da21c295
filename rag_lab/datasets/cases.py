"""Questions, and finished outputs, from any table."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from rag_lab import progress
from rag_lab.datasets import benchmarks, files, tables
from rag_lab.datasets.cells import ABSENT, as_flag, as_list, as_number, as_text, is_blank, key
from rag_lab.datasets.columns import HEADERS, NAMES, describe, match_columns, ungroup
from rag_lab.datasets.contexts import to_passages
from rag_lab.datasets.pointers import POINTER_FIELDS, as_ids, to_evidence
from rag_lab.datasets.tables import Notify, Table
from rag_lab.errors import InputError
from rag_lab.records import Case, Output, Passage
from rag_lab.text import normalize

T = TypeVar("T")
_TOTALS = ("total", "average", "mean", "合計", "平均")


@dataclass(frozen=True, slots=True)
class Row:
    """A question's row, for callers that need its other cells or its place in the file."""

    table: Table
    number: int
    cells: Mapping[str, Any]
    fields: Mapping[str, str]

    @property
    def where(self) -> str:
        return self.table.where(self.number)

    def get(self, field: str, convert: Callable[[Any], T]) -> T:
        column = self.fields.get(field)
        try:
            return convert(self.cells.get(column) if column else None)
        except ValueError as error:
            raise InputError(f"{self.where}, column '{column}': {error}.") from None


def read_cases(
    source: Any, *, columns: Mapping[str, str] | None = None, sheet: str | None = None, notify: Notify = progress.note
) -> list[Case]:
    """`source` is a path, a DataFrame or a list of dicts. Ids are unique; drafts are included and flagged."""
    return read_rows(source, columns=columns, sheet=sheet, notify=notify)[0]


def read_outputs(
    source: Any, *, columns: Mapping[str, str] | None = None, sheet: str | None = None, notify: Notify = progress.note
) -> list[tuple[Case, Output]]:
    cases, rows = read_rows(source, columns=columns, sheet=sheet, notify=notify, outputs=True)
    if not rows or rows[0].fields.keys().isdisjoint(("answer", "contexts", "context_ids")):
        origin = rows[0].table.origin if rows else source
        raise InputError(f"{origin} has no answer or contexts column. Name one with --column answer=NAME.")
    return [(case, to_output(row)) for case, row in zip(cases, rows, strict=True)]


@files.in_bulk()
def read_rows(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    notify: Notify = progress.note,
    outputs: bool = False,
) -> tuple[list[Case], list[Row]]:
    """The cases and the row of each. SQuAD and BEIR sets have no rows."""
    chosen = columns or {}
    opened = _open(source, [chosen["question"]] if chosen.get("question") else NAMES["question"], sheet, notify)
    origin = opened.origin if isinstance(opened, Table) else str(source)
    rows = _question_rows(ungroup(opened), chosen, outputs, notify) if isinstance(opened, Table) and opened.rows else []
    cases = list(map(_case, rows)) if isinstance(opened, Table) else opened
    if not cases:
        raise InputError(f"{origin} holds no questions.")
    return _with_unique_ids(cases, origin, notify), rows


def row_names(source: Any, *, columns: Mapping[str, str] | None = None, sheet: str | None = None) -> dict[str, str]:
    """Where each case id stands in `source`, for a message."""
    cases, rows = read_rows(source, columns=columns, sheet=sheet, notify=lambda _: None)
    return {case.id: row.where for case, row in zip(cases, rows, strict=False)}


def _open(source: Any, headers: list[str], sheet: str | None, notify: Notify) -> Table | list[Case]:
    if isinstance(source, list | tuple) and source and all(isinstance(item, Case) for item in source):
        return list(source)
    if isinstance(source, str | os.PathLike) and sheet is None:
        path = Path(source).expanduser()
        if beir := benchmarks.beir_files(path):
            return benchmarks.beir_cases(*beir, notify)
        if path.suffix.lower() in tables.JSON_SUFFIXES:
            lines, values = files.read_json(path)
            if articles := benchmarks.squad_articles(values):
                return benchmarks.squad_cases(articles, path)
            return tables.from_json(str(path), lines, benchmarks.llama_index_rows(values, "queries"))
    return tables.read_table(source, headers=headers, others=HEADERS, sheet=sheet, notify=notify)


def _question_rows(table: Table, chosen: Mapping[str, str], outputs: bool, notify: Notify) -> list[Row]:
    fields = match_columns(table, chosen, outputs=outputs)
    if reading := describe(table, fields):
        notify(reading)
    content = [fields[field] for field in ("reference", "answer", "contexts", *POINTER_FIELDS) if field in fields]
    rows, skipped = [], []
    for number, cells in table:
        if not is_blank(cells.get(fields["question"])):
            rows.append(Row(table, number, cells, fields))
        elif fields["question"] not in cells and table.unit != "row" and cells:
            raise InputError(f"{table.where(number)} has no '{fields['question']}'. Give every row the same names.")
        elif not all(is_blank(cells.get(column)) for column in content):
            raise InputError(
                f"{table.where(number)} has no question. Fill in '{fields['question']}' or delete the row."
            )
        elif not all(map(is_blank, cells.values())):
            skipped.append(str(number))
    while table.unit == "row" and len(rows) > 1 and key(str(rows[-1].cells[fields["question"]])) in _TOTALS:
        notify(f"{rows.pop().where} is a total and not a question, so it is left out.")
    if skipped:
        notify(f"{table.origin}: left out {table.unit} {', '.join(skipped):.200}, with neither question nor answer.")
    return rows


def _case(row: Row) -> Case:
    answerable = row.get("answerable", as_flag) is not False and not row.get("unanswerable", as_flag)
    try:
        evidence = to_evidence(
            {field: row.cells.get(row.fields[field]) for field in POINTER_FIELDS if field in row.fields}
        )
    except ValueError as error:
        raise InputError(f"{row.where}: {error}.") from None
    return Case(
        id=row.get("id", as_text) or "",
        question=row.get("question", as_text) or "",
        references=row.get("reference", _references),
        category=row.get("category", _label),
        difficulty=row.get("difficulty", _label),
        answerable=answerable,
        evidence=evidence,
        source=row.get("source", _label),
        created_at=row.get("created_at", as_text),
        draft=bool(row.get("draft", as_flag)),
    )


def _label(cell: Any) -> str | None:
    return ", ".join(map(str, cell)) or None if isinstance(cell, list | tuple) else as_text(cell)


def _references(cell: Any) -> tuple[str, ...]:
    items = []
    for item in as_list(cell):  # SQuAD's answers have their text under "text", which Hugging Face makes a list
        items += as_list(item["text"]) if isinstance(item, Mapping) and "text" in item else [item]
    if isinstance(cell, str) and not all(isinstance(item, str) for item in items):
        items = [cell]  # the answer "[1, 2]" is text
    return tuple(filter(None, map(as_text, items)))


def to_output(row: Row) -> Output:
    """The output in a row that was read with `outputs=True`."""
    barred = key(row.fields.get("contexts", "")) == "retrievalcontext" and row.table.origin.lower().endswith(".csv")
    passages = row.get("contexts", lambda cell: _passages(cell, barred))
    if ids := row.get("context_ids", as_ids):
        if passages and len(passages) != len(ids):
            raise InputError(f"{row.where} has {len(passages)} contexts but {len(ids)} ids. Give one id to each.")
        texts = passages or [Passage("")] * len(ids)
        passages = tuple(replace(passage, doc_id=name) for passage, name in zip(texts, ids, strict=True))
    answer = (row.get("answer", as_text) or "") if "answer" in row.fields else None
    error = row.get("failure", lambda cell: str(cell or "").strip())
    failure = None if answer or passages or error.lower() in {"", "false", "0", *ABSENT} else error
    return Output(None if failure else answer, passages, row.get("latency", as_number), failure)


def _passages(cell: Any, barred: bool) -> tuple[Passage, ...]:
    items = as_list(cell)
    if isinstance(cell, str) and items == [cell]:  # plain text, which DeepEval's CSV joins with bars
        parts = cell.split("|") if barred else items
        items = [] if cell.strip().lower() in ABSENT else [as_text(part) or "" for part in parts]
    return to_passages([as_text(item) if isinstance(item, int | float) else item for item in items])


def _with_unique_ids(cases: list[Case], origin: str, notify: Notify) -> list[Case]:
    """A missing id comes from the question's text, so that it survives sorting and new rows."""
    names = [case.id or question_id(case.question) for case in cases]
    ids = benchmarks.unique(names)
    if renamed := [new for case, new in zip(cases, ids, strict=True) if case.id and case.id != new]:
        notify(f"{origin}: {len(renamed):,} rows repeat an id. They are kept, as {', '.join(renamed[:3])} and so on.")
    return [case if case.id == new else replace(case, id=new) for case, new in zip(cases, ids, strict=True)]


def question_id(question: str) -> str:
    return "q-" + hashlib.sha256(" ".join(normalize(question).split()).encode(errors="replace")).hexdigest()[:10]
