"""What a test set holds, and what in it would mislead an evaluation."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rag_lab import progress
from rag_lab.datasets.cases import read_cases, read_rows
from rag_lab.datasets.corpus import read_corpus
from rag_lab.datasets.evidence import Locator, name_case
from rag_lab.datasets.tables import Notify
from rag_lab.records import Case, Document, Evidence
from rag_lab.text import terms

COPIES_AT = 0.8
"""A question copies its evidence when this share of its content words stand there."""
_FEWEST_WORDS = 4
_EXPLAINED = 200  # seeking the nearest passage takes a moment
_FUNCTION_WORDS = frozenset(
    terms(
        "a an and are as at be by can did do does for from had has have how i in is it long many much my of on or s "
        "that the their there to was were what when where which who whom why will with"
    )
)
_GRAMMAR = re.compile("[\u3041-\u309f何]")
_ADVICE = {
    "lost evidence": "An evaluation refuses the set until this evidence is mended.",
    "contradiction": "Drop the evidence, or mark the question answerable.",
    "duplicate": "A repeated question counts twice and makes the intervals look narrower than they are.",
    "copies its evidence": "Shared words flatter keyword search. Reword these as a user would ask them.",
    "no evidence": "Retrieval metrics leave these out.",
    "no unanswerable questions": "Without some, nothing shows whether the pipeline invents answers.",
    "drafts": "They stay out of evaluations until `rag-lab data accept`.",
}


class Finding(NamedTuple):
    kind: str
    case_id: str | None
    message: str

    @property
    def is_error(self) -> bool:
        return self.kind in ("lost evidence", "contradiction")


class _Printable:
    def __repr__(self) -> str:
        """A notebook shows what the terminal does."""
        return str(self)


@dataclass(frozen=True, repr=False)
class Checkup(_Printable):
    questions: int
    findings: tuple[Finding, ...]
    corpus_checked: bool

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    def text(self, most: int | None = 10) -> str:
        """At most `most` findings of each kind."""
        lines = []
        for kind, advice in _ADVICE.items():
            if found := [finding for finding in self.findings if finding.kind == kind]:
                lines.append(f"{'Error' if found[0].is_error else 'Warning'}: {kind}. {advice}")
                lines += [f"  {finding.message}" for finding in found[:most]]
                lines += [f"  and {len(found) - most:,} more (--all lists them)"] if most and len(found) > most else []
        errors = len(self.errors)
        lines.append(f"Questions: {self.questions:,}. Errors: {errors:,}. Warnings: {len(self.findings) - errors:,}.")
        return "\n".join(lines) + ("" if self.corpus_checked else " Give --corpus to check the evidence too.")

    def __str__(self) -> str:
        return self.text()


@dataclass(frozen=True, repr=False)
class Summary(_Printable):
    """Everything but `drafts` counts accepted questions only."""

    questions: int
    drafts: int
    unanswerable: int
    with_reference: int
    with_evidence: int
    categories: Mapping[str, int]
    difficulties: Mapping[str, int]
    sources: Mapping[str, int]

    def __str__(self) -> str:
        lines = [
            f"Questions: {self.questions:,}" + (f" (and {self.drafts:,} still in draft)" if self.drafts else ""),
            f"  {self.with_reference:6,}  with a reference",
            f"  {self.with_evidence:6,}  with evidence",
            f"  {self.unanswerable:6,}  unanswerable",
        ]
        for title, counts in ("Category", self.categories), ("Difficulty", self.difficulties), ("Source", self.sources):
            if set(counts) - {"(none)"}:
                lines += [f"{title}:", *(f"  {count:6,}  {label}" for label, count in list(counts.items())[:30])]
                lines += [f"          and {len(counts) - 30:,} more"] if len(counts) > 30 else []
        return "\n".join(lines)


def summarize_questions(
    source: Any, *, columns: Mapping[str, str] | None = None, sheet: str | None = None, notify: Notify = progress.note
) -> Summary:
    everything = read_cases(source, columns=columns, sheet=sheet, notify=notify)
    cases = [case for case in everything if not case.draft]

    def tally(field: str) -> dict[str, int]:
        return dict(Counter(getattr(case, field) or "(none)" for case in cases).most_common())

    return Summary(
        questions=len(cases),
        drafts=len(everything) - len(cases),
        unanswerable=sum(not case.answerable for case in cases),
        with_reference=sum(bool(case.references) for case in cases),
        with_evidence=sum(bool(_graded(case)) for case in cases),
        categories=tally("category"),
        difficulties=tally("difficulty"),
        sources=tally("source"),
    )


def check_questions(
    source: Any,
    corpus: str | Path | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    notify: Notify = progress.note,
) -> Checkup:
    """Find duplicates, lost evidence, copied wording and gaps. Drafts are checked too."""
    cases, rows = read_rows(source, columns=columns, sheet=sheet, notify=notify)
    places = {case.id: f"{row.table.unit} {row.number}" for case, row in zip(cases, rows, strict=False)}
    documents = None if corpus is None else read_corpus(corpus, notify=notify)
    findings = [*_duplicates(cases, places), *_of_evidence(cases, documents, places)]
    if all(case.answerable for case in cases):
        findings.append(Finding("no unanswerable questions", None, "Add about one in ten, with answerable: false."))
    if drafts := [case.id for case in cases if case.draft]:
        findings.append(Finding("drafts", None, f"{len(drafts):,} to review: {', '.join(drafts):.200}"))
    return Checkup(len(cases), tuple(findings), documents is not None)


def content_words(text: str) -> set[str]:
    return {term for term in terms(text) if term not in _FUNCTION_WORDS and not _GRAMMAR.search(term)}


def copied_share(question: str, evidence: str) -> float:
    """The share of the question's content words that stand in its evidence."""
    words = content_words(question)
    return len(words & content_words(evidence)) / len(words) if words else 0.0


def wording(question: str) -> tuple[str, ...]:
    """The same for two questions that differ only in case, width, punctuation or inflection."""
    return tuple(terms(question)) or (question,)


def _graded(case: Case) -> list[Evidence]:
    return [item for item in case.evidence if item.grade > 0]


def _duplicates(cases: Sequence[Case], places: Mapping[str, str]) -> Iterator[Finding]:
    groups = defaultdict(list)
    for case in cases:
        groups[wording(case.question)].append(case)
    for first, *copies in groups.values():
        for case in copies:
            differs = ", with another reference" if case.references != first.references else ""
            original = places.get(first.id, f"question {first.id}")
            yield Finding("duplicate", case.id, f"{name_case(case, places)} repeats {original}{differs}.")


def _of_evidence(
    cases: Sequence[Case], documents: Sequence[Document] | None, places: Mapping[str, str]
) -> Iterator[Finding]:
    locator, texts, lost = Locator(documents or ()), {document.id: document.text for document in documents or ()}, 0
    for case in cases:
        name, quotes = name_case(case, places), []
        for item in _graded(case):
            if documents is None:
                quotes.append(item.quote or "")
            elif (found := locator.find(item)) is None:
                lost += 1
                why = locator.explain(item) if lost <= _EXPLAINED else f"{item.doc_id or 'its quote'} is not found."
                yield Finding("lost evidence", case.id, f"{name}: {why}")
            elif found.is_span:
                doc_id, start, end = found.places[0]
                quotes.append(_whole_sentences(texts[doc_id], start, end))
        share = copied_share(case.question, "\n".join(quotes))
        if share >= COPIES_AT and len(content_words(case.question)) >= _FEWEST_WORDS:
            yield Finding("copies its evidence", case.id, f"{name} takes {share:.0%} of its words from its evidence.")
        if case.answerable and not _graded(case):
            yield Finding("no evidence", case.id, f"{name} has none.")
        elif not case.answerable and _graded(case):
            yield Finding("contradiction", case.id, f"{name} is unanswerable but has evidence.")


def _whole_sentences(text: str, start: int, end: int) -> str:
    """A question copies the sentence around a short answer, not the answer."""
    before = re.split(r"[.!?]\s|[。\n]", text[max(0, start - 400) : start])[-1]
    after = re.split(r"[.!?]\s|[。\n]", text[end - 1 : end + 400])[0]
    return before + text[start:end] + after[1:]
