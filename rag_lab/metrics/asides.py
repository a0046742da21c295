"""The parts of an answer that claim nothing: courtesies, "I could not find it", and the excuses that go with it."""

import re
from collections.abc import Iterator
from functools import lru_cache

_SOURCE = (
    r"(?:(?:context|document|documentation|passage|text|source|excerpt|snippet|material|information|chunk)s?"
    r"|knowledge ?base|search results?|handbook|faqs?)"
)
_SOURCE_JA = r"(?:資料|文書|文脈|文献|情報|コンテキスト|コンテクスト|ドキュメント|ナレッジ(?:ベース)?|検索結果)"
_GIVEN = r"(?:provided|given|above|retrieved|shared|available|supplied|attached)"
_ANY_SOURCE = rf"(?:{_SOURCE}|{_GIVEN} (?:content|data|results?|articles?|files?|records))"
_THE_SOURCE = rf"(?:any (?:of )?)?(?:(?:the|these|this|my|our|your) )?(?:{_GIVEN} )?{_ANY_SOURCE}"
_IN_SOURCE = (
    rf"(?:in|from|within|by) {_THE_SOURCE}(?: (?:you )?{_GIVEN}| (?:that )?i (?:have|was given))?(?: to me| here)?"
)

_OPENING = re.compile(
    rf"\b(?:according to|based on) the (?:{_GIVEN} )?{_SOURCE}(?: {_GIVEN})?, "
    rf"|^(?:提供された|与えられた|参考)?{_SOURCE_JA}(?:の記載)?に(?:よると|よれば|基づくと)、?"
    r"|^thank(?:s| you) for [^,]{1,40}, (?!and )"
    r"|^i(?:'m| am) (?:glad|happy|pleased|sorry) to (?:confirm|say|report|(?:tell|inform) you|let you know) that ",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"(?:sure|certainly|of course|hello|hi|hmm+|unfortunately|(?:i'm |i am )?(?:sorry|afraid)|(?:my )?apologies"
    r"|i apologi[sz]e(?: for \D*)?|(?:that's a )?(?:great|good) question|you(?:'re| are) welcome|thanks|thank you"
    r"|good luck)\W*$"
    r"|thank(?:s| you) for|(?:i )?hope (?:this|that|the \w+) (?:help|answer)"
    r"|(?:i'm|i am|i'd be|i would be) (?:glad|happy|sorry) (?:to|i)\b"
    r"|(?:please )?(?:let me know|feel free to ask)|if you have any (?:\w+ )?questions(?!.*(?:\d|contact))"
    r"|(?:can|could|would|do|did|have|are|is there)\b.*\byou\b.*\?$"
    r"|(?:大変|誠に)?(?:申し訳(?:ありません|ございません|ないです)|すみません|ごめんなさい|恐れ入ります|残念です"
    r"|承知(?:いた)?しました)\W*$"
    r"|ご質問ありがとう|\D*(?:幸いです|お気軽に.{0,8}ください|いただけますか|でしょうか)\W*$",
    re.IGNORECASE,
)
# Beside a refusal, neither advice on whom to ask nor a list of the sources' topics is an answer.
_EXCUSE = re.compile(
    r"(?:\w+, )?(?:please|try|i(?: would|'d)? (?:recommend|suggest)|you (?:may|might|could|should|can)"
    r"|for (?:more|further))\b\D*\b(?:contact|consult|check|ask|refer|reach|provid|rephras|try)\D*$"
    r"|if you (?:can |could )?(?:provide|share)|i(?:'ve| have)? (?:search|look|check|review)ed\b"
    rf"|(?:it|they|{_THE_SOURCE}) (?:only |mainly |primarily )?(?:discuss|cover|focus|describe|talk|(?:is|are) about)"
    r"(?!.*(?:\d|\bthat\b))"
    r"|\D*(?:問い?合わ?せ|確認|相談|お試し|質問して)[^、]{0,8}(?:ください|(?:勧|すす)めします)\W*$"
    r"|\D*(?:確認|検索|お?調べ)(?:いた)?し?ました\W*$"
    r"|.*(?:(?:記載|記述|説明)[はが]あり(?:ます)?|(?<!こと)(?:[はが]|のみ)(?:記載|説明|示)されて(?:います|おり))\W*$",
    re.IGNORECASE,
)
_NOT = r"(?: not|n't) (?:\w+ly |seem to |appear to )?"
_SAY = r"(?:mention|specify|specifie|say|state|address|discuss|indicate|explain|describe)s?\b"
_FACTS = r"(?:information|info|mention|details?|data|answer|idea|evidence|references?)"
_DECLINE = re.compile(
    r"^\W*(?:unknown|n/a|no[ _]answer|not[ _](?:found|provided|given|sure|answerable)|不明(?:です)?|回答不[能可]"
    r"|該当(?:なし|無し))\W*$|\bunanswerable\b"
    r"|^\W*no (?:(?:relevant|matching|related|such) )?(?:answer|result|document|information|context|match|data)\w*"
    r" (?:(?:was|were|could be) )?(?:found|available|retrieved)\b"
    r"|\b(?:i|we(?= could| were))(?:'m| am| was| were| do| did| can?| could| have)(?: ?not|n't| unable to) "
    r"(?:(?:been )?able to |seem to )?(?:\w+ly )?"
    r"(?:know|find|found|answer|determine|say|tell|see|locate|help|provide|confirm|give|assist|sure|aware|certain"
    rf"|have\b.{{0,40}}\b(?:{_FACTS}|knowledge|access|context|specific))"
    rf"|(?:^|the |these |this |my |{_GIVEN} ){_ANY_SOURCE}(?: (?:you )?{_GIVEN}| (?:that )?i have)? "
    rf"(?:(?:do|does|did){_NOT}(?:{_SAY}|contain|provide|include|cover|give|offer|answer|list|have\b.{{0,30}}{_FACTS})"
    rf"|(?:contain|provide|ha[sv]|give|offer|make)e?s? no (?:\w+ )?{_FACTS}"
    rf"|lacks? (?:\w+ ){{0,2}}{_FACTS}|(?:says?|contains?) nothing"
    r"|(?:is|are) (?:silent|insufficient|not (?:enough|suffici)))"
    rf"|\b(?:policy|article|manual|it|they) (?:do|does){_NOT}"
    r"(?:mention|specify|say|(?:provide|contain|include).{0,20} (?:details|information))"
    rf"|\b(?:(?:none|neither) of|nothing in) (?:{_THE_SOURCE}|the \w+ {_SOURCE})(?: {_GIVEN})? "
    rf"(?:{_SAY}|contain|provide|answer|cover|about|on|regarding|that|to)"
    r"|(?:^|\b(?:there(?: is| are|'s)|i have|i found|i see) |\bthere )"
    rf"(?:no|not enough|insufficient|(?:is|are)n't (?:any|enough)) (?:\w+ )?{_FACTS}"
    rf"(?:\W*$| (?:about|on|of|in|regarding|to|as|(?:is |was )?(?:found|{_GIVEN}))\b)"
    r"|(?:(?<!must )(?<!should )\bnot|n't|\bcannot) (?:be )?(?:\w+ly )?(?:(?:mentioned|specified|stated)\W*$"
    r"|(?:(?:mention|specifi|stat|provid|cover|includ|address|contain|list|answer|discuss)ed |found |given "
    rf"|available |present |appear )?(?:anywhere )?{_IN_SOURCE}\W*$)"
    r"|\b(?:cannot|can't|not possible to|impossible to|unable to) (?:be )?"
    r"(?:answer|determine|(?:say|tell)(?=\W*$))(?:e?d)?"
    rf"(?:\W*$|.*\b(?:{_SOURCE}|question)\b)|^unable to (?:find|locate)\b"
    r"|\b(?:it|they) says? nothing\b|\bi\b.{0,60}\b(?:came up empty|found nothing)"
    rf"|\b(?:question|that|this)(?: is|'s| falls) (?:outside|beyond|out of) (?:the )?(?:scope|my|what|{_SOURCE})"
    # Japanese declines in the last predicate: "記載がない場合は無効です" is a fact.
    r"|(?:(?:記載|記述|言及|明記|情報|説明)[はがも]?(?:特に|一切)?"
    r"(?:あり|ござい|見つかり|(?:され|含まれ|提供され)て(?:い|おり))?"
    r"|(?:書かれ|載っ|触れられ|述べられ)て(?:い|おり)|見当たり|(?:[分わ]か|判)[りら]|存じ(?:上げ)?"
    r"|見つけ(?:られ|ること[はが]でき)|(?:見つかり|確認でき)(?=ませんで)|情報[をは]持(?:ち合わせ|っ)て(?:い|おり)"
    r"|(?:答え|回答)(?:する)?(?:こと)?[はが]?(?:でき|られ|いたし|し(?=かね))?"
    rf"|(?:{_SOURCE_JA}(?:から|内|に|で|の中)|ご質問|(?:該当|関連)する).*"
    r"(?:(?:確認|判断|特定|見つけ|導く|読み取)(?:す?る)?(?:こと)?[はが]?(?:でき|れ)"
    rf"|見つかり|(?:含まれ|示され)て(?:い|おり))|{_SOURCE_JA}に[はも]?あり)"
    r"(?:ません(?:でした)?|かねます|ない|なし)(?:ため|ので|よう)?(?:です)?\W*$"
    rf"|(?:{_SOURCE_JA}から[はで]*不明です|回答[はが]不可能です|情報が不足しています)\W*$",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:if|when|whenever|unless|where)\b[^,]*$", re.IGNORECASE)
_CONTRAST = re.compile(
    r"[,;]? \b(?:but|however|(?:al|even )though|whereas)\b,? |, (?:though|while|yet) |; |, (?=(?:it|they) do)"
    r"|(?<=[すんた])が、",
    re.IGNORECASE,
)
_CONCESSION = re.compile(r"^(?:although|(?:even )?though|while) ([^,]+), ", re.IGNORECASE)
_BRACKETED = re.compile(r" ?[(（]([^()（）]+)[)）]")
# After a refusal these may only go on with its list of topics, so they end a clause only before one.
_JOINT = re.compile(r",? and (?=(?:I|the|there|it|this|that)\b)| [–—-] |(?<=[^の中囲内りま点]で)、|(?<=[あお]り)、")
_LONGEST_ASIDE = 500
"""A longer clause is a claim. The limit also bounds the time that the patterns above can take."""


def declines(sentence: str) -> bool:
    """Whether any part of `sentence` says that the answer is not known."""
    return any(map(_declining, [*_clauses(_OPENING.sub("", sentence)), *_BRACKETED.findall(sentence)]))


def without_asides(sentence: str, *, declined: bool) -> str:
    """What `sentence` claims, if anything, in an answer that has or has not somewhere `declined`."""
    main = _BRACKETED.sub(lambda part: "" if _declining(part[1]) else part[0], _OPENING.sub("", sentence))
    clauses = list(_clauses(main))
    asides = (_COURTESY.match, _declining, _EXCUSE.match) if declined else (_COURTESY.match,)
    kept = [clause for clause in clauses if len(clause) > _LONGEST_ASIDE or not any(each(clause) for each in asides)]
    return main if kept == clauses else ", ".join(kept)


def _clauses(sentence: str) -> Iterator[str]:
    for clause in filter(None, _CONTRAST.split(_CONCESSION.sub(r"\1; ", sentence))):
        decline = _declining(clause)
        joints = [joint for joint in _JOINT.finditer(clause) if joint.end() <= decline.start()] if decline else []
        yield from (clause[: joints[-1].start()], clause[joints[-1].end() :]) if joints else (clause,)


@lru_cache(maxsize=256)  # each clause is asked about several times
def _declining(clause: str) -> re.Match[str] | None:
    """Under a condition it is a rule, as in "claims fail if the document does not state a date"."""
    found = _DECLINE.search(clause) if len(clause) <= _LONGEST_ASIDE else None
    return None if not found or _CONDITION.search(clause, 0, found.start()) else found
