"""From the inbox to the store: masking, users' signals and retention."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from rag_lab.monitoring.alerts import warn
from rag_lab.monitoring.inbox import SIGNALS, Inbox, Request, Signal
from rag_lab.monitoring.masking import mask
from rag_lab.monitoring.settings import Settings
from rag_lab.monitoring.store import DAY, Connection, Store

_RANDOM_ID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")  # its digits may look like a phone number
_LONGEST_WAIT = 3600  # seconds for a sampled request to be judged; after that, newer ones tell more
_OVERTAKING = 60  # seconds by which a signal may come before its request


class Recorder:
    def __init__(self, settings: Settings, store: Store, inbox: Inbox) -> None:
        self._settings, self._store, self._inbox = settings, store, inbox
        self._looked_at, self._purged_at = store.clock(), 0.0

    def step(self) -> bool:
        now = self._store.clock()
        self._save(self._inbox.take())
        # Any worker may have taken the complaint, and only the one that answered remembers the request.
        with self._store.open(writing=False) as db:
            query = (
                "SELECT key FROM complaints c WHERE time > ? AND NOT EXISTS (SELECT 1 FROM records WHERE key = c.key)"
            )
            wanted = [key for (key,) in db.execute(query, [self._looked_at - _OVERTAKING])]
        self._save(self._inbox.recall(wanted))
        self._looked_at = now
        if now - self._purged_at > min(60, self._settings.retention_days * DAY):
            with self._store.open() as db:
                self._store.purge(db, now - self._settings.retention_days * DAY)
                self._store.count(db, {"dropped": self._shed(db)})
            self._purged_at = now
        return False

    def _save(self, items: Sequence[Request | Signal]) -> None:
        rows = [(item, row) for item in items if (row := self._masked(item))]
        pending = +self._inbox.counts()
        if not rows and not pending:
            return
        if pending["invalid"]:
            warn(
                "A call was ignored. observe() takes a question and an answer as text, and a list of contexts; "
                f"feedback() takes a request's id and one of {', '.join(SIGNALS)}."
            )
        counts = Counter(pending)
        try:
            with self._store.open() as db:
                for item, row in rows:
                    if isinstance(item, Signal):
                        _add_signal(db, item, row)
                    else:
                        columns = "key, time, sampled, latency, request_id, question, answer, passages"
                        added = db.execute(f"INSERT OR IGNORE INTO records ({columns}) VALUES (?,?,?,?,?,?,?,?)", row)
                        counts["duplicates"] += not added.rowcount
                counts["dropped"] += self._shed(db)
                self._store.count(db, counts)
        except Exception:
            self._inbox.count(unsaved=len(rows))
            raise
        self._inbox.count(**{name: -amount for name, amount in pending.items()})

    def _masked(self, item: Request | Signal) -> tuple[Any, ...] | None:
        rules = self._settings.mask
        try:
            if isinstance(item, Signal):
                return item.key, item.time, item.name, *mask([item.comment], rules)
            sources = [text for each in item.passages for text in (each.text, each.doc_id or "")]
            request_id, question, answer, *sources = mask(
                [item.request_id, item.question, item.answer, *sources], rules
            )
            passages = list(zip(sources[::2], sources[1::2], (each.page for each in item.passages), strict=True))
            request_id = item.request_id if _RANDOM_ID.fullmatch(item.request_id) else request_id
            stored = json.dumps(passages, ensure_ascii=False)
            return item.key, item.time, item.sampled, item.latency, request_id, question, answer, stored
        except Exception as error:  # its message may quote the text
            warn(f"Masking raised {type(error).__name__}, so a request or signal was not kept.")
            self._inbox.count(mask_failures=1)
            return None

    def _shed(self, db: Connection) -> int:
        """Give up on judging what has waited too long or does not fit. Complaints are the last to go."""
        now = self._store.clock()
        return db.execute(
            """UPDATE records SET status = 'dropped' WHERE key IN (
                WITH waiting AS (SELECT key, time, EXISTS (SELECT 1 FROM complaints WHERE key = r.key) AS wanted
                    FROM records r WHERE status = 'waiting' AND leased_until < ?)
                SELECT key FROM waiting WHERE time < ? AND NOT wanted
                UNION SELECT key FROM (SELECT key FROM waiting ORDER BY wanted DESC, time DESC LIMIT -1 OFFSET ?))""",
            [now, now - _LONGEST_WAIT, self._settings.queue_size],
        ).rowcount


def _add_signal(db: Connection, signal: Signal, row: tuple[Any, ...]) -> None:
    if signal.name.startswith("thumbs"):  # a user may change their mind
        db.execute("DELETE FROM signals WHERE key = ? AND name LIKE 'thumbs%' AND name != ?", [signal.key, signal.name])
    db.execute(
        "INSERT INTO signals (key, time, name, comment) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
        "SET comment = excluded.comment, traced = 0 WHERE excluded.comment NOT IN ('', comment)",
        row,
    )
    if signal.name != "thumbs_up":
        db.execute("UPDATE records SET status = 'waiting' WHERE key = ? AND status = 'dropped'", [signal.key])
