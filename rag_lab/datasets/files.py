"""Bytes, text and JSON from users' files, within the limits that docs/files.md states."""

import gc
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import charset_normalizer

from rag_lab.errors import InputError

MAX_FILE_BYTES = 2 << 30
MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 50_000_000

_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp932", "euc_jp", "iso2022_jp", "cp1252"]
_VISIBLE = re.compile(r"\S")


@contextmanager
def in_bulk() -> Iterator[None]:
    """Rows hold no cycles, yet the collector's passes over them take as long as reading them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(
            f"{path} is not a file. Name one." if path.exists() else f"{path} does not exist. Check the path."
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB a file. Split it.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def refuse_large(cells: int, origin: str) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{origin} is over the limit of {MAX_CELLS:,} cells. Split it, or drop columns.")


def decode(data: bytes, name: object, declared: str | None = None) -> str:
    with suppress(UnicodeDecodeError):  # left to guess, the library takes some short UTF-8 for Shift_JIS
        if b"\0" not in data and b"\x1b$B" not in data:  # UTF-16 and ISO-2022-JP can be valid UTF-8
            return data.decode("utf-8-sig")
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=[*_ENCODINGS, declared] if declared else _ENCODINGS,
        threshold=0.6,
        preemptive_behaviour=bool(declared),
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{name} is not text in UTF-8, UTF-16, Shift_JIS, EUC-JP or Windows-1252. Save it as UTF-8.")
    return str(match).removeprefix("\ufeff")


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def open_archive(data: bytes, name: object) -> zipfile.ZipFile:
    """A Word or Excel file, which is a zip archive."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except zipfile.BadZipFile:
        raise InputError(f"{name} is damaged, password-protected or in an older format. Save it again.") from None
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{name} unpacks to over the limit of {MAX_UNPACKED_BYTES >> 30} GiB. Split it.")
    return archive


def read_json(path: Path) -> tuple[list[int], list[Any]]:
    """The line on which each top-level value starts, and the values: one for JSON, many for JSON Lines."""
    text, decoder = decode(read_bytes(path), path), json.JSONDecoder(strict=False)
    lines, values = [], []
    line, counted, end = 1, 0, 0
    try:
        while visible := _VISIBLE.search(text, end):
            line += text.count("\n", counted, visible.start())
            counted = visible.start()
            value, end = decoder.raw_decode(text, counted)
            lines.append(line)
            values.append(value)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        within = f", in the value that starts on line {line}" if line != error.lineno else ""
        raise InputError(f"{path} {place}: not valid JSON ({error.msg}{within}). Mend it there.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} line {line}: nested too deeply, or a number is too long. Flatten it.") from None
    return lines, values
