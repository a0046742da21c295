"""
HTML from templates/, with users' text escaped.

A template extends base.html and fills the blocks `title` and `content`. It renders as a whole page, or with
`fragment=True` as a piece for `_repr_html_`. Several of the formatting functions below are also filters.
"""

import base64
import re
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

ABSENT = "–"


def number(value: float | None, digits: int = 3) -> str:
    if value is None or pd.isna(value):
        return ABSENT
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{digits}f}"


def signed(value: float | None, digits: int = 3) -> str:
    return ("+" if value is not None and value > 0 else "") + number(value, digits)


def percent(value: float | None) -> str:
    if value is None or pd.isna(value):
        return ABSENT
    return f"{value:.1%}" if 0 < value < 0.01 or 0.99 < value < 1 else f"{value:.0%}"


def seconds(value: float | None) -> str:
    if value is None or pd.isna(value):
        return ABSENT
    if value < 0.01:
        return f"{value * 1000:.2g} ms" if value < 0.00995 else "10 ms"
    return f"{value * 1000:.0f} ms" if value < 0.9995 else f"{value:,.2f} s"


def dollars(value: float | None) -> str:
    if value is None or pd.isna(value):
        return "unknown"
    if 0 < value < 0.01:
        return f"${float(f'{value:.2g}'):.9f}".rstrip("0")
    return f"${value:,.2f}" if value else "$0"


def between(low: float, high: float, joint: str = " to ") -> str:
    """An interval, with a third digit where two would blur it. Empty if there is none."""
    digits = 3 if high - low < 0.05 else 2
    joint = " to " if low < 0 else joint
    return "" if pd.isna(low) else f"{number(low, digits)}{joint}{number(high, digits)}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def amount(name: str, value: float | None) -> str:
    """A summary column's value, in that column's unit."""
    if name == "latency" or name.startswith("latency_p"):
        return seconds(value)
    return dollars(value) if name.endswith("_usd") else number(value, 0 if name == "context_chars" else 3)


def show(name: str, value: float, *, sign: bool = False) -> str:
    """As `amount`, for what may be a difference."""
    if pd.isna(value):
        return ABSENT
    text = amount(name, size := abs(round(value, 10)))
    return text if not size else f"-{text}" if value < 0 else f"+{text}" if sign else text


def roughly(count: int) -> str:
    return f"about {float(f'{count:.2g}'):,.0f}"


def ticks(text: str) -> Markup:
    """Escaped text, with `this` set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def data_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


_ENVIRONMENT = Environment(
    loader=PackageLoader("rag_lab.analysis"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {each.__name__: each for each in (number, signed, percent, dollars, roughly, ticks, data_uri)}


def render(template: str, *, fragment: bool = False, **context: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(fragment=fragment, **context)
