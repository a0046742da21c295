"""Turn the answers that went wrong into drafts in a test set."""

from pathlib import Path

from rag_lab.datasets.checking import wording
from rag_lab.datasets.testset import add_cases, read_set
from rag_lab.errors import InputError
from rag_lab.monitoring.settings import DEFAULT_NAME
from rag_lab.monitoring.store import Store, worst
from rag_lab.records import Case
from rag_lab.text import terms


def promote(out: str | Path, name: str = DEFAULT_NAME, *, limit: int = 20) -> list[Case]:
    """
    Add the questions of the worst answers to the set `out`, as drafts without a reference: the answer was the fault.

    A question that the set holds is skipped, and a request is offered to a set once, so a rejected draft stays out.
    """
    if limit < 1:
        raise InputError(f"The limit must be 1 or more, not {limit}.")
    store, destination = Store(name), str(Path(out).expanduser().resolve())
    store.watch()
    known, drafts, seen = {wording(case.question) for case in read_set(out)}, list[Case](), []
    with store.open(writing=False) as db:
        for record in worst(db, -1, not_in=destination):
            if terms(record.question) and wording(record.question) not in known:
                if len(drafts) == limit:
                    break
                known.add(wording(record.question))
                drafts.append(Case("", record.question, source=f"monitor:{name}:{record.request_id}", draft=True))
            seen.append((record.key, record.time, destination))
    added = add_cases(out, drafts) if drafts else []
    with store.open() as db:
        db.executemany("INSERT INTO promotions VALUES (?, ?, ?)", seen)
    return added
