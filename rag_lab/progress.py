"""Notes and progress bars, on standard error: Papermill passes that on to the terminal as it comes."""

import sys
import warnings
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

# Our libraries ask tqdm for notebook widgets, and it warns before drawing the plain bars that we want.
warnings.filterwarnings("ignore", "IProgress not found")


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def bar(label: str, total: int, items: Iterable[Any] | None = None) -> "tqdm[Any]":
    """A bar that appears only if the work takes over a second."""
    return tqdm(items, total=total, desc=label, delay=1, mininterval=1, ncols=90, position=0, file=sys.stderr)
