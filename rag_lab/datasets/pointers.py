"""Evidence as people write it, in one cell or across several columns; and back to JSON."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from rag_lab.datasets.cells import ABSENT, as_integer, as_list, as_number, as_text, is_blank, key
from rag_lab.datasets.columns import FILE_NAME, NAMES, PAGE_AFTER_NAME
from rag_lab.records import Evidence, Span
from rag_lab.text import normalize

POINTER_FIELDS = ("evidence", "doc_id", "page", "quote", "start", "end", "grade")
WHOLE = 2**31 - 1
"""The end of a document that has not been read yet."""

_KEYS = {key(name): field for field in POINTER_FIELDS[1:] for name in NAMES[field]}
_KEYS |= {"content": "quote", "text": "quote", "source": "doc_id", "file": "doc_id", "filename": "doc_id"}
_PAGES = re.compile(r"(?:pp?\.?|pages?)?\s*(\d{1,6})(?:\.0)?(?:\s*[-–~〜]\s*(\d{1,6}))?\s*(?:ページ|頁)?")
_SENTENCE = re.compile(r"(?:\S+ ){8}|\.$")
_MARKED = re.compile(r'["“「『]([^"“”「」『』]{8,})["”」』]')  # the marks around a quote are not in the document
_HOP = re.compile(r"^<\d+-hop>\s*")  # RAGAS's label on the contexts of a multi-hop question


def to_evidence(cells: Mapping[str, Any]) -> tuple[Evidence, ...]:
    """From a row's cells, by field. A document named in its own column holds the items that name none."""
    docs = [item if isinstance(item, str) else as_ids(item) for item in _id_items(cells.get("doc_id"))]
    shared = {"doc_id": docs[0]} if len(docs) == 1 else {}
    objects, listed_files, listed_quotes = [], [], []
    for given in as_list(cells.get("evidence")):
        for item in as_list(given) if isinstance(given, str) else [given]:
            if not isinstance(item, str):
                objects.append(_item(shared | _own_keys(item)))
            elif FILE_NAME.search(item) and not _SENTENCE.search(item):
                listed_files += as_ids(item)
            else:
                listed_quotes.append(item)
    docs, quotes = [*docs, *listed_files], [*as_list(cells.get("quote")), *listed_quotes]
    if objects or (listed_files and listed_quotes):  # a list of files and quotes: an item each
        files = [_item({"doc_id": name}) for name in docs[len(shared) :]]
        return (*objects, *files, *(_item(shared | {"quote": quote}) for quote in quotes))
    return _paired(docs, quotes, cells) if docs or quotes else ()


def _paired(docs: list[Any], quotes: list[Any], cells: Mapping[str, Any]) -> tuple[Evidence, ...]:
    # People write "-" or "n/a" beside an unanswerable question.
    docs, quotes = ([item for item in part if str(item).strip().lower() not in ABSENT] for part in (docs, quotes))
    pages = _pages(cells.get("page"))
    if quotes:  # a quote finds its own place; documents and pages narrow it only where they pair up
        docs, pages = (part if len(part) in (1, len(quotes)) else [] for part in (docs, pages))
    elif len(docs) > 1 and len(pages) not in (0, len(docs)):
        raise ValueError(f"{len(docs)} documents do not pair up with {len(pages)} pages. Give one page to each")
    parts: dict[str, list[Any]] = {"doc_id": docs, "page": pages, "quote": quotes}
    shared = {field: cells.get(field) for field in ("start", "end", "grade")}
    return tuple(
        _item(shared | {field: part[index % len(part)] for field, part in parts.items() if part})
        for index in range(max(map(len, parts.values())))
    )


def as_ids(cell: Any) -> list[str]:
    return [name for item in _id_items(cell) if (name := as_text(item))]


def _id_items(cell: Any) -> list[Any]:
    items = as_list(cell)
    if isinstance(cell, str) and items == [cell]:
        parts = [part for part in map(str.strip, re.split(r"[\n;|,、]", cell.strip().strip("[]"))) if part]
        # A comma may belong to a name: "Terms, 2024.pdf" is one file, and "Paris, Texas" one title.
        files = [bool(FILE_NAME.search(part)) for part in parts]
        listed = all(files) or (not any(files) and all(re.search(r"\d", part) and " " not in part for part in parts))
        return parts if listed and len(parts) > 1 else [line for line in map(str.strip, cell.splitlines()) if line]
    return [item if isinstance(item, list | tuple) or hasattr(item, "__len__") else as_text(item) for item in items]


def _pages(cell: Any) -> list[int]:
    pages: list[int] = []
    for part in filter(None, (p.strip() for item in as_list(cell) for p in re.split("[,、;\n]", normalize(str(item))))):
        match = _PAGES.fullmatch(part)
        if match and 0 <= int(match[2] or match[1]) - int(match[1]) < 1000:
            pages += range(int(match[1]), int(match[2] or match[1]) + 1)
        elif part not in ABSENT:
            raise ValueError(f"{part!r:.40} is not a page. Write 4, or 4-6, or 4, 9")
    return pages


def _own_keys(item: Any) -> dict[str, Any]:
    if not isinstance(item, Mapping):
        raise ValueError(f"an item of evidence is a quote or an object, not a {type(item).__name__}")
    fields = {}
    for name, value in item.items():
        field = _KEYS.get(key(str(name)))
        if field and not is_blank(value):
            fields[field] = value
        elif not field and (meant := get_close_matches(str(name), POINTER_FIELDS[1:], 1, 0.75)):
            # Other keys are the user's own notes, but a slip in one of ours would change the meaning.
            raise ValueError(f"unknown key '{name}' in evidence. Write '{meant[0]}'")
    return fields


def _item(fields: Mapping[str, Any]) -> Evidence:
    named = fields.get("doc_id")
    docs = as_ids(named) if isinstance(named, list | tuple) else list(filter(None, [as_text(named)]))
    doc_id, anchor, *_ = *re.split(PAGE_AFTER_NAME, docs[0] if docs else "", flags=re.IGNORECASE), ""
    start, end, page = (
        as_integer(value) for value in (fields.get("start"), fields.get("end"), fields.get("page", anchor))
    )
    quote, grade = _HOP.sub("", as_text(fields.get("quote")) or "") or None, as_number(fields.get("grade"))
    if quote and start is None and (marked := _MARKED.fullmatch(quote)):
        quote = marked[1]
    if start is not None and end is None and quote:
        end = start + len(quote)
    if not doc_id and not quote:
        raise ValueError("evidence needs a doc_id or a quote")
    if (start, end) != (None, None) and (start is None or end is None or not 0 <= start < end):
        raise ValueError(f"evidence needs 0 <= start < end, not {start} and {end}")
    if page is not None and page < 1:
        raise ValueError(f"pages count from 1, so there is no page {page}")
    # Several ids in one item are alternatives, as in AutoRAG's inner lists.
    places = tuple(Span(name, 0, WHOLE) for name in docs) if len(docs) > 1 and not (quote or page or end) else ()
    return Evidence(doc_id or None, start, end, quote, page, 1 if grade is None else grade, places)


def to_json(item: Evidence) -> dict[str, Any]:
    alternatives = [place.doc_id for place in item.places] if len(item.places) > 1 and not item.is_span else None
    fields: dict[str, Any] = {"doc_id": alternatives or item.doc_id, "page": item.page, "start": item.start}
    fields |= {"end": item.end, "quote": item.quote, "grade": None if item.grade == 1 else item.grade}
    return {name: value for name, value in fields.items() if value is not None}
