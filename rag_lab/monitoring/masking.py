"""Replace personal data with labels. One value has one label in all the texts of a request, so support survives."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

Rule = Callable[[str], str] | re.Pattern[str]

# One character for one, so that offsets in the folded text hold in the original.
_FOLD = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_FOLD |= dict.fromkeys(map(ord, "\u3000\u00a0\u202f\u2009"), ord(" ")) | dict.fromkeys(map(ord, "‐‑‒–—―−ーｰ"), ord("-"))

_LETTER = "A-Za-z0-9À-ɏ"
_EMAIL = re.compile(rf"[{_LETTER}][{_LETTER}._%+'-]{{0,63}}@(?:[{_LETTER}-]{{1,63}}\.){{1,8}}[A-Za-z]{{2,24}}")
_START, _END = r"(?<![\d$£€¥￥])", r"(?!\d)"
_GAP = r"[ .()-]{0,3}"
_PHONE = re.compile(
    rf"(?=[\d+(]){_START}(?!(?<=\d\.)\d{{9}})(?:"
    rf"\+81{_GAP}(?:0{_GAP})?(?:[5789]0|\d)(?:{_GAP}\d){{8}}"
    rf"|\+(?:44{_GAP}(?:0{_GAP})?|1{_GAP})\d(?:{_GAP}\d){{9}}"
    r"|\+[1-9]\d{0,2}(?:[ -]?\(\d{1,4}\))?(?:[ -]?\d){6,12}"
    rf"|(?P<home>\(?0[1-9]\d{{0,3}}{_GAP}\d{{1,4}}{_GAP}\d{{3,4}})"  # Japan, Britain and others that dial a 0
    r"|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"  # North America
    rf"|(?P<bare>\d{{10,11}})){_END}"
)
_CARD = re.compile(
    rf"(?=\d){_START}(?<!\d\.)(?:\d{{4}}( ?[ .-] ?)(?:\d{{4}}\1\d{{4}}\1\d{{4}}|\d{{6}}\1\d{{4,5}})|\d{{14,19}}){_END}"
)
_PHONE_WORD = re.compile(r"\b(?:tel|call|mobile|cell|fax)|phone|電話|携帯|連絡先", re.IGNORECASE)
_CARD_WORD = re.compile(r"card|カ-ド", re.IGNORECASE)
_YEARS_OR_AMOUNTS = re.compile(r"(?:(?:19\d\d|20\d\d|[1-9]\d[05]0)[ -]?){4}")
_DIGIT_RUN = re.compile(rf"\(?\d(?:{_GAP}\d){{6,}}")


class _Found(NamedTuple):
    start: int
    end: int
    kind: str
    value: str


def mask(texts: Sequence[str], rules: Sequence[Rule] = ()) -> list[str]:
    """Mask the texts of one request together. A rule is a pattern to mask too, or a function that runs afterwards."""
    texts = [text.encode(errors="replace").decode() for text in texts]  # a lone surrogate cannot be stored
    folded = [text.translate(_FOLD) for text in texts]
    found = [list(_find(text, plain, rules)) for text, plain in zip(texts, folded, strict=True)]
    numbers = {each.value[-7:]: each for some in found for each in some if each.kind in ("PHONE", "CARD")}
    for plain, some in zip(folded, found, strict=True):
        for run in _DIGIT_RUN.finditer(plain if numbers else ""):  # a known number, in a form that alone looks harmless
            if (known := numbers.get(_digits(run[0])[-7:])) and known.value.endswith(_digits(run[0])):
                some.append(known._replace(start=run.start(), end=run.end()))
    # An answer may say "the card ending 4242". Those digits are out already, and the label must still vouch for them.
    quoted = {
        run[0]
        for plain, some in zip(folded, found, strict=True)
        for run in re.finditer(r"(?<!\d)\d{4}(?!\d)", _replace(plain, some, lambda _: " ") if numbers else "")
    }
    labels: dict[tuple[str, str], str] = {}

    def label(each: _Found) -> str:
        known = numbers.get(each.value[-7:]) if each.kind in ("PHONE", "CARD") else None
        each = known if known and _same_number(known.value, each.value) else each
        ending = f" ending {each.value[-4:]}" if known and each.value[-4:] in quoted else ""
        return labels.setdefault((each.kind, each.value), f"[{each.kind}_{_letters(len(labels))}{ending}]")

    masked = [_replace(text, some, label) for text, some in zip(texts, found, strict=True)]
    for rule in rules:
        if callable(rule):
            masked = [str.__str__(rule(text)) for text in masked]  # anything but text raises TypeError
    return masked


def _find(text: str, plain: str, rules: Sequence[Rule]) -> Iterator[_Found]:
    for match in _EMAIL.finditer(plain if "@" in plain else ""):
        yield _Found(*match.span(), "EMAIL", match[0].lower())
    for kind, pattern, accepts in (("CARD", _CARD, _is_card), ("PHONE", _PHONE, _is_phone)):
        at = 0
        while number := pattern.search(plain, at):
            at = number.start() + 1  # a rejected match may overlap a true one
            if accepts(number, plain[max(0, number.start() - 30) : number.start()]):
                yield _Found(*number.span(), kind, _digits(number[0]))
                at = number.end()
    for rule in rules:
        if isinstance(rule, re.Pattern):
            matches = [*rule.finditer(text), *rule.finditer(plain)]
            yield from (_Found(*each.span(), "PRIVATE", each[0].translate(_FOLD)) for each in matches if each[0])


def _is_phone(match: re.Match[str], before: str) -> bool:
    if match["bare"]:
        return bool(_PHONE_WORD.search(before))
    length = sum(map(str.isdigit, match[0]))
    return length in (10, 11) if match["home"] else length >= 10


def _is_card(match: re.Match[str], before: str) -> bool:
    digits = re.sub(r"\D", "", match[0])
    luhn = sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    if match[1] and _YEARS_OR_AMOUNTS.fullmatch(match[0]):
        return False
    return (luhn % 10 == 0 and "22" <= digits[:2] < "70") or match[1] == "-" or bool(_CARD_WORD.search(before))


def _digits(written: str) -> str:
    return re.sub(r"\D", "", re.sub(r"^(\+(?:81|44)\D*)0|\(0\)", r"\1", written)).lstrip("0")


def _same_number(one: str, other: str) -> bool:
    """With and without the code of its country or area."""
    return one.endswith(other) or other.endswith(one)


def _letters(index: int) -> str:
    """A, B, ... Z, AA: a digit in a label would count as a number that the answer states."""
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _replace(text: str, found: list[_Found], label: Callable[[_Found], str]) -> str:
    pieces, at = [], 0
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if each.start >= at:
            pieces += [text[at : each.start], label(each)]
        at = max(at, each.end)
    return "".join([*pieces, text[at:]])
