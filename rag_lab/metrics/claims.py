"""What an answer claims: its sentences, less formatting, citations, courtesies and "I could not find it"."""

import re
from functools import lru_cache
from typing import NamedTuple

from rag_lab.text import sentences

FILE_NAME = r"[\w./-]{1,120}\.(?:md|txt|pdf|docx?|html?|csv|xlsx?|pptx?|jsonl?|rst)(?![a-z])"
PASSAGE_NUMBERS = (
    r"(?:(?:\^|(?:source|passage|doc|document|context|ref)s?|資料|出典|文書)[ :：#]*)?"
    r"\d{1,3}(?: ?[,，、–-] ?\d{1,3})*"
)
_LABEL = r"(?:(?:source|citation)s?|出典|出所|引用元?|参照元?|参考(?:資料|文献)?) ?[:：]"
_INSIDE = r"[^\[\]【】()（）\n]{0,200}"
_CITATION = re.compile(
    rf"[\[【]((?:{PASSAGE_NUMBERS})(?:(?::\d+)?†{_INSIDE})?)[\]】](?:\([^()\s]*\))?"
    rf"|[(（]((?![\d^]){PASSAGE_NUMBERS})[)）]"
    rf"|[\[【(（]{_LABEL}((?:[^\[\]【】()（）\n]|\[\d+\]){{1,200}})[\]】)）]"
    rf"|(?:\[{_INSIDE}\](?=\())?[\[【(（](?:see )?((?:[\w-]+ ){{0,4}}{FILE_NAME}{_INSIDE})[\]】)）](?:\([^()\s]*\))?"
    rf"|(?:^|(?<=[.。\n])|(?<=\. )){_LABEL}(.+|(?:\n+(?:[-・\[]|\d\.).*)+)"
    rf"|(?:according to|as stated in) ({FILE_NAME}|(?!\d){PASSAGE_NUMBERS})\b,?"
    rf"|(?<![\w./-])({FILE_NAME}|(?!\d){PASSAGE_NUMBERS}) ?によ(?:ると|れば)、?",
    re.IGNORECASE,
)
_SLOT = re.compile(r" ?\[(\d+)\]")

_LIST_MARKER = re.compile(
    r"^[ \t>]*(?:[-*+] +|[・•●■◆※] *|(?:\d{1,2}[.．](?!\d)|[(（]?\d{1,2}[)）]|step \d{1,2}[:.]) *(?=\S))|[①-⑳]",
    re.MULTILINE | re.IGNORECASE,
)
_INLINE_MARKER = re.compile(r"(?<![^\s:：。、])[(（]?(\d)(?:\. |[)）] ?)(?=\S)")
_TABLE_HEAD = re.compile(r"^.*\|.*\n[ |:]*---[ |:-]*$", re.MULTILINE)
_MARKUP = re.compile(r"```\w*|\*\*|`|(?<![\w*])\*(?=\w)|(?<=\w)\*(?![\w*])|^[ \t]*[>|] *|\|$", re.MULTILINE)
_LINK = re.compile(r"\[([^\[\]\n]+)\]\([^()\s]+\)")
_HEADING = re.compile(
    r"#+ .*|【.*】|[^ ]{0,15}[:：]|(?:\S+ ){1,4}\S+:|\D*\b(?:here(?: is| are|'s)|following|follows?|steps)\b\D*:"
    r"|\D*(?:以下|次)の(?:通り|とおり|よう|手順|点|方法|ポイント)[^、]*",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"(?:sure|certainly|of course|hello|hi|unfortunately|(?:i'm |i am )?(?:sorry|afraid)|(?:my )?apologies|i apologi[sz]e"
    r"|(?:that's a )?(?:great|good) question|you(?:'re| are) welcome|thanks|thank you|good luck)\W*$"
    r"|thank(?:s| you) for|(?:i )?hope (?:this|that|the)|(?:i'm|i am) (?:glad|happy|sorry) (?:to|i)\b"
    r"|(?:please )?let me know|if you have any (?:\w+ )?questions(?!.*(?:\d|contact))|(?:please )?feel free to ask"
    r"|(?:can|could|would|do|did|have|are|is there)\b.*\byou\b.*\?$"
    r"|(?:大変|誠に)?(?:申し訳(?:ありません|ございません)|すみません|恐れ入ります|残念です|承知(?:いた)?しました)\W*$"
    r"|ご質問ありがとう|.*(?:幸いです|お気軽に.{0,8}ください|いただけますか|でしょうか)\W*$",
    re.IGNORECASE,
)
# What a model says after declining is advice, and no answer.
_REFERRAL = re.compile(
    r"(?:\w+, )?(?:please|i (?:would )?(?:recommend|suggest)|you (?:may|might|could|should|can)|for (?:more|further))"
    r"\b\D*\b(?:contact|consult|check|ask|refer|reach|provid|rephras)\D*$|if you (?:can |could )?(?:provide|share)"
    r"|\D*(?:問い?合わ?せ|確認|相談)[^、]{0,8}(?:ください|[勧すめ]+します)\W*$",
    re.IGNORECASE,
)
_SOURCE = r"(?:context|document|documentation|passage|text|source|excerpt|snippet|material|information)s?"
_NOT = r"(?: not|n't) (?:\w+ly |seem to |appear to )?"
_SAY = r"(?:mention|specify|say|state|address|discuss|indicate|explain|describe)\b"
_DECLINE = re.compile(
    r"^\W*(?:unanswerable|unknown|n/a|no answer|not (?:found|available|provided|given|sure)|不明(?:です)?|回答不能)\W*$"
    r"|\b(?:is|answer:) unanswerable|^\W*unanswerable\b"
    r"|\b(?:i|we(?= could))(?:'m| am| was| do| did| can| could|)(?: ?not|n?'t| unable to) (?:able to )?(?:\w+ly )?"
    r"(?:know|find|answer|determine|say|tell|see|locate|help|provide|confirm|give|assist|sure|aware"
    r"|have\b.{0,40}\b(?:information|details?|data|knowledge|answer|access|context|specific|idea))"
    rf"|\b{_SOURCE}(?: (?:you )?(?:provided|given|above|retrieved|shared))? (?:do|does|did){_NOT}"
    rf"(?:{_SAY}|contain|provide|include|cover|give|offer|answer|list|have\b.{{0,30}}(?:information|details))"
    rf"|\b(?:handbook|policy|article|manual|it|they) (?:do|does){_NOT}(?:mention|specify|say|provide.{{0,20}} details)"
    rf"|\b(?:none|neither) of the (?:\w+ )?{_SOURCE} (?:{_SAY}|mentions|contain|provide|answer|specifies|says)"
    rf"|\b{_SOURCE} (?:says? nothing|(?:is|are) silent|makes? no mention|contains? no information)"
    r"|(?:^|\b(?:there(?: is| are|'s)|i have|i found) )(?:no|not enough|insufficient) (?:\w+ )?"
    r"(?:information|mention|details|idea)(?:\W*$| (?:about|on|of|in|regarding|to|as|available|(?:is |was )?(?:provided|given|found)))"
    rf"|(?:\bnot|n't) (?:be )?(?:\w+ly )?(?:(?:mentioned|specified|stated)\W*$|(?:\w+ ){{0,2}}in (?:any of )?the (?:\w+ )?{_SOURCE}\b)"
    r"|\b(?:cannot|can't|not possible to|impossible to|unable to) (?:be )?(?:answer|determine)(?:e?d)?"
    rf"(?:\W*$|.*\b(?:{_SOURCE}|question)\b)"
    r"|(?:(?:記載|記述|言及|明記|情報|説明)[はがも]?(?:特に|一切)?(?:あり|ござい|されてい|されており|含まれてい|提供されてい|不足してい|見つかり)?"
    r"|書かれてい|載ってい|触れられてい|見当たり|[分わ]かり|(?:答え|回答)(?:すること)?[はが]?(?:でき|られ|いたし)?"
    r"|(?:資料|文書|文脈|情報|コンテキスト).*(?:(?:確認|判断|特定|見つけ)(?:すること|ること)?[はが]?(?:でき|られ)|見つかり|含まれてい)"
    r"|見つかり(?=ませんで)|見つけられ|資料に[はも]?あり)(?:ません(?:でした)?|かねます|(?<=不足してい)ます|ら?ない(?:です)?|なし)(?:ため|ので)?\W*$"
    r"|(?:資料|文書|情報)から[はで]*不明です",
    re.IGNORECASE,
)
_CONTRAST = re.compile(r",? \b(?:but|however)\b,? |; |, (?=(?:it|they) do)|(?<=[すんた])が、", re.IGNORECASE)


class Statement(NamedTuple):
    text: str
    citations: tuple[str, ...]
    """What stood inside each citation, such as "1, 2" or "leave.pdf#page=4"."""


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
    """Each claim with its citations. A citation that stands alone belongs to the claim before it."""
    cited: list[str] = []

    def set_aside(citation: re.Match[str]) -> str:
        # A numbered slot keeps the citation's own full stops from ending the sentence.
        cited.append(citation[citation.lastindex or 0].strip())
        return f"[{len(cited) - 1}]"

    text = _MARKUP.sub("", _TABLE_HEAD.sub("", answer.replace("’", "'")))
    text = without_list_markers(_LINK.sub(r"\1", _CITATION.sub(set_aside, text)))
    claims: list[Statement] = []
    headings: list[Statement] = []
    declined = False
    for sentence in sentences(text):
        sources = tuple(cited[int(slot)] for slot in _SLOT.findall(sentence) if int(slot) < len(cited))
        bare = _SLOT.sub(lambda slot: "" if int(slot[1]) < len(cited) else slot[0], sentence).strip()
        if not any(map(str.isalnum, bare)) and not set(bare) & set("○×"):
            if claims:
                claims[-1] = Statement(claims[-1].text, claims[-1].citations + sources)
            continue
        clauses = [clause for clause in _CONTRAST.split(bare) if clause]
        kept = [clause for clause in clauses if not _DECLINE.search(clause)]
        declined = declined or len(kept) < len(clauses)
        kept = [clause for clause in kept if not (_COURTESY.match(clause) or (declined and _REFERRAL.match(clause)))]
        if kept:
            claim = bare if kept == clauses else ", ".join(kept)
            (headings if _HEADING.fullmatch(claim) else claims).append(Statement(claim.lstrip("# "), sources))
    return tuple(claims if claims or declined else headings)
