"""Notes and progress bars, on standard error: Papermill passes that on to the terminal as it comes."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

# Our libraries ask tqdm for notebook widgets, and it warns before drawing the plain bars that we want.
warnings.filterwarnings("ignore", "IProgress not found")

_hiding: list[None] = []


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def bar(label: str, total: int, items: Iterable[Any] | None = None) -> "tqdm[Any]":
    """A bar that appears only if the work takes over a second, and is wiped when it ends."""
    look: dict[str, Any] = {"delay": 1, "mininterval": 1, "ncols": 90, "position": 0, "leave": False}
    return tqdm(items, total=total, desc=label, file=sys.stderr, disable=bool(_hiding), **look)


@contextmanager
def hidden() -> Iterator[None]:
    """No bar that starts meanwhile, in any task, is drawn: a server's standard error is its log."""
    _hiding.append(None)
    try:
        yield
    finally:
        _hiding.pop()
