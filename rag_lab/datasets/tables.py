"""Rows from CSV, TSV, xlsx, JSON, JSON Lines, Parquet, a DataFrame or a list of dicts; and back to a sheet."""

import csv
import io
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rag_lab import progress, workspace
from rag_lab.datasets import files, workbooks
from rag_lab.datasets.cells import as_text, is_blank, key
from rag_lab.errors import InputError, suggest

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
SUFFIXES = (*SHEET_SUFFIXES, *JSON_SUFFIXES, ".parquet")
HEADER_ROWS = 30

# A spreadsheet runs a CSV cell that starts like a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[\s]*[=+\-@＝＋－＠]")

Notify = Callable[[str], None]
Grid = list[list[Any]]


class _Names(NamedTuple):
    wanted: set[str]
    others: set[str]


@dataclass(frozen=True)
class Table:
    origin: str
    columns: tuple[str, ...]
    rows: Sequence[Mapping[str, Any]]
    numbers: Sequence[int]
    """Each row's number, as a spreadsheet or an editor shows it."""
    unit: str = "row"

    def __iter__(self) -> Iterator[tuple[int, Mapping[str, Any]]]:
        return zip(self.numbers, self.rows, strict=True)

    def where(self, number: int) -> str:
        return f"{self.origin} {self.unit} {number}"

    def column(self, name: str) -> str:
        """The column that the user calls `name`, whatever its case or width."""
        matches = [name] if name in self.columns else [column for column in self.columns if key(column) == key(name)]
        if not matches:
            raise InputError(f"{self.origin} has no column '{name}'. {suggest(name, self.columns)}")
        return matches[0]


def read_table(
    source: Any,
    *,
    headers: Iterable[str] = (),
    others: Iterable[str] = (),
    sheet: str | None = None,
    notify: Notify = progress.note,
) -> Table:
    """A name in `headers` marks the sheet and the header row; `others` decide between rows. CSV cells are text."""
    if not isinstance(source, str | os.PathLike):
        return _from_memory(source)
    path, names = Path(source).expanduser(), _Names({*map(key, headers)}, {*map(key, others)})
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return _from_workbook(path, names, sheet, notify)
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet '{sheet}'.")
    if suffix in JSON_SUFFIXES:
        return from_json(str(path), *files.read_json(path))
    data = files.read_bytes(path)
    if suffix == ".parquet":
        return _from_parquet(data, str(path))
    if suffix in (".csv", ".tsv", ".txt"):
        return _from_delimited(files.decode(data, path), str(path), names)
    raise InputError(f"{path} is not a kind of table that we read. Save it as one of {', '.join(SUFFIXES)}.")


def write_table(rows: Iterable[Mapping[str, Any]], path: str | Path) -> None:
    """Write CSV, TSV or xlsx. Text stays text, and `read_table` gives it back unchanged. Lists are written as JSON."""
    path, records = Path(path).expanduser(), list(rows)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".xlsx"):
        raise InputError(f"{path}: name a .csv, .tsv or .xlsx file.")
    columns = list(dict.fromkeys(itertools.chain.from_iterable(records)))
    grid: Grid = [columns, *([_flat(record.get(column)) for column in columns] for record in records)]
    with workspace.replacing(path) as scratch:
        if suffix == ".xlsx":
            workbooks.write(grid, scratch)
            return
        # Excel needs a byte-order mark to read UTF-8, and plain scripts trip on one.
        encoding = "utf-8" if all(str(cell).isascii() for row in grid for cell in row) else "utf-8-sig"
        with scratch.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",").writerows(
                [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in grid
            )


def _flat(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    return None if value != value else value


def from_json(origin: str, lines: list[int], values: list[Any]) -> Table:
    if len(values) != 1 or (origin.lower().endswith((".jsonl", ".ndjson")) and isinstance(values[0], dict)):
        return _from_records(origin, values, lines, "line")
    return _from_records(origin, _rows_in(values[0], origin), unit="item")


def _rows_in(value: Any, origin: str) -> list[Any]:
    """The rows of a JSON value: a list, an object of columns, or an object that wraps either."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):  # pandas' orient="split"
        return [
            dict(zip(value["columns"], row, strict=False)) if isinstance(row, list) else row for row in value["data"]
        ]
    parts = list(value.values())
    if _is_row(value):
        return [value]
    lists = [name for name, part in value.items() if isinstance(part, list) and part and isinstance(part[0], dict)]
    lists = [name for name in lists if _is_row(value[name][0])] or lists
    if len(lists) > 1:
        raise InputError(f"{origin} holds several lists of rows ({', '.join(lists)}). Save the one you want alone.")
    if lists:
        return list(value[lists[0]])
    if parts and all(isinstance(part, list) for part in parts):
        if len({len(part) for part in parts}) > 1:
            raise InputError(f"{origin}: its columns ({', '.join(value)}) differ in length. Give each a value a row.")
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    if parts and all(isinstance(part, dict) for part in parts):
        if all(index.isdigit() for index in map(str, parts[0])):  # pandas' orient="columns"
            return [{name: part.get(index) for name, part in value.items()} for index in parts[0]]
        if len(parts) == 1 and any(isinstance(part, list) for part in parts[0].values()):
            return _rows_in(parts[0], origin)
        return [{"id": name, **part} for name, part in value.items()]
    return [value]


def _is_row(value: dict[str, Any]) -> bool:
    return any(isinstance(value.get(name), str) for name in ("question", "text", "user_input", "input", "query"))


def _from_memory(source: Any) -> Table:
    if hasattr(source, "to_dict") and hasattr(source, "notna"):
        named = [name for name in source.index.names if name is not None and name not in source.columns]
        frame = source.reset_index(named) if named else source
        _refuse_repeats(list(map(str, frame.columns)), "The DataFrame")
        return _from_records("The DataFrame", frame.astype(object).where(frame.notna(), None).to_dict("records"))
    if not isinstance(source, Iterable):
        raise InputError(f"Expected a path, a DataFrame or a list of dicts, not a {type(source).__name__}.")
    return _from_records("The list", _rows_in(source, "The list") if isinstance(source, dict) else list(source))


def _from_records(origin: str, rows: list[Any], numbers: Sequence[int] = (), unit: str = "row") -> Table:
    numbers = numbers or range(1, len(rows) + 1)
    if rows and all(isinstance(row, str) for row in rows):
        rows = [{"question": row} for row in rows]
    for number, row in zip(numbers, rows, strict=True):
        if not isinstance(row, dict | Mapping):
            raise InputError(f"{origin} {unit} {number}: expected an object with named fields, not {row!r:.40}.")
    names = dict.fromkeys(itertools.chain.from_iterable(rows))
    return Table(origin, tuple(name for name in names if isinstance(name, str)), rows, numbers, unit)


def _from_parquet(data: bytes, origin: str) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        files.refuse_large(file.metadata.num_rows * len(file.schema_arrow), origin)
        rows = file.read().to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{origin} is not a readable Parquet file ({error}). Export it again.") from None
    for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"]:  # pandas stores ids that count up as a range, not a column
            for position, row in enumerate(rows):
                row[index["name"]] = index["start"] + position * index["step"]
    return Table(origin, tuple(rows[0]) if rows else (), rows, range(1, len(rows) + 1))


def _from_workbook(path: Path, names: _Names, sheet: str | None, notify: Notify) -> Table:
    with workbooks.Workbook(path) as book:
        if sheet is not None and sheet not in book.names:
            raise InputError(f"{path} has no sheet '{sheet}'. {suggest(sheet, book.names)}")
        if sheet is None:
            fitting = (name for name in book.names if _header(book.head(name, HEADER_ROWS), names)[0][0])
            sheet = next(fitting, book.names[0])
            if others := [name for name in book.names if name != sheet]:
                notify(f"{path.name}: read the sheet '{sheet}', not {', '.join(others)}. Choose another with --sheet.")
        return _from_grid(book.grid(sheet), f"{path} (sheet '{sheet}')", names)


def _from_delimited(text: str, origin: str, names: _Names) -> Table:
    csv.field_size_limit(files.MAX_FILE_BYTES - 1)  # the default, 128 KiB, is under one long document
    head = text[:200_000]
    heads = {mark: list(itertools.islice(_reader(head, mark), HEADER_ROWS)) for mark in ",\t;|"}
    delimiter = max(heads, key=lambda mark: _fit(heads[mark], names))
    first = _header(heads[delimiter], names)[1]
    if heads[delimiter] and len(heads[delimiter][first]) == 1:
        delimiter = "\x1f"  # one column: its commas are text
    files.refuse_large(text.count(delimiter) + text.count("\n"), origin)
    grid: Grid = []
    problem = None
    try:
        grid.extend(_reader(text, delimiter, strict=True))
    except csv.Error as error:
        problem = f"{origin} row {len(grid) + 1}: a quotation mark is unclosed or stray ({error})."
    if delimiter in "\t\x1f" and '"' in text:
        # Many programs write TSV with no quoting: then every line is a whole row.
        lines = list(_reader(text, delimiter, quoting=csv.QUOTE_NONE))
        if (problem or (delimiter == "\t" and len(lines) != len(grid))) and len({*map(len, lines[first:])} - {0}) == 1:
            grid, problem = lines, None
    if problem:
        raise InputError(f'{problem} Inside a quoted cell, write each " twice.')
    if re.search(r"'\s*[=+\-@＝＋－＠]", text):
        grid = [[cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in row] for row in grid]
    return _from_grid(grid, origin, names)


def _fit(grid: Grid, names: _Names) -> tuple[bool, bool, int, int]:
    """The right separator gives a header of several cells, and rows as wide as it."""
    (named, filled), first = _header(grid, names)
    return named, filled > 1, sum(len(row) == len(grid[first]) for row in grid[first:]), filled


def _reader(text: str, delimiter: str, **options: Any) -> Iterator[list[str]]:
    # ", " between cells is common in typed files; anywhere else a leading space is the cell's own.
    spaced = delimiter in ",;" and re.match(rf'[^\n]*?{delimiter} [^\n]*\n(?s:.*?){delimiter} "', text[:20_000])
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=bool(spaced), **options)


def _header(grid: Grid, names: _Names) -> tuple[tuple[bool, int], int]:
    """How well the likeliest header row fits (names a wanted column; how many it names), and its index."""
    fits = []
    for row in grid[:HEADER_ROWS]:
        cells = [key(str(cell)[:200]) for cell in row if not is_blank(cell)]
        named = not names.wanted.isdisjoint(cells)
        fits.append((named, len(names.others.intersection(cells)) if named else 0, len(cells)))
    # The first row that names a wanted column, unless it is a title or an upper tier above a fuller such row.
    best = max(fits, key=lambda fit: (*fit[:2], min(fit[2], 2)), default=(False, 0, 0))
    return (best[0], best[2]), fits.index(best) if fits else 0


def _from_grid(grid: Grid, origin: str, names: _Names) -> Table:
    (_, filled), first = _header(grid, names)
    if not filled:
        raise InputError(f"{origin} is empty.")
    header = [as_text(cell) for cell in grid[first]]
    marks = [name for name in header if name and key(name) in names.wanted]
    _refuse_repeats(marks, origin)
    columns: dict[str, None] = {}
    for index, name in enumerate(header, 1):
        columns[f"{name or 'column'} {index}" if not name or name in columns else name] = None
    rows, numbers = [], []
    for number, row in enumerate(itertools.islice(grid, first + 1, None), first + 2):
        if all(map(is_blank, row)) or row in (grid[first], ["```"]):  # a repeated header; the end of a pasted table
            continue
        if number == first + 2 and any(cell == name in marks for cell, name in zip(row, header, strict=False)):
            continue  # the lower tier of a header whose cells are merged downward
        if len(row) > len(columns) and not all(map(is_blank, row[len(columns) :])):
            raise InputError(
                f"{origin} row {number} has {len(row)} cells, but the header (row {first + 1}) has {len(columns)}. "
                "Put quotation marks around a cell that holds the separator, or name the extra column."
            )
        rows.append(dict(zip(columns, row, strict=False)))
        numbers.append(number)
    return Table(origin, tuple(columns), rows, numbers)


def _refuse_repeats(names: list[str], origin: str) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{origin} has two columns named '{repeated[0]}'. Rename one.")
