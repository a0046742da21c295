"""Citations that point to a retrieved source which supports their sentence. No model is used."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from rag_lab.metrics.claims import FILE_NAME, PASSAGE_NUMBERS, Statement, statements
from rag_lab.metrics.local_judge import coverage, is_negated_in
from rag_lab.metrics.numbers import missing_numbers
from rag_lab.records import Claim, Passage, Score
from rag_lab.text import normalize, terms

_TOGETHER = 0.5
"""The share of a sentence's words that its sources must hold between them."""
_ALONE = 0.25
"""The share that each of them must hold."""
_PAGE = re.compile(r"[#,、 (]*(?:(?:page[= ]?|\bp\. ?)(\d{1,5})|(\d{1,5}) ?(?:ページ|頁))\)?")
_SEPARATOR = re.compile(r"[,;、\n\[\]]| and ")


def citation_quality(answer: str, passages: Sequence[Passage]) -> Score:
    """Good citations / citations. `[n]` counts `passages` from 1; a name is matched to their `doc_id`."""
    verdicts: list[Claim] = []
    claims: list[str] = []
    for whole in statements(answer):
        claims.append(whole.text)
        for part in whole.parts if _cites_by_parts(whole) else [whole]:
            verdicts += _verdicts([part.text], part.citations, passages)
        verdicts += _verdicts(claims, whole.footer, passages)
    if not verdicts:
        return Score.not_applicable("the answer has no citation")
    good = sum(verdict.supported for verdict in verdicts)
    reason = f"{good} of {len(verdicts)} citations point to a retrieved source that supports their sentence"
    return Score(good / len(verdicts), reason, claims=tuple(verdicts))


def _cites_by_parts(statement: Statement) -> bool:
    """As in "Leave is 25 days [1], and hotels are paid [2]", where each source answers for its own part."""
    parts = statement.parts
    is_whole = sum(len(terms(part.text)) for part in parts) >= len(terms(statement.text))
    all_cited = sum(len(part.citations) for part in parts) == len(statement.citations)
    return len(parts) > 1 and is_whole and all_cited and all(len(terms(part.text)) > 2 for part in parts)


def _verdicts(claims: Sequence[str], citations: Sequence[str], passages: Sequence[Passage]) -> Iterator[Claim]:
    """Each source is checked against the one of `claims` that it fits best."""
    cited = {name: "\n".join(_find(name, passages)) for citation in citations for name in _names(citation)}
    for name, source in cited.items():
        _, claim = max((coverage(claim, source), claim) for claim in claims)
        fault = _fault(claim, source, "\n".join(cited.values()))
        yield Claim(f"{claim} [{name}]", not fault, fault or "the source holds the sentence's words")


def _names(citation: str) -> list[str]:
    """Each source in one citation, as a passage number, "name" or "name#page=4"."""
    text = _PAGE.sub(lambda page: f"#page={page[1] or page[2]}", normalize(citation))
    names: list[str] = []
    for part in _SEPARATOR.split(re.sub(r"(?::\d+)?†.*", "", text)):
        name = re.sub(r"^\d\. ", "", part).strip(' -・.。「」『』"')
        if re.fullmatch(PASSAGE_NUMBERS, name):
            ends = [int(number) for number in re.findall(r"\d+", name)]
            names += map(str, range(min(ends), max(ends) + 1))
        elif name:
            names.append(name)
    return names


def _find(name: str, passages: Sequence[Passage]) -> list[str]:
    if re.fullmatch(r"\d{1,3}", name):
        return [passage.text for number, passage in enumerate(passages, 1) if number == int(name)]
    source, _, page = name.partition("#page=")
    named = [passage for passage in passages if _is_named(source, passage)]
    return [passage.text for passage in named if not page or passage.page is None or page == str(passage.page)]


def _is_named(source: str, passage: Passage) -> bool:
    """By its path, its file's name or, where no file is named, a title that is one of its lines."""
    path = PurePosixPath(normalize(passage.doc_id or ""))
    if file := re.match(rf".*?{FILE_NAME}", source):
        return f"/{path}".endswith(f"/{file[0]}") or (not passage.doc_id and file[0] in normalize(passage.text))
    titles = [line.strip("# ") for line in normalize(passage.text).splitlines()]
    return any(f"{source} ".startswith(f"{name} ") for name in (str(path), path.stem, *titles) if name)


def _fault(claim: str, source: str, together: str) -> str | None:
    if not source:
        return "no such source was retrieved"
    if missing := missing_numbers(claim, [together]):
        return f"the source does not hold {', '.join(missing)}"
    alone = coverage(claim, source)
    if alone < _ALONE or coverage(claim, together) < _TOGETHER:
        return f"the source holds only {alone:.0%} of the sentence's words"
    return "the source says the opposite" if is_negated_in(claim, source) else None
