"""Citations that point to a retrieved source which supports their sentence. No model is used."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from rag_lab.metrics.claims import FILE_NAME, PASSAGE_NUMBERS, statements
from rag_lab.metrics.local_judge import coverage
from rag_lab.metrics.numbers import held_numbers, stated_numbers
from rag_lab.records import Claim, Passage, Score
from rag_lab.text import normalize

_TOGETHER = 0.5
"""The share of a sentence's words that its sources must hold between them."""
_ALONE = 0.25
"""The share that each of them must hold."""
_PAGE = re.compile(r"[#,、 (]*(?:(?:page[= ]?|\bp\. ?)(\d{1,5})|(\d{1,5}) ?(?:ページ|頁))\)?")
_SEPARATOR = re.compile(r"[,;、\n\[\]]| and ")


def citation_quality(answer: str, passages: Sequence[Passage]) -> Score:
    """Good citations / citations. `[n]` counts `passages` from 1; a name is matched to their `doc_id`."""
    verdicts = []
    for claim, citations in statements(answer):
        cited = {name: _find(name, passages) for citation in citations for name in _names(citation)}
        together = "\n".join(passage.text for found in cited.values() for passage in found)
        for name, found in cited.items():
            fault = _fault(claim, found, together)
            verdicts.append(Claim(f"{claim} [{name}]", not fault, fault or "the source holds the sentence's words"))
    if not verdicts:
        return Score.not_applicable("the answer has no citation")
    good = sum(verdict.supported for verdict in verdicts)
    reason = f"{good} of {len(verdicts)} citations point to a retrieved source that supports their sentence"
    return Score(good / len(verdicts), reason, claims=tuple(verdicts))


def _names(citation: str) -> list[str]:
    """Each source in one citation, as a passage number, "name" or "name#page=4"."""
    text = _PAGE.sub(lambda page: f"#page={page[1] or page[2]}", normalize(citation))
    names = []
    for part in _SEPARATOR.split(re.sub(r"(?::\d+)?†.*", "", text)):
        name = re.sub(r"^\d\. ", "", part).strip(' -・.。「」『』"')
        if re.fullmatch(PASSAGE_NUMBERS, name):
            ends = [int(number) for number in re.findall(r"\d+", name)]
            names += map(str, range(min(ends), max(ends) + 1))
        elif name:
            names.append(name)
    return names


def _find(name: str, passages: Sequence[Passage]) -> list[Passage]:
    if re.fullmatch(r"\d{1,3}", name):
        return list(passages[int(name) - 1 : int(name)]) if int(name) else []
    source, _, page = name.partition("#page=")
    named = [passage for passage in passages if _is_named(source, passage)]
    return [passage for passage in named if not page or passage.page is None or page == str(passage.page)]


def _is_named(source: str, passage: Passage) -> bool:
    """By its path, its file's name or, where no file is named, a title that opens one of its lines."""
    path = PurePosixPath(normalize(passage.doc_id or ""))
    if file := re.match(rf".*?{FILE_NAME}", source):
        return f"/{path}".endswith(f"/{file[0]}") or (not passage.doc_id and file[0] in normalize(passage.text))
    titles = [line.strip("# ") for line in normalize(passage.text).splitlines()]
    return source in (str(path), path.stem, *titles) or source.split(" ")[0] == path.stem


def _fault(claim: str, found: Sequence[Passage], together: str) -> str | None:
    if not found:
        return "no such source was retrieved"
    if missing := [written for value, written in stated_numbers(claim).items() if value not in held_numbers(together)]:
        return f"the source does not hold {', '.join(missing)}"
    alone = coverage(claim, "\n".join(passage.text for passage in found))
    if alone < _ALONE or coverage(claim, together) < _TOGETHER:
        return f"the source holds only {alone:.0%} of the sentence's words"
    return None
