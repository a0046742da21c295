"""The errors that users see. Each names its cause and the mend, and carries the command's exit status."""

import difflib
from collections.abc import Iterable


class RagLabError(Exception):
    exit_status = 3

    def _render_traceback_(self) -> list[str]:
        """IPython's hook: a notebook shows the message alone."""
        return [f"{type(self).__name__}: {self}"]


class InputError(RagLabError, ValueError):
    """Bad input or usage."""

    exit_status = 2


class MeasurementError(RagLabError):
    """Nothing more can be measured: the provider refused, the budget ran out or a store is out of reach."""


class ReplyError(Exception):
    """One request gave no usable reply. Its score fails; the run goes on."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "Unknown ...": the nearest known name, or else the choices."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(choices[:40])}{', ...' if len(choices) > 40 else ''}."
