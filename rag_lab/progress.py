"""Notes and progress bars, on standard error: Papermill passes that on to the terminal as it comes."""

import sys
from typing import Any

from tqdm import tqdm


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def bar(label: str, total: int) -> "tqdm[Any]":
    """A bar that appears only if the work takes over a second."""
    return tqdm(total=total, desc=label, delay=1, mininterval=1, ncols=90, position=0, file=sys.stderr)
