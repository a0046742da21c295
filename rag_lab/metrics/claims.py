"""What an answer claims: its sentences, less formatting, citations, courtesies and "I could not find it"."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rag_lab.datasets.quotes import fold
from rag_lab.metrics.asides import declines, without_asides
from rag_lab.text import sentences

FILE_NAME = r"[\w./-]{1,120}\.(?:md|txt|pdf|docx?|html?|csv|xlsx?|pptx?|jsonl?|rst)(?![a-z])"
_PASSAGE = r"(?:(?:\^|(?:source|passage|doc|document|context|chunk|cite|ref)s?|資料|出典|文書)[ :：#]*)?\d{1,3}"
PASSAGE_NUMBERS = rf"{_PASSAGE}(?: ?[,，、–-] ?{_PASSAGE})*"
_LABEL = r"(?:(?:source|citation)s?|出典|出所|引用元?|参照元?|参考(?:資料|文献)) ?[:：]"
_INSIDE = r"[^\[\]【】()（）\n]{0,200}"
_CITATION = re.compile(
    rf"[\[［【]((?:{PASSAGE_NUMBERS})(?:(?::\d+)?†{_INSIDE})?)[\]］】](?!`)(?:\([^()\s]*\))?"
    rf"|[(（]((?![\d^]){PASSAGE_NUMBERS})[)）]"
    rf"|[\[【(（]{_LABEL}((?:[^\[\]【】()（）\n]|\[\d+\]){{1,200}})[\]】)）]"
    rf"|(?:\[{_INSIDE}\](?=\())?[\[【(（](?:see )?((?:[\w-]+ ){{0,4}}{FILE_NAME}{_INSIDE})[\]】)）](?:\([^()\s]*\))?"
    rf"|(?:^|(?<=[.。\n])|(?<=\. )){_LABEL}(?!.*[でま]す。)(.+|(?:\n+(?:[-・\[]|\d\.).*)+)"
    rf"|(?:according to|as stated in) ({FILE_NAME}|(?!\d){PASSAGE_NUMBERS})\b,?"
    rf"|(?<![\w./-])({FILE_NAME}|(?!\d){PASSAGE_NUMBERS}) ?によ(?:ると|れば)、?"
    r"|(?:(?<=[a-z]{3})|(?<=[.。]))([¹²³⁴-⁹]+)",  # not the power of m² or cm³
    re.IGNORECASE,
)
_SLOT = re.compile(r" ?\[(\d+)\]")
_CITED_PART = re.compile(r"(?:^|(?<=\d\]))[^\[]+(?: ?\[\d{9}\])+")
_BETWEEN_SLOTS = re.compile(r"(?<=\d\])(?:[,、] ?| and )(?=\[\d)")

_LIST_MARKER = re.compile(
    r"^[ \t>]*(?:[-*+] +|[・•●■◆※] *|(?:\d{1,2}[.．](?!\d)|[(（]?\d{1,2}[)）]|step \d{1,2}[:.]) *(?=\S))|[①-⑳]",
    re.MULTILINE | re.IGNORECASE,
)
_INLINE_MARKER = re.compile(r"(?<![^\s:：。、])[(（]?(\d)(?:\. |[)）] ?)(?=\S)")
_TABLE_HEAD = re.compile(r"^[^|\n]*\|.*\n[ |:]*---[ |:-]*$", re.MULTILINE)
_MARKUP = re.compile(r"```\w*|`|(?<![\w*])\*(?=\w)|(?<=\w)\*(?![\w*])|^[ \t]*[>|] *|\|$", re.MULTILINE)
_LINK = re.compile(r"\[([^\[\]\n]+)\]\([^()\s]+\)")
_HEADING = re.compile(
    r"#+ .*|【.*】|[^ ]{0,15}[:：]|(?!.*\b(?:is|are|was|were|gets?|has|have)\b.*\d)(?:\S+ ){1,4}\S+:"
    r"|\D*\b(?:here(?: is| are|'s)|following|follows?|steps)\b\D*:"
    r"|\D*(?:以下|次)の(?:通り|とおり|よう|手順|点|方法|ポイント)[^、\d]*"
    r"|.*(?:基づ[きい]|ご質問|以下に).*(?:回答|説明|お答え)(?:いた)?します。",
    re.IGNORECASE,
)
_LONGEST_HEADING = 500


class Statement(NamedTuple):
    text: str
    citations: tuple[str, ...]
    """What stood inside each citation, such as "1, 2" or "leave.pdf#page=4"."""
    footer: tuple[str, ...] = ()
    """Citations on lines of their own after it, which may serve any claim so far."""
    parts: tuple["Statement", ...] = ()
    """Each stretch of it that ends in citations."""


def split_claims(answer: str) -> list[str]:
    """The sentences of `answer` that assert something."""
    return [statement.text for statement in statements(answer)]


def is_refusal(answer: str, own_words: Sequence[str] = ()) -> bool:
    """Whether `answer` asserts nothing, or begins as its system's refusals do. "No." asserts something."""
    return not statements(answer) or any(fold(answer).startswith(fold(words)) for words in own_words)


def without_citations(text: str) -> str:
    return _CITATION.sub("", text)


def without_list_markers(text: str) -> str:
    """Numbers that run 1, 2, ... within a line are markers too."""
    lines = []
    for line in text.splitlines():
        found = "".join(_INLINE_MARKER.findall(line))
        is_list = len(found) > 1 and "123456789".startswith(found)
        lines.append(_INLINE_MARKER.sub("\n", line) if is_list else line)
    return _LIST_MARKER.sub("", "\n".join(lines))


@lru_cache(maxsize=4096)  # several metrics ask about each answer
def statements(answer: str) -> tuple[Statement, ...]:
    """Each claim with its citations."""
    cited: dict[str, str] = {}

    def set_aside(citation: re.Match[str]) -> str:
        # A numbered slot keeps the citation's own full stops from ending the sentence.
        slot = f"{len(cited):09}"
        cited[slot] = citation[citation.lastindex or 0].strip()
        return f"[{slot}]"

    def uncited(sentence: str) -> str:
        return _SLOT.sub(lambda slot: "" if slot[1] in cited else slot[0], sentence).strip()

    text = _CITATION.sub(set_aside, _TABLE_HEAD.sub("", answer.replace("’", "'").replace("**", "")))
    text = without_list_markers(_MARKUP.sub("", _LINK.sub(r"\1", text)))
    claims: list[Statement] = []
    headings: list[Statement] = []
    found = sentences(_BETWEEN_SLOTS.sub("", text))
    declined = any(declines(uncited(sentence)) for sentence in found)
    for sentence in found:
        bare, sources = uncited(sentence), tuple(cited[slot] for slot in _SLOT.findall(sentence) if slot in cited)
        if not any(map(str.isalnum, bare)) and not set(bare) & set("○×"):
            if claims:
                claims[-1] = claims[-1]._replace(footer=claims[-1].footer + sources)
            continue
        if claim := without_asides(bare, declined=declined):
            parts = tuple(
                Statement(uncited(part), tuple(filter(None, map(cited.get, _SLOT.findall(part)))))
                for part in _CITED_PART.findall(sentence)
            )
            is_heading = len(claim) <= _LONGEST_HEADING and _HEADING.fullmatch(claim)
            (headings if is_heading else claims).append(Statement(claim.lstrip("# "), sources, parts=parts))
    return tuple(claims if claims or declined else headings)
