"""Numbers by their value, however they are written."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

from rag_lab.metrics.claims import split_claims, without_citations, without_list_markers
from rag_lab.records import Claim, Score
from rag_lab.text import normalize

_UNITS = "zero|one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_ORDINALS = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth"
_KANJI = "〇一二三四五六七八九"
_VALUES = {word: value for value, word in enumerate(f"{_UNITS}|{_TEENS}".split("|"))} | {
    word: 10 * tens for tens, word in enumerate(_TENS.split("|"), 2)
}
_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "億": 10**8, "兆": 10**12, "hundred": 100}
_SCALES |= {"thousand": 1000, "k": 1000, "million": 10**6, "billion": 10**9, "bn": 10**9, "trillion": 10**12}
# These may stand for a number in a context, but in an answer they seldom are one.
_IMPLIED = {word: value for value, word in enumerate(_ORDINALS.split("|"), 1)}
_IMPLIED |= {"one": 1, "once": 1, "twice": 2, "dozen": 12, "一": 1}
_IMPLIED_WORD = re.compile(rf"\b(?:{_ORDINALS}|(?<!no )one(?! of|')|once|twice|dozen)\b|一(?=[つ度枚本通台冊])")
_MONTH_NAME = re.compile(rf"\b(?:{_MONTHS.title()})\b(?! (?:I|we|you)\b)")
_MONTH_NUMBER = re.compile(r"(?<!\d)\d\d?(?=月|/\d)|(?<=\d/)\d\d?|(?<=\d{4}[.-])\d\d?")
_AFTERNOON = re.compile(r"(?<![\d:])\d\d?(?=(?::\d\d)? ?p\.?m\b)|(?<=午後)\d\d?")
_POINTER = re.compile(
    r"(?:\b(?:pp?\.|pages?|sections?|articles?|chapters?|clauses?|source|passage)|§) ?\d[\d.–-]*"
    r"|第?[\d一二三四五六七八九十]{1,4}(?:ページ|頁|[条章項](?![件目]))"
)
_SHORT_SCALE = re.compile(r"([$£€]\d[\d.,]{0,20}) ?([mb])\b")

_FIGURE = r"(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,28}|(?<!\S)(?=\.\d))(?:\.\d+)?"
_LARGE = r"(?: (?:hundred|thousand|million|billion|trillion))"
_SMALL = rf"(?:(?:{_TENS})(?:[ -](?:{_UNITS}))?|{_TEENS}|{_UNITS})\b"
_COUNTER = "[円日年月週時人名回個件倍割歳階泊条%]|分間|分以|[かヶカ]月|営業日|パーセント"
_NUMBER = re.compile(
    r"(?P<version>(?<!\d)\d+(?:\.\d+){2,})"
    r"|(?:(?<![0-9a-z%年月日時分円)-])(?<!\d )[-−])?"
    rf"(?:(?:{_FIGURE}[十百千万億兆]{{1,2}}){{1,8}}(?:{_FIGURE})?|{_FIGURE}(?:{_LARGE}{{1,2}}|(?:k|bn)(?![a-z]))?)"
    rf"|\b(?!one\b(?!{_LARGE}| (?:day|week|month|year|hour)))"
    rf"(?:{_SMALL}{_LARGE}{{1,2}}(?: and)? (?={_SMALL})){{0,6}}{_SMALL}{_LARGE}{{0,2}}"
    # A kanji numeral needs its counter: 一般, 十分 and 千葉 are words.
    rf"|(?<![数何唯同統第])(?!一時(?!間)|一人ひとり)[{_KANJI}十百千][{_KANJI}十百千万億兆]{{0,20}}(?={_COUNTER})"
)
_PART = re.compile(r"[\d.]+|[a-z]+|[十百千万億兆]")
_DIGITS = str.maketrans(_KANJI, "0123456789", ",")
_WHOLE_HOUR = re.compile(r"(?<=\d):00(?!\d)")

Number = Decimal | str
"""A value, a version such as "6.15.0", or a month's name."""


def numeric_accuracy(answer: str, contexts: Sequence[str]) -> Score:
    """The share of the answer's distinct numbers that the contexts hold."""
    text = _without_pointers("\n".join(split_claims(answer)))
    stated, missing = _stated(text).values(), missing_numbers(text, contexts)
    if not stated:
        return Score.not_applicable("the answer has no number")
    claims = tuple(
        Claim(number, number not in missing, "not in the contexts" if number in missing else "in the contexts")
        for number in stated
    )
    held = len(stated) - len(missing)
    reason = f"{held} of {len(stated)} numbers are in the contexts" + (f"; not {', '.join(missing)}" if missing else "")
    return Score(held / len(stated), reason, claims=claims)


def missing_numbers(claim: str, sources: Sequence[str]) -> list[str]:
    """The numbers of `claim` that no source holds, as they are written."""
    plain = _without_pointers(claim)
    months = {int(month) for month in _MONTH_NUMBER.findall(plain)}
    forms: dict[Number, Number] = {Decimal(at): name for at, name in enumerate(_MONTHS.split("|"), 1) if at in months}
    forms |= {Decimal(hour): Decimal(hour) + 12 for hour in _AFTERNOON.findall(plain)}
    return [
        written
        for value, written in _stated(plain).items()
        if all(_held(each).isdisjoint((value, forms.get(value))) for each in sources)
    ]


def _without_pointers(text: str) -> str:
    """In brackets, "p. 4" and "第15条" say where to look, and are no claim."""
    return re.sub(r"\([^()]{1,200}\)", lambda aside: _POINTER.sub("", aside[0]), normalize(text))


def _stated(text: str) -> dict[Number, str]:
    """Each distinct number in `text`, and how it is written there."""
    text = _WHOLE_HOUR.sub("", normalize(text))
    text = _SHORT_SCALE.sub(lambda money: f"{money[1]} {money[2]}illion", text)
    return {
        match["version"] or _value(match[0]) * (10 if text.startswith("割", match.end()) else 1): match[0]  # 3割 is 30%
        for match in _NUMBER.finditer(text)
    }


@lru_cache(maxsize=4096)  # a sweep retrieves the same passages many times
def _held(context: str) -> frozenset[Number]:
    """The numbers that `context` can vouch for: those it states, "twice" for 2, 5 pm for 17, and months by name."""
    text = normalize(without_list_markers(without_citations(context)))
    implied = [_IMPLIED[word] for word in _IMPLIED_WORD.findall(text)]
    implied += [int(hour) + 12 for hour in _AFTERNOON.findall(text)]
    return frozenset([*_stated(text), *map(Decimal, implied), *map(str.lower, _MONTH_NAME.findall(context))])


def _value(written: str) -> Decimal:
    """A scale multiplies all the smaller parts before it: 1億2千万 is 1 x 10^8 + (2 x 1000) x 10^4."""
    parts: list[Decimal] = []
    for part in _PART.findall(written.translate(_DIGITS)):
        if scale := _SCALES.get(part):
            smaller = [value for value in parts if value < scale] or [Decimal(1)]
            if parts and part.isascii() and parts[-1] >= scale:  # "1500 thousand"
                smaller = [parts.pop()]
            parts = [*(value for value in parts if value >= scale), sum(smaller, Decimal()) * scale]
        elif part != "and":
            parts.append(Decimal(_VALUES.get(part, part)))
    return sum(parts, Decimal()) * (-1 if written[0] in "-−" else 1)
