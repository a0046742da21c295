"""Words and sentences, in spaced and unspaced scripts alike."""

import operator
import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

UNSPACED = "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
"""Kana, Han and Hangul, as the inside of a character class."""
RUNS = re.compile(f"([{UNSPACED}]+)|([^\\W_{UNSPACED}]+)")
"""Matches (a run of unspaced script, or "") and (a spaced word, or "")."""

_KANA = re.compile("[\u3041-\u30fa]")
_SENTENCE_END = re.compile(
    r"(?<![。！？｡])[。！？｡]+(?![。！？｡」』）])(?:\s?\[\d+\])*"
    rf"|(?<=[{UNSPACED}])[．!?]+(?![．!?」』）)])"
    r"|(?<![.!?])[.!?]+[\"'”’)]*(?:\s?\[\d+\])*(?=\s|$)"
    r"|\n"
)
_NOT_AN_END = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|Inc|Ltd|Co|Fig|vs|approx|e\.g|i\.e|(?:[A-Z]\.)*[A-Z])|^\s*\d{1,2})\.$"
)
_GOES_ON = re.compile(r"(?<=\b[ap]\.m\.) [a-z(]|(?<=\betc\.) [a-z(]|(?:(?<=\bp\.)|(?<=\bpp\.)|(?<=\w No\.)) \d")
_STEMMER, _STEMMER_LOCK = Stemmer.Stemmer("english", 0), threading.Lock()


def normalize(text: str) -> str:
    """Fold width and letter case."""
    return unicodedata.normalize("NFKC", text).lower()


@lru_cache(maxsize=1 << 18)
def stem(word: str) -> str:
    with _STEMMER_LOCK:  # the stemmer keeps state between calls
        return str(_STEMMER.stemWord(word))


def terms(text: str) -> list[str]:
    """Stemmed words, and character bigrams where the script has no spaces."""
    found: list[str] = []
    for run, word in RUNS.findall(normalize(text)):
        if word:
            found.append(stem(word))
        elif len(run) == 1:
            found.append(run)
        else:
            found += map(operator.add, run, run[1:])
    return found


def sentences(text: str) -> list[str]:
    """Each sentence, exactly as it stands in `text`. A line break also ends one."""
    found, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        if end.group() == "." and _NOT_AN_END.search(text[max(start, end.start() - 12) : end.end()]):
            continue
        if _GOES_ON.match(text, end.end()):
            continue
        found.append(text[start : end.end()])
        start = end.end()
    return [stripped for sentence in [*found, text[start:]] if (stripped := sentence.strip())]


def is_japanese(text: str) -> bool:
    return _KANA.search(text) is not None


def estimate_tokens(text: str) -> int:
    """About four ASCII characters a token, and a token for each other character."""
    ascii_length = len(text.encode("ascii", "ignore"))
    return (ascii_length + 3) // 4 + len(text) - ascii_length
