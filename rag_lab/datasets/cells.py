"""What a cell says, whichever format it came in. A cell that cannot say it raises ValueError."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import Any

from rag_lab.datasets.files import unix_lines
from rag_lab.text import normalize

_YES = {"true", "yes", "y", "t", "1", "1.0", "はい", "○", "〇", "◯", "可", "可能", "あり"}
_NO = {"false", "no", "n", "f", "0", "0.0", "いいえ", "×", "✕", "否", "不可", "不可能", "なし"}
ABSENT = {"nan", "na", "n/a", "#n/a", "none", "null", "-", "－", "―", "なし"}
"""Written where there is no number or evidence. As an answer, each is text."""
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_PRINTED_ARRAY = re.compile(rf"\[(?:\s*+(?:{_STRING}))++\s*\]|\[ *\d++(?:\s++\d++)++\]")
_PRINTED_OBJECTS = re.compile(r"""\[(?:[A-Z]\w+\(\w+=|np\.\w+\()|(?:\[|\{'\w+': )(?:array|list)\(\[""")
_LIST_OF_TEXT = re.compile(r"""\[\s*(?:\{\s*)?["']""")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A column's name without its case, width, spaces and punctuation: goldAnswer is gold_answer."""
    return re.sub(r"[\W_]+", "", re.sub(r"#\s*$", "no", normalize(name)))  # "Question #" holds no questions


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and value != value)


def as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return unix_lines(value).strip() or None
    if is_blank(value):
        return None
    if isinstance(value, Mapping | list | tuple):
        raise ValueError(f"expected text, not a {type(value).__name__}")
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    return value.isoformat().removesuffix("T00:00:00") if isinstance(value, date) else str(value)


def as_number(value: Any) -> float | None:
    if is_blank(value) or (isinstance(value, str) and value.strip().lower() in ABSENT):
        return None
    try:
        # A comma before one or two digits can only be a decimal mark.
        number = float(re.sub(r",(?=\d\d?$)", ".", normalize(value)) if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        number = float("nan")
    if number - number != 0:
        raise ValueError(f"{value!r:.60} is not a plain number, such as 1234.5")
    return number


def as_integer(value: Any) -> int | None:
    if value is None or type(value) is int:
        return value
    number = as_number(value)
    if number is not None and not number.is_integer():
        raise ValueError(f"{value!r:.60} is not a whole number")
    return None if number is None else int(number)


def as_flag(value: Any) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    if is_blank(value):
        return None
    word = normalize(str(value)).strip()
    if word not in _YES and word not in _NO:
        raise ValueError(f"{value!r:.60} is neither true nor false")
    return word in _YES


def as_list(value: Any) -> list[Any]:
    """A list, or a JSON or Python literal of one. Anything else is a single item."""
    if value is None:
        return []
    if isinstance(value, str):
        value = _literal(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    return [item for item in (value if isinstance(value, list | tuple) else [value]) if not is_blank(item)]


def _literal(cell: str) -> Any:
    text = cell.strip()
    if not text.startswith(("[", "{")):
        return cell
    if _PRINTED_ARRAY.fullmatch(text):  # NumPy prints no commas, and Python would join the strings
        text = f"[{','.join(re.findall(_STRING + '|[0-9]+', text))}]"
    for parse in (json.JSONDecoder(strict=False).decode, _python_literal):
        try:
            parsed = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return parsed if isinstance(parsed, list | dict) else cell
    if _PRINTED_OBJECTS.match(text):
        raise ValueError(f"{text[:40]!r}... is how Python prints objects. Save the table as JSON Lines or Parquet")
    if _LIST_OF_TEXT.match(text) and (text.endswith("]") or "]" not in text):
        raise ValueError(
            f"{text[:40]!r}... starts as a list but is cut off or malformed (Excel cuts a cell at 32,767 characters). "
            "Write the list as JSON"
        )
    return cell


def _python_literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of stray backslashes
        return ast.literal_eval(text)
