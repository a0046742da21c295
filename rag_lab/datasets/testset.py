"""Keep a test set in our own JSON Lines form. Every write is locked and atomic."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from rag_lab import progress, workspace
from rag_lab.datasets import files, pointers, tables
from rag_lab.datasets.cases import question_id, read_cases, read_rows
from rag_lab.datasets.corpus import read_corpus
from rag_lab.datasets.evidence import Locator, locate
from rag_lab.datasets.tables import Notify
from rag_lab.errors import InputError, suggest
from rag_lab.records import Case

_EMPTY_ROW = dict.fromkeys(("id", "question", "reference", "category", "difficulty", "answerable", "evidence"))


def add_cases(path: str | Path, cases: Iterable[Case], *, keep_ids: bool = False) -> list[Case]:
    """Append `cases` under ids that the set has never used. With `keep_ids`, a case keeps its own if it is free."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    with _editing(path) as (file, records):
        counter = file.with_name(f".{file.name}.last-id")  # outlives the deletion of the newest question
        taken = {case.id for case, _ in records}
        remembered = counter.read_text("utf-8").strip() if counter.exists() and file.exists() else ""
        issued = last = max(map(_number, [*taken, remembered]))
        cases, added = list(cases), []
        if keep_ids:
            last = max([last, *(_number(case.id) for case in cases)])
        for case in cases:
            retired = 0 < _number(case.id) <= issued
            if not keep_ids or not case.id or case.id in taken or retired:
                last += 1
                case = replace(case, id=f"{last:04}")
            taken.add(case.id)
            added.append(replace(case, created_at=case.created_at or now))
        with workspace.replacing(counter) as scratch:
            scratch.write_text(f"{last}\n", "utf-8")
        records += [(case, to_record(case)) for case in added]
    return added


def add_question(
    path: str | Path,
    question: str,
    *,
    reference: str | Sequence[str] | None = None,
    category: str | None = None,
    difficulty: str | None = None,
    evidence: Sequence[str | Mapping[str, Any]] = (),
    answerable: bool = True,
    source: str = "added",
    corpus: str | Path | None = None,
) -> Case:
    """Add one question. With `corpus`, evidence that is not there is refused."""
    if not question.strip():
        raise InputError("The question is empty.")
    row = {"question": question, "reference": reference, "category": category, "difficulty": difficulty}
    cases = read_cases([row | {"evidence": evidence, "answerable": answerable, "source": source}])
    if not answerable and cases[0].evidence:
        raise InputError("An unanswerable question has no evidence. Leave out one or the other.")
    _verify(cases, corpus, {})
    return add_cases(path, cases)[0]


def import_questions(
    source: Any,
    out: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    corpus: str | Path | None = None,
    drop_lost: bool = False,
    notify: Notify = progress.note,
) -> list[Case]:
    """Add every row of `source` to the set `out`, duplicates too. Evidence not in `corpus` is refused, or dropped."""
    if isinstance(source, str | Path) and Path(source).expanduser().resolve() == Path(out).expanduser().resolve():
        raise InputError(f"{out} is the file being imported. Name another for --out.")
    cases, rows = read_rows(source, columns=columns, sheet=sheet, notify=notify)
    if drop_lost:
        cases = _without_lost(cases, corpus, notify)
    else:
        _verify(cases, corpus, {case.id: row.where for case, row in zip(cases, rows, strict=False)})
    name = Path(source).name if isinstance(source, str | Path) else "imported"
    own = ["" if case.id.startswith(question_id(case.question)) else case.id for case in cases]
    labelled = [replace(case, id=given, source=case.source or name) for case, given in zip(cases, own, strict=True)]
    added = add_cases(out, labelled, keep_ids=True)
    if moved := [
        f"{given} is now {case.id}" for given, case in zip(own, added, strict=True) if given not in ("", case.id)
    ]:
        notify(f"{out} had already used {len(moved):,} of these ids: {', '.join(moved[:3])}.")
    return added


def accept_drafts(path: str | Path, ids: Sequence[str] | None = None) -> list[Case]:
    """Let these drafts, or all of them, into evaluations."""
    with _editing(path) as (_, records):
        chosen = _drafts(path, records, ids)
        for case, record in records:
            if case.id in chosen:
                del record["draft"]
    return [replace(case, draft=False) for case, _ in records if case.id in chosen]


def reject_drafts(path: str | Path, ids: Sequence[str] | None = None) -> list[Case]:
    """Delete these drafts, or all of them."""
    with _editing(path) as (_, records):
        chosen = _drafts(path, records, ids)
        rejected = [case for case, _ in records if case.id in chosen]
        records[:] = [(case, record) for case, record in records if case.id not in chosen]
    return rejected


def export_questions(source: Any, out: str | Path) -> list[Case]:
    """Write a set as a sheet, for people to review. It reads back as the same questions."""
    if Path(out).expanduser().exists():
        raise InputError(f"{out} exists, and may hold a review. Name another file.")
    cases = read_cases(source)
    tables.write_table([_EMPTY_ROW | to_record(case) for case in cases], out)
    return cases


def to_record(case: Case) -> dict[str, Any]:
    single = len(case.references) == 1 and not case.references[0].startswith("[")  # which would read as a list
    record = {
        "id": case.id,
        "question": case.question,
        "reference": case.references[0] if single else list(case.references) or None,
        "category": case.category,
        "difficulty": case.difficulty,
        "answerable": case.answerable,
        "evidence": [pointers.to_json(item) for item in case.evidence],
        "source": case.source,
        "created_at": case.created_at,
        "draft": case.draft or None,
    }
    return {name: value for name, value in record.items() if value is not None}


@contextmanager
def _editing(path: str | Path) -> Iterator[tuple[Path, list[tuple[Case, dict[str, Any]]]]]:
    """Yield each case beside its line's own fields, the user's included, and write back what is left in the list."""
    file = _kept(path).resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_name(f".{file.name}.lock")):
        records = _records(file)
        yield file, records
        with workspace.replacing(file) as scratch:
            lines = (json.dumps(record, ensure_ascii=False) + "\n" for _, record in records)
            scratch.write_text("".join(lines), "utf-8", errors="backslashreplace", newline="\n")


def _kept(path: str | Path) -> Path:
    file = Path(path).expanduser()
    if file.suffix.lower() != ".jsonl":
        raise InputError(
            f"{file}: a kept set is a .jsonl file. Make one with `rag-lab data import FILE --out SET.jsonl`."
        )
    return file


def read_set(path: str | Path) -> list[Case]:
    """The cases of a set that can be added to; none if it does not exist yet."""
    return [case for case, _ in _records(_kept(path))]


def _records(file: Path) -> list[tuple[Case, dict[str, Any]]]:
    if not file.exists() or not files.read_bytes(file).strip():
        return []
    cases, rows = read_rows(file, notify=lambda _: None)
    foreign = [column for field, column in rows[0].fields.items() if field != column] if rows else ["data"]
    if foreign or len(rows) != len(rows[0].table.rows):
        cause = f"has the field '{foreign[0]}', which is not one of ours" if foreign else "has a line with no question"
        raise InputError(f"{file} {cause}. Make a set from it with `rag-lab data import {file.name} --out SET.jsonl`.")
    return [(case, dict(row.cells)) for case, row in zip(cases, rows, strict=True)]


def _drafts(path: str | Path, records: list[tuple[Case, Any]], ids: Sequence[str] | None) -> set[str]:
    drafts = {case.id for case, _ in records if case.draft}
    if not records:
        raise InputError(f"{path} holds no questions. Check the path.")
    wanted = drafts if ids is None else {ids} if isinstance(ids, str) else set(map(str, ids))
    for name in sorted(wanted - drafts):
        raise InputError(f"{path} has no draft '{name}'. {suggest(name, drafts) if drafts else 'It has no drafts.'}")
    return wanted


def _number(name: str) -> int:
    return int(name) if name.isascii() and name.isdigit() and len(name) < 10 else 0


def _without_lost(cases: list[Case], corpus: str | Path | None, notify: Notify) -> list[Case]:
    if corpus is None:
        raise InputError("--drop-lost needs --corpus, to tell which evidence is lost.")
    locator = Locator(read_corpus(corpus, notify=notify))
    found = [tuple(filter(locator.find, case.evidence)) for case in cases]
    kept = [
        replace(case, evidence=items) for case, items in zip(cases, found, strict=True) if items or not case.evidence
    ]
    lost = sum(len(case.evidence) for case in cases) - sum(map(len, found))
    notify(f"Dropped {lost:,} items of evidence, and the {len(cases) - len(kept):,} questions that had no other.")
    return kept


def _verify(cases: list[Case], corpus: str | Path | None, rows: Mapping[str, str]) -> None:
    if corpus is not None:
        locate(cases, read_corpus(corpus), lambda: rows)
