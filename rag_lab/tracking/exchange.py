"""What a trace records."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rag_lab.records import Passage, Score


@dataclass(frozen=True)
class Exchange:
    """One question, what the pipeline made of it, and its scores."""

    question: str
    answer: str | None
    passages: Sequence[Passage]
    scores: Mapping[str, Score]
    judges: Mapping[str, str | None] = field(default_factory=dict)
    """Who gave each score; "human" for a user's signal, and nobody for one that code computed."""
    seconds: float = 0
    search_seconds: float = 0
    failure: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    started: float = field(default_factory=time.time)
    run_id: str | None = None
