"""Faithfulness without a key: word overlap and an entailment model, claim by claim.

Overlap finds invented content, which the model often misses; the model finds paraphrase and contradiction,
which overlap cannot. docs/local-judge.md says how the constants were chosen and how well they do.
"""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from statistics import fmean

from rag_lab.metrics.claims import split_claims
from rag_lab.metrics.numbers import Number, held_numbers, stated_numbers
from rag_lab.records import Claim, Entailment, Score
from rag_lab.text import normalize, sentences, terms

ENTAILMENT_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
VERSION = 2
"""Part of the judge's identity: raise it with any change that can move a score."""

Entail = Callable[[Sequence[tuple[str, str]]], Awaitable[list[Entailment]]]
Pieces = Mapping[str, frozenset[str]]
"""The contexts' sentences in order, each with its terms."""
Finding = tuple[float, str]
"""A claim's support from 0 to 1, and the reason."""

# Sizes are in bytes of UTF-8, which follow the model's tokens in both languages.
_PIECE, _PREMISE = 360, 450
_SHORT_ANSWER = 6

_FILLER = frozenset(
    terms(
        "a an the and or but if of to in on at by for with from as is are was were be been it its this that these "
        "those there their they them he she his her you your we our do does did have has had can could may might "
        "will would should also such which who what when where how than then so into about any s t not no cannot"
    )
)
_YES_OR_NO = re.compile(r"(?:yes|no|はい|いいえ)\W*", re.IGNORECASE)
_HIRAGANA = re.compile("[ぁ-ん]+")
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|neither|none)\b|n['’]t\b|(?:ません(?:でした)?|ない|なかった)(?=\W*$)")


async def faithfulness(question: str, answer: str, contexts: Sequence[str], entail: Entail) -> Score:
    """The expected share of the answer's claims that `contexts` support, with a verdict and reason for each."""
    claims = split_claims(answer)
    # Beside its explanation, a bare "Yes." has nothing of its own to check.
    claims = [claim for claim in claims if not _YES_OR_NO.fullmatch(claim)] or claims
    if not claims:
        return Score.not_applicable("the answer makes no claim")
    pieces = {piece: held for context in contexts for piece, held in _pieces(context).items()}
    if not pieces:
        return Score.of_claims(tuple(Claim(claim, False, "there is no context") for claim in claims))

    is_short = len(claims) == 1 and len(terms(claims[0])) <= _SHORT_ANSWER
    hypotheses = {claim: f"{question} {claim}".strip() if is_short else claim for claim in claims}
    numbers = frozenset[Number]().union(*map(held_numbers, [question, *contexts]))
    premises = {claim: _premise(hypothesis, pieces) for claim, hypothesis in hypotheses.items()}
    findings = {claim: _settle(claim, premises[claim], numbers, is_short) for claim in claims}
    if unsettled := [claim for claim, finding in findings.items() if finding is None]:
        results = await entail([(premises[claim], hypotheses[claim]) for claim in unsettled])
        known = frozenset[str]().union(*pieces.values())
        for claim, result in zip(unsettled, results, strict=True):
            findings[claim] = _weigh(claim, question, known, premises[claim], result)

    found = [(claim, *finding) for claim in claims if (finding := findings[claim])]
    score = Score.of_claims(tuple(Claim(claim, support >= 0.5, reason) for claim, support, reason in found))
    expected = fmean(support for _, support, _ in found)
    return replace(score, value=expected, reason=f"{score.reason}; mean support {expected:.2f}")


def _settle(claim: str, premise: str, numbers: frozenset[Number], is_short: bool) -> Finding | None:
    """What needs no model."""
    if any(terms(claim) == terms(sentence) for sentence in sentences(premise)) and not is_short:
        return 1.0, "stands word for word in the contexts"
    return None


def _weigh(claim: str, question: str, known: frozenset[str], premise: str, result: Entailment) -> Finding:
    wanted = set(terms(claim))
    overlap = len(wanted & known) / max(len(wanted), 1)
    support = min(max((overlap + 0.3 * result.entailed - 0.2) / 0.8, 0), 1) * (1 - result.contradicted)
    return support, f"word overlap {overlap:.2f}, entailment {result.entailed:.2f}"


def _premise(hypothesis: str, pieces: Pieces) -> str:
    """The few sentences that between them hold the most of its words, a rare word counting for more."""
    wanted = set(terms(hypothesis))
    holders = Counter(term for held in pieces.values() for term in held & wanted)
    weight = {term: math.log(1 + len(pieces) / count) for term, count in holders.items()}
    enough = 0.15 * math.fsum(weight.values())
    chosen: list[str] = []
    while True:
        gain, _, best = max(
            (math.fsum(weight[term] for term in held & wanted), -len(piece), piece) for piece, held in pieces.items()
        )
        if chosen and (gain <= enough or len(" ".join([*chosen, best]).encode()) > _PREMISE):
            return " ".join(piece for piece in pieces if piece in chosen)
        chosen.append(best)
        wanted -= pieces[best]


def coverage(claim: str, source: str) -> float:
    """The share of the claim's content words that `source` holds."""
    wanted = _keywords(claim)
    return len(wanted & set(terms(source))) / max(len(wanted), 1)


def is_negated_in(claim: str, source: str) -> bool:
    """Whether `source` has this very sentence, but only with a negation added or taken away."""
    wanted = _keywords(claim)
    twins = [piece for piece in _pieces(source) if len(wanted & (held := _keywords(piece))) > 0.7 * len(wanted | held)]
    return bool(twins) and all(_is_negative(twin) != _is_negative(claim) for twin in twins)


def _keywords(text: str) -> set[str]:
    found = set(terms(text))
    return {term for term in found - _FILLER if not _HIRAGANA.fullmatch(term)} or found


def _is_negative(sentence: str) -> bool:
    return _NEGATION.search(normalize(sentence)) is not None


@lru_cache(maxsize=1024)  # a sweep retrieves the same passages many times
def _pieces(context: str) -> Pieces:
    """A long sentence becomes windows that overlap by half, so nothing is cut off."""
    found: list[str] = []
    for sentence in sentences(context):
        width = len(sentence) * _PIECE // len(sentence.encode())
        halves = textwrap.wrap(sentence, width // 2, drop_whitespace=False) if len(sentence) > width else []
        found += ["".join(window).strip() for window in pairwise(halves)] or [sentence]
    return {piece: frozenset(terms(piece)) for piece in found}
