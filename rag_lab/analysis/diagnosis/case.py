"""One question in full: passages with the evidence highlighted, and the answer with unsupported claims marked."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rag_lab.analysis.html import number, render
from rag_lab.analysis.results import Results, Run
from rag_lab.datasets.quotes import QuoteFinder
from rag_lab.records import Document
from rag_lab.text import UNSPACED

Pieces = list[tuple[str, bool]]
"""A text cut into consecutive pieces, each marked or not."""
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_MOST_SKIPPED = 30
"""Words of citations and links that may stand inside one claim."""


@dataclass(frozen=True)
class PassageView:
    source: str
    pieces: Pieces
    holds_evidence: bool


@dataclass(frozen=True, repr=False)
class CaseView:
    run: str
    case_id: str
    question: str
    cause: str | None
    try_next: str | None
    reference: str | None
    answer: Pieces
    claims: list[dict[str, Any]]
    evidence: list[tuple[str, str | None]]
    """Where each item stands, and its quote."""
    passages: list[PassageView]
    scores: list[tuple[str, str, str]]
    """Metric, value and reason."""
    remarks: list[str]

    def _repr_html_(self) -> str:
        return render("diagnosis_case.html", fragment=True, case=self)

    def __repr__(self) -> str:
        lines = [f"Question {self.case_id} ({self.run}): {self.question}", f"Cause: {self.cause or 'none'}"]
        lines += [f"Answer: {_bracketed(self.answer)}"] if self.answer else []
        lines += [f"Reference: {self.reference}"] if self.reference else []
        lines += [f"Evidence in {source}" + (f": {quote}" if quote else "") for source, quote in self.evidence]
        lines += [f"{rank}. {p.source}: {_bracketed(p.pieces)}" for rank, p in enumerate(self.passages, 1)]
        return "\n".join([*lines, *self.remarks])


def view_case(results: Results, run: Run, series: pd.Series, try_next: str | None) -> CaseView:
    results.require_passages()
    row = _present(series)
    evidence, claims = json.loads(row.get("evidence", "[]")), json.loads(row.get("faithfulness_claims", "[]"))
    answer, ids = row.get("answer", ""), list(row.get("passage_ids", ()))
    passages = results.passages[results.passages["passage_id"].isin(ids)].set_index("passage_id")
    return CaseView(
        run=run.name,
        case_id=row["case_id"],
        question=row["question"],
        cause=row.get("cause"),
        try_next=try_next,
        reference=row.get("reference"),
        answer=_cut(answer, [_find_claim(answer, claim["text"]) for claim in claims if not claim["supported"]]),
        claims=claims,
        evidence=[(_source(item), item.get("quote")) for item in evidence],
        passages=[_view_passage(_present(passages.loc[at]), evidence) for at in ids],
        scores=[
            (name, number(row.get(name), 2), row.get(f"{name}_reason", ""))
            for name in results.metrics
            if name in series
        ],
        remarks=_remarks(row),
    )


def _present(row: Any) -> dict[str, Any]:
    return {str(name): value for name, value in row.dropna().items()}


def _remarks(row: dict[str, Any]) -> list[str]:
    remarks = [] if row["answerable"] else ["The documents do not answer this question."]
    if "failure" in row:
        remarks.append(f"The pipeline failed: {row['failure']}")
    elif row.get("evidence_rank", math.inf) < math.inf:
        remarks.append(f"All the evidence is found by rank {row['evidence_rank']:.0f}.")
    if row.get("truncated"):
        remarks.append("The prompt was cut to the model's window, so the model did not see all of the passages.")
    return remarks


def _source(item: dict[str, Any]) -> str:
    document = item.get("doc_id") or ", ".join(dict.fromkeys(place[0] for place in item.get("places") or ()))
    return (document or "an unnamed document") + (f", page {item['page']:.0f}" if item.get("page") else "")


def _view_passage(passage: dict[str, Any], evidence: list[dict[str, Any]]) -> PassageView:
    text, spans, named = passage["text"], [], False
    for item in evidence:
        if item.get("places") and {"doc_id", "start"} <= passage.keys():
            offset = int(passage["start"])
            spans += [(start - offset, end - offset) for doc, start, end in item["places"] if doc == passage["doc_id"]]
        elif item.get("quote"):
            spans += [(start, end) for _, start, end in QuoteFinder([Document("", text)]).find(item["quote"])]
        elif not item.get("places") and item.get("doc_id") == passage.get("doc_id"):
            named |= item.get("page") in (None, passage.get("page"))
    pieces = _cut(text, spans)
    return PassageView(_source(passage), pieces, named or any(marked for _, marked in pieces))


def _find_claim(answer: str, claim: str) -> tuple[int, int]:
    """The shortest stretch that holds the claim's words in order: a judge leaves out citations and Markdown."""
    if (start := answer.find(claim)) >= 0:
        return start, start + len(claim)
    wanted, words, spans = _WORD.findall(claim.casefold()), list(_WORD.finditer(answer)), []
    for at, first in enumerate(words):
        if [first[0].casefold()] == wanted[:1]:
            near = iter(words[at : at + len(wanted) + _MOST_SKIPPED])
            *_, last = (next((word for word in near if word[0].casefold() == each), None) for each in wanted)
            spans += [(first.start(), last.end())] if last else []
    return min(spans, key=lambda span: span[1] - span[0], default=(0, 0))


def _cut(text: str, spans: list[tuple[int, int]]) -> Pieces:
    pieces, done = [], 0
    for start, end in sorted(spans):
        start, end = max(start, done), min(end, len(text))
        if start < end:
            pieces += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [piece for piece in [*pieces, (text[done:], False)] if piece[0]]


def _bracketed(pieces: Pieces) -> str:
    return " ".join("".join(f"[[{text}]]" if marked else text for text, marked in pieces).split())
