"""An outside system's contexts as passages."""

from collections.abc import Iterable, Mapping
from typing import Any

from rag_lab.datasets.cells import as_integer, as_number, as_text, is_blank
from rag_lab.records import Passage

_TEXT = ("text", "page_content", "content", "contents")
_DOC_ID = ("doc_id", "source", "doc_uri", "document_name", "document_id", "file_name", "filename", "chunk_id", "id")


def to_passages(value: Any) -> tuple[Passage, ...]:
    """One string, or a list of strings, mappings or LangChain documents. Anything else raises ValueError."""
    if isinstance(value, str | Mapping | Passage) or hasattr(value, "page_content"):
        value = [value]
    if isinstance(value, bytes | set | frozenset) or not isinstance(value, Iterable):
        raise ValueError(f"contexts must be a list, best first, not {type(value).__name__}")
    return tuple(_passage(item) for item in value if not (isinstance(item, str) and is_blank(item)))


def _passage(item: Any) -> Passage:
    if isinstance(item, str):
        return Passage(item)
    if isinstance(item, Passage):
        return item
    if isinstance(item, tuple) and len(item) == 2 and hasattr(item[0], "page_content"):  # a search "with score"
        return _passage({**_fields(item[0]), "score": item[1]})
    if hasattr(item, "page_content"):
        item = _fields(item)
    if not isinstance(item, Mapping):
        raise ValueError(f"a context must be a string, a mapping or a LangChain document, not {type(item).__name__}")
    metadata = item["metadata"] if isinstance(item.get("metadata"), Mapping) else {}
    fields = {**metadata, **item}
    text, doc_id = _first(item, _TEXT), as_text(_first(fields, _DOC_ID))
    if not isinstance(text, str) and not (text is None and doc_id and set(item) <= {*_DOC_ID, "page", "score"}):
        raise ValueError(
            f"a context needs a string under 'text'; this one has {', '.join(map(str, item)) or 'no keys'}"
        )
    text = text or ""
    page = as_integer(item.get("page"))
    if page is None and "page_content" in item and (index := as_integer(metadata.get("page"))) is not None:
        page = index + 1  # LangChain's PDF loaders count from 0
    elif page is None:
        page = as_integer(_first(fields, ("page", "page_number")))
    start, end = as_integer(fields.get("start")), as_integer(fields.get("end"))
    if start is None and page is None:  # on a page, start_index counts from the page and not the document
        index = as_integer(fields.get("start_index"))
        start = None if index == -1 else index  # LangChain's "not found"
    if start is not None and end is None:
        end = start + len(text)
    if end is not None and (start is None or not 0 <= start <= end):
        raise ValueError(f"a context's offsets must have 0 <= start <= end, not {start} and {end}")
    return Passage(text, doc_id, start, end, page, as_number(_first(fields, ("score", "relevance_score"))))


def _fields(document: Any) -> dict[str, Any]:
    metadata = getattr(document, "metadata", None) or {}
    own_id = {"id": document.id} if getattr(document, "id", None) else {}
    return {"page_content": document.page_content, "metadata": metadata, **own_id}


def _first(fields: Mapping[str, Any], names: Iterable[str]) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)
