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
from rag_lab.metrics.numbers import missing_numbers
from rag_lab.records import Claim, Entailment, Score
from rag_lab.text import normalize, sentences, terms

ENTAILMENT_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
VERSION = 5
"""Part of the judge's identity: raise it with any change that can move a score."""

Entail = Callable[[Sequence[tuple[str, str]]], Awaitable[list[Entailment]]]
Pieces = Mapping[str, frozenset[str]]
"""The contexts' sentences in order, each with its terms."""
Finding = tuple[float, str]
"""A claim's support from 0 to 1, and the reason."""

# Sizes are in bytes of UTF-8, which follow the model's tokens in both languages.
_PIECE, _PREMISE = 360, 450
_SHORT_ANSWER = 6
"""An answer of so few terms, such as "25 days", means nothing without its question."""
_FORGIVEN = 0.6
"""The share of its missing words that a claim is forgiven when the model is sure that it is entailed."""
_SUPPORTED = 0.6
"""The support that a claim needs for the verdict "supported"."""

_FILLER = frozenset(
    terms(
        "a an the and or but if of to in on at by for with from as is are was were be been it its this that these "
        "those there their they them he she his her you your we our do does did have has had can could may might "
        "will would should also such which who what when where how than then so into about any s t not no cannot"
    )
)
_YES_OR_NO = re.compile(r"(?:yes|no|はい|いいえ)\W*", re.IGNORECASE)
_COPULA = re.compile(r"(?:です|でした|である)\W?$")
_HIRAGANA = re.compile("[ぁ-ん]+")
_NEGATION = re.compile(r"\b(?:no(?!,)|not(?! only)|never|cannot)\b|n['’]t\b|(?:ません(?:でした)?|ない|なかった)\W?$")
_NO_NEGATION = re.compile("なければ|しか[^し]|かもしれ")


async def faithfulness(question: str, answer: str, contexts: Sequence[str], entail: Entail) -> Score:
    """The mean support of the answer's claims, with a verdict and reason for each."""
    claims = split_claims(answer)
    # Beside its explanation, a bare "Yes." has nothing of its own to check.
    claims = [claim for claim in claims if not _YES_OR_NO.fullmatch(claim)] or claims
    if not claims:
        return Score.not_applicable("the answer makes no claim")
    pieces = {piece: held for context in contexts for piece, held in _pieces(context).items()}
    if not pieces:
        return Score.of_claims(tuple(Claim(claim, False, "there is no context") for claim in claims))

    is_short = len(claims) == 1 and len(terms(claims[0])) <= _SHORT_ANSWER
    findings: dict[str, Finding] = {}
    pairs: dict[str, tuple[str, str]] = {}
    for claim in claims:
        hypothesis = f"{question} {claim}".strip() if is_short else claim
        premise = _premise(hypothesis, pieces)
        if missing := missing_numbers(claim, [question, *contexts]):
            findings[claim] = 0.0, f"the contexts do not hold {', '.join(missing)}"
        elif not is_short and any(tuple(terms(claim)) in _verbatim(context) for context in contexts):
            findings[claim] = 1.0, "stands word for word in the contexts"
        elif is_negated_in(claim, premise):
            findings[claim] = 0.0, f"contradicted by: {premise}"
        else:
            pairs[claim] = premise, hypothesis
    results = await entail(list(pairs.values())) if pairs else []
    for (claim, (premise, _)), result in zip(pairs.items(), results, strict=True):
        findings[claim] = _weigh(claim, _overlap(claim, question, contexts), premise, result)

    found = [(claim, *findings[claim]) for claim in claims]
    score = Score.of_claims(tuple(Claim(claim, support >= _SUPPORTED, reason) for claim, support, reason in found))
    mean = fmean(support for _, support, _ in found)
    return replace(score, value=mean, reason=f"{score.reason}; mean support {mean:.2f}")


def coverage(claim: str, source: str) -> float:
    """The share of the claim's content words that `source` holds."""
    wanted = _keywords(claim)
    return len(wanted & _wording(source)) / max(len(wanted), 1)


def is_negated_in(claim: str, source: str) -> bool:
    """Whether `source` has this very sentence, but only with a negation added or taken away."""
    wanted = _keywords(claim)
    twins = [piece for piece in _pieces(source) if len(wanted & (held := _keywords(piece))) > 0.9 * len(wanted | held)]
    return bool(twins) and all(_is_negative(twin) != _is_negative(claim) for twin in twins)


def _weigh(claim: str, overlap: float, premise: str, result: Entailment) -> Finding:
    if is_yes_or_no := _YES_OR_NO.fullmatch(claim):
        evidence = result.entailed
    else:
        evidence = 1 - (1 - overlap) * (1 - _FORGIVEN * result.entailed)
    # The model also sees contradiction between sentences on different subjects.
    is_on_topic = is_yes_or_no or coverage(claim, premise) >= 0.5
    contradiction = min(max((result.contradicted - 0.5) / 0.4, 0), 1) if is_on_topic else 0
    support = evidence**2 * (3 - 2 * evidence) * (1 - contradiction)  # an S-curve: flat near 0 and near 1
    figures = f"support {support:.2f} (word overlap {overlap:.2f}, entailment {result.entailed:.2f})"
    return support, f"{figures}; {'contradicted by' if 1 - contradiction < _SUPPORTED else 'nearest text'}: {premise}"


def _overlap(claim: str, question: str, contexts: Sequence[str]) -> float:
    """The share of the claim's words and word pairs in the contexts. One found only in the question counts half."""
    wanted = _grams(_COPULA.sub("", claim))
    missing = wanted.difference(*map(_wording, contexts))
    return 1 - (len(missing) - len(missing & _wording(question)) / 2) / len(wanted) if wanted else 0.0


def _grams(text: str) -> set[str]:
    """Terms, and neighbouring spaced words, which do for English what character bigrams do for Japanese."""
    found = terms(text)
    return {*found, *(f"{one} {other}" for one, other in pairwise(found) if (one + other).isascii())}


def _keywords(text: str) -> set[str]:
    found = set(terms(_COPULA.sub("", text)))
    return {term for term in found - _FILLER if not _HIRAGANA.fullmatch(term)} or found


def _is_negative(sentence: str) -> bool:
    return bool(_NEGATION.search(normalize(sentence))) and not _NO_NEGATION.search(sentence)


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


@lru_cache(maxsize=256)  # a sweep retrieves the same passages many times
def _wording(source: str) -> frozenset[str]:
    """With single characters too, as the 日 of "20日" is part of a bigram in "20日の"."""
    return frozenset([*_grams(source), *(character for character in normalize(source) if not character.isascii())])


@lru_cache(maxsize=256)
def _verbatim(context: str) -> frozenset[tuple[str, ...]]:
    return frozenset(tuple(terms(claim)) for claim in split_claims(context))


@lru_cache(maxsize=256)
def _pieces(context: str) -> Pieces:
    """A long sentence becomes windows that overlap by half, so nothing is cut off."""
    found: list[str] = []
    for sentence in sentences(context):
        width = len(sentence) * _PIECE // len(sentence.encode())
        halves = textwrap.wrap(sentence, width // 2, drop_whitespace=False) if len(sentence) > width else []
        found += ["".join(window).strip() for window in pairwise(halves)] or [sentence]
    return {piece: frozenset(terms(piece)) for piece in found}
