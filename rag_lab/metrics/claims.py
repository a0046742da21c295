"""What an answer claims: its sentences, less formatting, citations, courtesies and "I could not find it"."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from rag_lab.text import sentences

FILE_NAME = r"[\w./-]{1,120}\.(?:md|txt|pdf|docx?|html?|csv|xlsx?|pptx?|jsonl?|rst)(?![a-z])"
PASSAGE_NUMBERS = (
    r"(?:(?:\^|(?:source|passage|doc|document|context|ref)s?|資料|出典|文書)[ :：#]*)?"
    r"\d{1,3}(?: ?[,，、–-] ?\d{1,3})*"
)
_LABEL = r"(?:(?:source|citation)s?|出典|出所|引用元?|参照元?|参考(?:資料|文献)) ?[:：]"
_INSIDE = r"[^\[\]【】()（）\n]{0,200}"
_CITATION = re.compile(
    rf"[\[［【]((?:{PASSAGE_NUMBERS})(?:(?::\d+)?†{_INSIDE})?)[\]］】](?!`)(?:\([^()\s]*\))?"
    rf"|[(（]((?![\d^]){PASSAGE_NUMBERS})[)）]"
    rf"|[\[【(（]{_LABEL}((?:[^\[\]【】()（）\n]|\[\d+\]){{1,200}})[\]】)）]"
    rf"|(?:\[{_INSIDE}\](?=\())?[\[【(（](?:see )?((?:[\w-]+ ){{0,4}}{FILE_NAME}{_INSIDE})[\]】)）](?:\([^()\s]*\))?"
    rf"|(?:^|(?<=[.。\n])|(?<=\. )){_LABEL}(?!.*[でま]す。)(.+|(?:\n+(?:[-・\[]|\d\.).*)+)"
    rf"|(?:according to|as stated in) ({FILE_NAME}|(?!\d){PASSAGE_NUMBERS})\b,?"
    rf"|(?<![\w./-])({FILE_NAME}|(?!\d){PASSAGE_NUMBERS}) ?によ(?:ると|れば)、?",
    re.IGNORECASE,
)
_SLOT = re.compile(r" ?\[(\d+)\]")
_BETWEEN_SLOTS = re.compile(r"(?<=\d\])(?:[,、] ?| and )(?=\[\d)")

_LIST_MARKER = re.compile(
    r"^[ \t>]*(?:[-*+] +|[・•●■◆※] *|(?:\d{1,2}[.．](?!\d)|[(（]?\d{1,2}[)）]|step \d{1,2}[:.]) *(?=\S))|[①-⑳]",
    re.MULTILINE | re.IGNORECASE,
)
_INLINE_MARKER = re.compile(r"(?<![^\s:：。、])[(（]?(\d)(?:\. |[)）] ?)(?=\S)")
_TABLE_HEAD = re.compile(r"^[^|\n]*\|.*\n[ |:]*---[ |:-]*$", re.MULTILINE)
_MARKUP = re.compile(r"```\w*|`|(?<![\w*])\*(?=\w)|(?<=\w)\*(?![\w*])|^[ \t]*[>|] *|\|$", re.MULTILINE)
_LINK = re.compile(r"\[([^\[\]\n]+)\]\([^()\s]+\)")
_SOURCE = r"(?:context|document|documentation|passage|text|source|excerpt|snippet|material|information)s?"
_SOURCE_JA = r"(?:資料|文書|文脈|文献|情報|コンテキスト)"
_GIVEN = r"(?:provided|given|above|retrieved|shared|available)"
_ATTRIBUTION = re.compile(
    rf"\b(?:according to|based on) the (?:{_GIVEN} )?{_SOURCE}(?: {_GIVEN})?, "
    rf"|^(?:提供された|与えられた|参考)?{_SOURCE_JA}(?:の記載)?に(?:よると|よれば|基づくと)、?",
    re.IGNORECASE,
)
_HEADING = re.compile(
    r"#+ .*|【.*】|[^ ]{0,15}[:：]|(?:\S+ ){1,4}\S+:|\D*\b(?:here(?: is| are|'s)|following|follows?|steps)\b\D*:"
    r"|\D*(?:以下|次)の(?:通り|とおり|よう|手順|点|方法|ポイント)[^、\d]*"
    r"|.*(?:基づ[きい]|ご質問|以下に).*(?:回答|説明|お答え)(?:いた)?します。",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"(?:sure|certainly|of course|hello|hi|unfortunately|(?:i'm |i am )?(?:sorry|afraid)|(?:my )?apologies"
    r"|i apologi[sz]e|(?:that's a )?(?:great|good) question|you(?:'re| are) welcome|thanks|thank you|good luck)\W*$"
    r"|thank(?:s| you) for|(?:i )?hope (?:this|that|the \w+) (?:help|answer)"
    r"|(?:i'm|i am) (?:glad|happy|sorry) (?:to|i)\b"
    r"|(?:please )?(?:let me know|feel free to ask)|if you have any (?:\w+ )?questions(?!.*(?:\d|contact))"
    r"|(?:can|could|would|do|did|have|are|is there)\b.*\byou\b.*\?$"
    r"|(?:大変|誠に)?(?:申し訳(?:ありません|ございません)|すみません|恐れ入ります|残念です|承知(?:いた)?しました)\W*$"
    r"|ご質問ありがとう|.*(?:幸いです|お気軽に.{0,8}ください|いただけますか|でしょうか)\W*$",
    re.IGNORECASE,
)
# Beside a refusal, neither advice on whom to ask nor a list of the sources' topics is an answer.
_EXCUSE = re.compile(
    r"(?:\w+, )?(?:please|i (?:would )?(?:recommend|suggest)|you (?:may|might|could|should|can)|for (?:more|further))"
    r"\b\D*\b(?:contact|consult|check|ask|refer|reach|provid|rephras)\D*$|if you (?:can |could )?(?:provide|share)"
    rf"|(?:it|they|the (?:{_GIVEN} )?{_SOURCE}) (?:only |mainly |primarily )?(?:discuss|cover|focus|describe|talk)"
    r"(?!.*(?:\d|\bthat\b))"
    r"|\D*(?:問い?合わ?せ|確認|相談)[^、]{0,8}(?:ください|(?:勧|すす)めします)\W*$"
    r"|.*(?:(?:記載|記述|説明)[はが]あります|(?<!こと)[はが](?:記載|説明|示)されています)\W*$",
    re.IGNORECASE,
)
_NOT = r"(?: not|n't) (?:\w+ly |seem to |appear to )?"
_SAY = r"(?:mention|specify|specifie|say|state|address|discuss|indicate|explain|describe)s?\b"
_DECLINE = re.compile(
    r"^\W*(?:unknown|n/a|no answer|not (?:found|provided|given|sure)|不明(?:です)?|回答不能)\W*$|\bunanswerable\b"
    r"|\b(?:i|we(?= could))(?:'m| am| was| do| did| can?| could)(?: ?not|n't| unable to) (?:able to )?(?:\w+ly )?"
    r"(?:know|find|answer|determine|say|tell|see|locate|help|provide|confirm|give|assist|sure|aware"
    r"|have\b.{0,40}\b(?:information|details?|data|knowledge|answer|access|context|specific|idea))"
    rf"|(?:^|the |these |this |{_GIVEN} ){_SOURCE}(?: (?:you )?{_GIVEN})? (?:do|does|did){_NOT}"
    rf"(?:{_SAY}|contain|provide|include|cover|give|offer|answer|list|have\b.{{0,30}}(?:information|details))"
    rf"|\b(?:handbook|policy|article|manual|it|they) (?:do|does){_NOT}"
    r"(?:mention|specify|say|(?:provide|contain|include).{0,20} (?:details|information))"
    rf"|\b(?:none|neither) of the (?:\w+ )?{_SOURCE} (?:{_SAY}|contain|provide|answer)"
    rf"|\b{_SOURCE} (?:says? nothing|(?:is|are) silent|makes? no mention|(?:contain|provide)s? no information)"
    r"|(?:^|\b(?:there(?: is| are|'s)|i have|i found) )(?:no|not enough|insufficient) (?:\w+ )?"
    r"(?:information|mention|details|idea)"
    rf"(?:\W*$| (?:about|on|of|in|regarding|to|as|(?:is |was )?(?:found|{_GIVEN}))\b)"
    r"|(?:\bnot|n't) (?:be )?(?:\w+ly )?(?:(?:mentioned|specified|stated)\W*$"
    r"|(?:(?:mention|specifi|stat|provid|cover|includ|address|contain|list)ed |found |given |available |present )?"
    rf"(?:anywhere )?in (?:any of )?the (?:{_GIVEN} )?(?:{_SOURCE}|handbook)(?: {_GIVEN})?\W*$)"
    r"|\b(?:cannot|can't|not possible to|impossible to|unable to) (?:be )?(?:answer|determine)(?:e?d)?"
    rf"(?:\W*$|.*\b(?:{_SOURCE}|question)\b)"
    # Japanese declines in the last predicate: "記載がない場合は無効です" is a fact.
    r"|(?:(?:記載|記述|言及|明記|情報|説明)[はがも]?(?:特に|一切)?"
    r"(?:あり|ござい|見つかり|(?:され|含まれ|提供され)て(?:い|おり))?"
    r"|(?:書かれ|載っ|触れられ)て(?:い|おり)|見当たり|[分わ]か[りら]|見つけられ|見つかり(?=ませんで)"
    r"|(?:答え|回答)(?:する)?(?:こと)?[はが]?(?:でき|られ|いたし|し(?=かね))?"
    rf"|(?:{_SOURCE_JA}(?:から|内|に)|ご質問).*(?:(?:確認|判断|特定|見つけ|導く)(?:す?る)?(?:こと)?[はが]?でき"
    rf"|見つかり|(?:含まれ|示され)て(?:い|おり))|{_SOURCE_JA}に[はも]?あり)"
    r"(?:ません(?:でした)?|かねます|ない|なし)(?:ため|ので)?(?:です)?\W*$"
    rf"|(?:{_SOURCE_JA}から[はで]*不明です|回答[はが]不可能です|情報が不足しています)\W*$",
    re.IGNORECASE,
)
_CONTRAST = re.compile(r"[,;]? \b(?:but|however)\b,? |; |, (?=(?:it|they) do)|(?<=[すんた])が、", re.IGNORECASE)
_LONGEST_ASIDE = 500
"""A longer clause is a claim. The limit also bounds the time that the patterns above can take."""


class Statement(NamedTuple):
    text: str
    citations: tuple[str, ...]
    """What stood inside each citation, such as "1, 2" or "leave.pdf#page=4"."""
    footer: tuple[str, ...] = ()
    """Citations on lines of their own after it, which may serve any claim so far."""


def split_claims(answer: str) -> list[str]:
    """The sentences of `answer` that assert something."""
    return [statement.text for statement in statements(answer)]


def is_refusal(answer: str) -> bool:
    """Whether `answer` asserts nothing. A partial answer, "No." and a negative fact all assert something."""
    return not statements(answer)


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

    text = _CITATION.sub(set_aside, _TABLE_HEAD.sub("", answer.replace("’", "'").replace("**", "")))
    text = without_list_markers(_MARKUP.sub("", _LINK.sub(r"\1", text)))
    claims: list[Statement] = []
    headings: list[Statement] = []
    declined = False
    for sentence in sentences(_BETWEEN_SLOTS.sub("", text)):
        sources = tuple(cited[slot] for slot in _SLOT.findall(sentence) if slot in cited)
        bare = _SLOT.sub(lambda slot: "" if slot[1] in cited else slot[0], sentence).strip()
        if not any(map(str.isalnum, bare)) and not set(bare) & set("○×"):
            if claims:
                claims[-1] = claims[-1]._replace(footer=claims[-1].footer + sources)
            continue
        bare = _ATTRIBUTION.sub("", bare)
        clauses = [clause for clause in _CONTRAST.split(bare) if clause]
        declined = declined or any(_is(_DECLINE.search, clause) for clause in clauses)
        asides = (_COURTESY.match, _DECLINE.search, _EXCUSE.match) if declined else (_COURTESY.match,)
        if kept := [clause for clause in clauses if not any(_is(aside, clause) for aside in asides)]:
            claim = bare if kept == clauses else ", ".join(kept)
            (headings if _is(_HEADING.fullmatch, claim) else claims).append(Statement(claim.lstrip("# "), sources))
    return tuple(claims if claims or declined else headings)


def _is(aside: Callable[[str], re.Match[str] | None], clause: str) -> bool:
    return len(clause) <= _LONGEST_ASIDE and aside(clause) is not None
