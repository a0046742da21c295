"""An answer against its references: SQuAD's F1 and exact match (Rajpurkar et al. 2016).

Japanese and Chinese are compared by character, as in JSQuAD and CMRC.
"""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence

from rag_lab.metrics.claims import without_citations
from rag_lab.text import UNSPACED, normalize

_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
# SQuAD drops these too, and so takes 3.5 for 35, -5 for 5 and 10-20 for 1020.
_PART_OF_NUMBER = re.compile(r"(?<=\d)\.(?=\d)|(?<![\w-])-(?=\d)")
_BETWEEN_NUMBERS = re.compile(r"(?<=\d)[-–—/:~〜](?=\d)")
_TOKEN = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def answer_f1(answer: str, references: Sequence[str]) -> float:
    """The best token F1 over `references`, of which there must be at least one."""
    tokens = Counter(_tokens(answer))
    return max(_f1(tokens, Counter(_tokens(reference))) for reference in references)


def exact_match(answer: str, references: Sequence[str]) -> float:
    """1 if `answer` is one of `references`, apart from case, width, punctuation, articles and citations."""
    return float(_tokens(answer) in map(_tokens, references))


def _tokens(text: str) -> list[str]:
    plain = _BETWEEN_NUMBERS.sub(" ", normalize(without_citations(text)))
    kept = {mark.start() for mark in _PART_OF_NUMBER.finditer(plain)}
    bare = "".join(
        character
        for at, character in enumerate(plain)
        if at in kept or (character not in string.punctuation and unicodedata.category(character)[0] != "P")
    )
    # An answer such as "A" or "○" is compared as it stands, lest it equal an empty one.
    return _TOKEN.findall(_ARTICLE.sub(" ", bare)) or bare.split() or text.split()


def _f1(answer: Counter[str], reference: Counter[str]) -> float:
    size = answer.total() + reference.total()
    return 2 * (answer & reference).total() / size if size else 1.0
