"""The nouns that cross module borders."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple, Self


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    text: str
    page_starts: tuple[int, ...] = ()
    """The offset at which each page begins; empty for a document without pages."""

    def page_at(self, offset: int) -> int | None:
        """Pages count from 1."""
        return bisect_right(self.page_starts, offset) or None


class Span(NamedTuple):
    doc_id: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Evidence:
    """A place in a document, never a chunk: offsets, a quote, a page or the whole document."""

    doc_id: str | None = None
    start: int | None = None
    end: int | None = None
    quote: str | None = None
    page: int | None = None
    grade: float = 1
    places: tuple[Span, ...] = ()
    """Where it stands in the corpus, once located. Any one of them satisfies it."""

    @property
    def is_span(self) -> bool:
        """A span must be more than half covered; a page or document is found at its first passage."""
        return self.quote is not None or self.start is not None


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    question: str
    references: tuple[str, ...] = ()
    category: str | None = None
    difficulty: str | None = None
    answerable: bool = True
    evidence: tuple[Evidence, ...] = ()
    source: str | None = None
    created_at: str | None = None
    draft: bool = False
    """A draft stays out of evaluations until a person accepts it."""


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    doc_id: str | None = None
    start: int | None = None
    end: int | None = None
    page: int | None = None
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Output:
    """What a pipeline gave for one question."""

    answer: str | None = None
    passages: tuple[Passage, ...] = ()
    """What the generator saw, best first."""
    latency: float | None = None
    failure: str | None = None
    """Why the pipeline gave nothing."""

    @property
    def contexts(self) -> list[str]:
        return [passage.text for passage in self.passages]


@dataclass(frozen=True, slots=True)
class Claim:
    text: str
    supported: bool
    reason: str


@dataclass(frozen=True, slots=True)
class Score:
    """A value, not applicable (no value), or failed (no value and `failed`), with the reason."""

    value: float | None
    reason: str = ""
    failed: bool = False
    claims: tuple[Claim, ...] = ()

    @classmethod
    def not_applicable(cls, reason: str) -> Self:
        return cls(None, f"not applicable: {reason}")

    @classmethod
    def failure(cls, reason: str) -> Self:
        return cls(None, f"failed: {reason}", failed=True)

    @classmethod
    def of_claims(cls, claims: tuple[Claim, ...]) -> Self:
        """The share of `claims` that are supported."""
        supported = sum(claim.supported for claim in claims)
        return cls(supported / len(claims), f"{supported} of {len(claims)} claims supported", claims=claims)


class Entailment(NamedTuple):
    """An entailment model's probabilities for one premise and hypothesis."""

    entailed: float
    contradicted: float
