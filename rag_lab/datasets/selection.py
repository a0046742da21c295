"""Which questions an evaluation uses."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, islice

from rag_lab.errors import InputError, suggest
from rag_lab.records import Case
from rag_lab.text import normalize


def select(
    cases: Sequence[Case],
    *,
    category: Sequence[str] = (),
    difficulty: Sequence[str] = (),
    sample: int | None = None,
    seed: int = 0,
) -> list[Case]:
    """Accepted cases, in their own order. A sample keeps the shares of each category and of the unanswerable."""
    accepted = chosen = [case for case in cases if not case.draft]
    if not accepted:
        raise InputError("Every question is still a draft. Review them, then run `rag-lab data accept`.")
    for field, names in (("category", category), ("difficulty", difficulty)):
        if wanted := _labels(accepted, field, [names] if isinstance(names, str) else names) if names else None:
            chosen = [case for case in chosen if getattr(case, field) in wanted]
    if not chosen:
        raise InputError("No question has both that category and that difficulty. See `rag-lab data summary`.")
    if sample is not None and sample < 1:
        raise InputError(f"sample must be 1 or more, not {sample}.")
    return chosen if sample is None or sample >= len(chosen) else _sample(chosen, sample, seed)


def held_back_ids(cases: Sequence[Case], share: float, seed: int) -> set[str]:
    """About `share` of the ids. Each question's own text decides, so additions move none and copies stay together."""
    if not 0 <= share <= 1:
        raise InputError(f"The share to hold back must be between 0 and 1, not {share}.")
    return {case.id for case in cases if _draw("held back", seed, " ".join(normalize(case.question).split())) < share}


def _labels(cases: Sequence[Case], field: str, names: Sequence[str]) -> set[str]:
    known = {getattr(case, field) for case in cases} - {None}
    for name in names:
        if normalize(name) not in map(normalize, known):
            hint = suggest(name, known) if known else f"The test set has no {field} column."
            raise InputError(f"No question has the {field} '{name}'. {hint}")
    return {label for label in known if normalize(label) in map(normalize, names)}


def _sample(cases: list[Case], size: int, seed: int) -> list[Case]:
    """
    Every case has the same chance, and every share is kept: the places are dealt out systematically over the strata.

    Each stratum then gives its first cases in a seeded order, so a larger sample holds nearly all of a smaller one.
    """

    def stratum(case: Case) -> tuple[bool, float]:
        return case.answerable, _draw("stratum", seed, case.category)

    ordered = sorted(cases, key=lambda case: (stratum(case), _draw("sample", seed, case.id)))
    offset = int(_draw("offset", seed) * len(cases))
    places = Counter(stratum(ordered[(offset + step * len(cases)) // size]) for step in range(size))
    picked = {case.id for key, group in groupby(ordered, stratum) for case in islice(group, places[key])}
    return [case for case in cases if case.id in picked]


def _draw(*parts: object) -> float:
    """A number in [0, 1) that depends on `parts` alone."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:6]) / 2**48
