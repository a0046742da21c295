"""A corpus from a folder, one file, a table, a SQuAD file or a BEIR folder."""

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rag_lab import progress
from rag_lab.cache import Cache, digest
from rag_lab.datasets import benchmarks, documents, files, tables
from rag_lab.datasets.cells import as_text, is_blank, key
from rag_lab.datasets.tables import Notify, Table
from rag_lab.errors import InputError
from rag_lab.records import Document

TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".org", ".tex")
_ID_COLUMNS = ("id", "chunk_id", "passage_id", "doc_id", "document_id", "corpus_id", "pid", "文書ID", "番号")
_TEXT_COLUMNS = (
    *("text", "contents", "content", "page_content", "passage", "body", "chunk_text"),
    *("本文", "テキスト", "内容", "document"),  # last, as it may hold the document's name
)
_BATCH = 16  # files held in memory at once


def read_corpus(path: Any, *, executor: Executor | None = None, notify: Notify = progress.note) -> list[Document]:
    """The documents, in a stable order. Whatever gives no text is named through `notify`."""
    if not isinstance(path, str | os.PathLike):
        return _rows(tables.read_table(path), notify)
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"The corpus {path} does not exist. Check the path.")
    if path.is_dir():
        path = benchmarks.beir_corpus(path) or path
    if path.is_file() and path.suffix.lower() in tables.SUFFIXES:
        return _table(path, notify)
    problems: list[str] = []
    named = dict(sorted(_walk(path, problems)) if path.is_dir() else [(path.name, path)])
    found = _read_files(named, executor, problems)
    if not found:
        raise InputError(" ".join([f"The corpus {path} holds no text that we can read.", *problems[:5]]))
    for problem in problems:
        notify(problem)
    return _distinct(found, str(path))


def _walk(folder: Path, problems: list[str]) -> Iterator[tuple[str, Path]]:
    """Each file and its id. Hidden files and Office's lock files are not documents."""
    visited = set()
    for parent, folders, names in os.walk(
        folder, followlinks=True, onerror=lambda error: problems.append(f"Left out: {error.filename} cannot be listed.")
    ):
        visited.add(os.path.realpath(parent))
        kept = (name for name in sorted(folders) if not name.startswith((".", "__MACOSX", "__pycache__")))
        folders[:] = [name for name in kept if os.path.realpath(Path(parent, name)) not in visited]
        for file in (Path(parent, name) for name in names if not name.startswith((".", "~$"))):
            # macOS spells ガ as two characters, and a zip from Windows may leave names that are not UTF-8.
            name = file.relative_to(folder).as_posix().encode(errors="backslashreplace").decode()
            yield unicodedata.normalize("NFC", name), file


def _read_files(named: dict[str, Path], executor: Executor | None, problems: list[str]) -> list[Document]:
    found: list[Document] = []
    other: dict[str, list[str]] = {}
    parsed = _parse({name: file for name, file in named.items() if file.suffix.lower() in documents.SUFFIXES}, executor)
    for name, file in named.items():
        suffix = file.suffix.lower()
        try:
            if suffix in tables.SUFFIXES:
                found += _table(file, problems.append)
            elif suffix in TEXT_SUFFIXES:
                text = files.unix_lines(files.decode(files.read_bytes(file), name))
                found.append(_document(name, documents.Parsed(text), problems))
            elif name in parsed:
                found.append(_document(name, parsed[name], problems))
            else:
                other.setdefault(suffix or "no extension", []).append(name)
        except InputError as error:
            problems.append(f"Left out: {error}")
    for suffix, names in other.items():
        problems.append(f"Left out: {_some(names)} ({suffix}). We read text, Markdown, HTML, PDF, docx and tables.")
    return found


def _document(name: str, parsed: documents.Parsed, problems: list[str]) -> Document:
    text, starts, problem = parsed
    if problem or is_blank(text):
        cause = "has no readable text. If it is a scan, run OCR on it first." if starts else "has no text."
        raise InputError(f"{name} {problem or cause}")
    ranges = enumerate(zip(starts, [*starts[1:], len(text)], strict=False), 1)
    if blank := [str(page) for page, (start, end) in ranges if is_blank(text[start:end])]:
        problems.append(f"{name} has no readable text on page {_some(blank)} of {len(starts)}. Run OCR on any scans.")
    return Document(name, text, tuple(starts))


def _parse(named: dict[str, Path], executor: Executor | None) -> dict[str, documents.Parsed]:
    if not named:
        return {}
    parser = digest(Path(documents.__file__).read_text("utf-8"), *map(version, documents.LIBRARIES))
    parsed, names = {}, list(named)
    with Cache() as cache, progress.bar("Reading documents", len(names)) as bar:
        for first in range(0, len(names), _BATCH):
            keys, jobs = {}, {}
            for name in names[first : first + _BATCH]:
                try:
                    data, suffix = files.read_bytes(named[name]), named[name].suffix.lower()
                except InputError as error:
                    parsed[name] = documents.Parsed(problem=str(error).removeprefix(f"{named[name]} "))
                    continue
                keys[name] = digest("document", parser, suffix, hashlib.sha256(data).hexdigest())
                jobs[keys[name]] = data, suffix
            known = {job: documents.Parsed(*value) for job, value in cache.get_many(jobs).items()}
            new = [job for job in jobs if job not in known]
            arguments = [jobs[job][0] for job in new], [jobs[job][1] for job in new]
            results = (
                executor.map(documents.parse, *arguments) if executor and new else map(documents.parse, *arguments)
            )
            known.update(zip(new, results, strict=True))
            cache.put_many({job: known[job] for job in new if not known[job].problem})
            parsed.update((name, known[job]) for name, job in keys.items())
            bar.update(len(keys))
    return parsed


@files.in_bulk()
def _table(path: Path, notify: Notify) -> list[Document]:
    if path.suffix.lower() not in tables.JSON_SUFFIXES:
        table = tables.read_table(path, headers=_TEXT_COLUMNS, notify=notify)
        return _rows(table, notify, path.name, typed=path.suffix.lower() in tables.SHEET_SUFFIXES)
    lines, values = files.read_json(path)
    if articles := benchmarks.squad_articles(values):
        return benchmarks.squad_documents(articles, path)
    return _rows(tables.from_json(str(path), lines, benchmarks.llama_index_rows(values, "corpus")), notify, path.name)


def _rows(table: Table, notify: Notify, name: str = "row", *, typed: bool = False) -> list[Document]:
    """Line ends in a sheet's `typed` cells are its editor's. Elsewhere they are data, which offsets count."""
    filled = [column for column in table.columns if not all(is_blank(row.get(column)) for row in table.rows)]
    by_key = {key(column): column for column in reversed(filled)}
    id_column, text_column = (
        next((by_key[key(name)] for name in names if key(name) in by_key), "") for names in (_ID_COLUMNS, _TEXT_COLUMNS)
    )
    if not text_column:
        raise InputError(f"{table.origin} has no 'text' column with text (it has: {_some(list(table.columns))}).")
    if not id_column:
        notify(f"{table.origin} has no 'id' column, so its documents are named {name}#1, {name}#2 and so on.")
    title_column = by_key.get("title", "") if id_column == "_id" else ""  # BEIR searches both
    if unread := [column for column in filled if column not in (id_column, text_column, title_column, "metadata")]:
        notify(f"{table.origin}: only '{text_column}' is searched, not {_some(unread)}.")
    found, empty = [], []
    for position, (number, row) in enumerate(table, 1):
        try:
            doc_id = as_text(row.get(id_column)) if id_column else f"{name}#{position}"
            text = cell if isinstance(cell := row.get(text_column), str) else as_text(cell) or ""
        except ValueError as error:
            raise InputError(f"{table.where(number)}: {error}.") from None
        if title_column and row.get(title_column):
            text = f"{row[title_column]}\n\n{text}"
        if not text or text.isspace():
            empty.append(str(number))
        elif doc_id is None:
            raise InputError(f"{table.where(number)} has text but no '{id_column}'. Give it one.")
        else:
            found.append(Document(doc_id, files.unix_lines(text) if typed else text))
    if empty:
        notify(f"Left out: {table.origin} has no text in {table.unit} {_some(empty)}.")
    return _distinct(found, table.origin)


def _distinct(found: list[Document], origin: str) -> list[Document]:
    if len({document.id for document in found}) < len(found):
        (name, count), *_ = Counter(document.id for document in found).most_common(1)
        raise InputError(f"{origin}: {count} documents have the id '{name}'. Evidence needs each to have its own.")
    return found


def _some(names: list[str]) -> str:
    return ", ".join(names[:20]) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")
