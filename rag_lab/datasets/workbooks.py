"""Excel workbooks as grids of what their cells show."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from rag_lab.datasets import files
from rag_lab.errors import InputError

MAX_CELL_LENGTH, MAX_ROWS = 32_767, 1 << 20

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCOMPUTED = re.compile(rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
# XML cannot hold these characters, so Excel spells them _x000B_.
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|D[89A-F][0-9A-F]{2}|FFF[EF])_")
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")

# Excel gives these formats to what is typed as 9:30 or 4月1日. openpyxl takes the East Asian ones for plain numbers.
_TIMES = dict.fromkeys((*range(27, 37), *range(50, 59)), "{0:%Y-%m-%d}") | {
    20: "{0.hour}:{0.minute:02}",
    31: "{0.year}年{0.month}月{0.day}日",
    32: "{0.hour}時{0.minute:02}分",
    33: "{0.hour}時{0.minute:02}分{0.second:02}秒",
    55: "{0.year}年{0.month}月",
    56: "{0.month}月{0.day}日",
}


class Workbook:
    def __init__(self, path: Path) -> None:
        import openpyxl

        self._path, data = path, files.read_bytes(path)
        self._archive = files.open_archive(data, path)
        with self._reading():
            self._book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            shown_first = sorted(self._book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
            self.names: list[str] = [sheet.title for sheet in shown_first]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._book.close()

    def head(self, name: str, rows: int | None) -> list[list[Any]]:
        grid: list[list[Any]] = []
        sheet, cells = self._book[name], 0
        sheet.reset_dimensions()  # the size that a file declares is often wrong
        with self._reading():
            for row in sheet.iter_rows(max_row=rows):
                cells += len(row) + 1
                files.refuse_large(cells, f"{self._path}: the sheet '{name}'")
                if len(grid) > MAX_ROWS:
                    raise InputError(f"{self._path}: the sheet '{name}' is over Excel's limit of {MAX_ROWS:,} rows.")
                grid.append([_shown(cell) for cell in row])
        return grid

    def grid(self, name: str) -> list[list[Any]]:
        from openpyxl.utils import range_boundaries

        grid = self.head(name, None)
        xml = self._archive.read(self._book[name]._worksheet_path)  # a streamed sheet tells of neither thing below
        if formula := _UNCOMPUTED.search(xml):
            raise InputError(
                f"{self._path}: cell {formula[1].decode()} of '{name}' is a formula that was never computed. "
                "Open the file in a spreadsheet and save it, or store the cell as text."
            )
        width = max(map(len, grid), default=0)
        files.refuse_large(width * len(grid), f"{self._path}: the sheet '{name}'")
        for row in grid:
            row += [None] * (width - len(row))
        for area in _MERGED.findall(xml):  # a category merged down several rows belongs to each
            left, top, _, bottom = range_boundaries(area.decode())
            for row in grid[top:bottom] if left <= width else ():
                if any(cell is not None for cell in row):
                    row[left - 1] = grid[top - 1][left - 1]
        return grid

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):  # of styles and extensions that openpyxl drops
                yield
        except InputError:
            raise
        except Exception as error:  # openpyxl lets its parsers' own errors through
            raise InputError(f"{self._path} is not a readable workbook ({error}). Save it again as xlsx.") from None


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    if value is not None and (layout := _TIMES.get(cell.style_array.numFmtId)):
        from openpyxl.utils.datetime import from_excel

        with suppress(AttributeError, OverflowError):  # not a date after all
            return layout.format(from_excel(value, cell.parent.parent.epoch) if type(value) in (int, float) else value)
    if type(value) is int and (unit := re.fullmatch(r'#?(,?)#*0"([^"]+)"', cell.number_format)):
        return f"{value:{unit[1]}}{unit[2]}"
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return f"{value:0{len(cell.number_format)}}"
    if type(value) in (int, float) and cell.number_format.endswith("%"):
        return f"{value * 100:.12g}%"
    return value


def write(grid: list[list[Any]], path: Path) -> None:
    import openpyxl
    from openpyxl.styles import Alignment

    book = openpyxl.Workbook()
    sheet, wrapped = book.active, Alignment(wrap_text=True, vertical="top")
    sheet.freeze_panes = "A2"
    for number, row in enumerate(grid, 1):
        for index, value in enumerate(row, 1):
            cell = sheet.cell(number, index)
            cell.alignment = wrapped
            if not isinstance(value, str):
                cell.value = value.isoformat() if isinstance(value, datetime) else value
                continue
            text = _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
            if len(text) > MAX_CELL_LENGTH:
                raise InputError(
                    f"{path.name} row {number}, column '{grid[0][index - 1]}': an Excel cell holds only "
                    f"{MAX_CELL_LENGTH:,} characters. Write a .csv file instead."
                )
            cell.value = text
            cell.data_type, cell.number_format = "s", "@"  # never a formula, even after an edit
            column = sheet.column_dimensions[cell.column_letter]
            column.width = max(column.width, min(len(text) + 2, 60))
    book.save(path)
