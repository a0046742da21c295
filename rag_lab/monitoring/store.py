"""One monitor's records: a SQLite file that all its workers share. It holds masked text only."""

import json
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

from rag_lab import workspace
from rag_lab.errors import InputError, MeasurementError, suggest
from rag_lab.monitoring.settings import Watch
from rag_lab.records import Claim, Passage, Score

FORMAT, DAY = 1, 86_400
Connection = sqlite3.Connection

_SCHEMA = """
CREATE TABLE records (
    key TEXT PRIMARY KEY, request_id TEXT, time REAL, sampled INT, latency REAL, status TEXT DEFAULT 'waiting',
    leased_until REAL DEFAULT 0, trace_id TEXT, question TEXT, answer TEXT, passages TEXT);
CREATE INDEX records_by_time ON records (time);
CREATE INDEX records_by_status ON records (status, trace_id, time);
CREATE TABLE scores (
    key TEXT, time REAL, sampled INT, metric TEXT, judge TEXT, value REAL, failed INT, low INT,
    reason TEXT, claims TEXT, PRIMARY KEY (key, metric));
CREATE INDEX scores_by_time ON scores (metric, time);
CREATE TABLE signals (key TEXT, time REAL, name TEXT, comment TEXT, traced INT DEFAULT 0, PRIMARY KEY (key, name));
CREATE INDEX signals_by_time ON signals (time);
CREATE VIEW complaints AS SELECT key, time FROM signals WHERE name != 'thumbs_up';
CREATE TABLE alerts (
    time REAL, kind TEXT, metric TEXT, message TEXT, request_id TEXT, held INT DEFAULT 0, sent INT DEFAULT 0);
CREATE TABLE promotions (key TEXT, time REAL, destination TEXT);
CREATE TABLE counts (time REAL, name TEXT, amount NUMERIC, PRIMARY KEY (time, name));
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT)
"""

# A child that inherited an open connection would find the file locked for ever, so a fork waits for it to close.
_CONNECTED = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_CONNECTED.acquire, after_in_parent=_CONNECTED.release, after_in_child=_CONNECTED.release
    )


@dataclass(frozen=True)
class Record:
    key: str
    request_id: str
    time: float
    sampled: bool
    latency: float
    question: str
    answer: str
    passages: tuple[Passage, ...]
    scores: dict[str, Score]
    judges: dict[str, str | None]
    signals: dict[str, str]
    """Each signal, with its comment."""


class Store:
    def __init__(self, name: str, clock: Callable[[], float] = time.time) -> None:
        if not re.fullmatch(r"\w[\w-]{0,59}", name):
            raise InputError(f"'{name}' cannot name a monitor. Use letters, digits, _ and -.")
        self.name, self.clock, self.path = name, clock, workspace.state("monitor", f"{name}.db")

    def prepare(self, watch: Watch) -> None:
        self.path.parent.mkdir(exist_ok=True)
        with self.open(creating=True) as db:
            db.execute("REPLACE INTO state VALUES ('watch', ?)", [watch.model_dump_json()])

    def watch(self) -> Watch:
        if not self.path.exists():
            names = [file.stem for file in self.path.parent.glob("*.db")]
            mend = suggest(self.name, names) if names else "Point RAG_LAB_HOME at the application's workspace."
            raise InputError(f"No monitor named '{self.name}' has records in {self.path.parent}. {mend}")
        with self.open(writing=False) as db:
            return Watch.model_validate_json(db.execute("SELECT value FROM state WHERE name = 'watch'").fetchone()[0])

    @contextmanager
    def open(self, *, writing: bool = True, creating: bool = False) -> Iterator[Connection]:
        """One transaction. Writers take turns from its start, so what one reads still holds when it writes."""
        try:
            with _CONNECTED, closing(sqlite3.connect(self.path, timeout=10)) as db, db:
                db.row_factory = sqlite3.Row
                db.executescript(f"PRAGMA secure_delete=ON; BEGIN {'IMMEDIATE' if writing else ''}")
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if creating and not version:
                    for statement in [*_SCHEMA.split(";"), f"PRAGMA user_version={FORMAT}"]:
                        db.execute(statement)
                elif version != FORMAT:
                    raise InputError(
                        f"{self.path} is in format {version}, and this rag-lab reads format {FORMAT}. "
                        "Use the rag-lab that wrote it, or give the monitor another `name`."
                    )
                yield db
        except sqlite3.Error as error:
            raise MeasurementError(
                f"Cannot use the monitor's records {self.path}: {error}. "
                "Check the disk's space and permissions, or move a damaged file aside."
            ) from None

    def count(self, db: Connection, amounts: Mapping[str, float]) -> None:
        """Counts are kept by the hour."""
        db.executemany(
            "INSERT INTO counts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount",
            [(self.clock() // 3600 * 3600, name, amount) for name, amount in amounts.items() if amount],
        )

    def purge(self, db: Connection, before: float) -> None:
        for table in ("records", "scores", "signals", "alerts", "promotions"):
            db.execute(f"DELETE FROM {table} WHERE time < ?", [before])
        db.execute("DELETE FROM counts WHERE time < ?", [before - DAY])  # today's spending outlives a short retention


def totals(db: Connection, since: float = 0) -> dict[str, float]:
    return dict(db.execute("SELECT name, sum(amount) FROM counts WHERE time >= ? GROUP BY name", [since]))


def read(db: Connection, key: str) -> Record:
    row = db.execute("SELECT * FROM records WHERE key = ?", [key]).fetchone()
    scored = db.execute("SELECT * FROM scores WHERE key = ? ORDER BY rowid", [key]).fetchall()
    return Record(
        *(key, row["request_id"], row["time"], bool(row["sampled"]), row["latency"], row["question"], row["answer"]),
        passages=tuple(Passage(text, doc_id, page=page) for text, doc_id, page in json.loads(row["passages"])),
        scores={each["metric"]: _score(each) for each in scored},
        judges={each["metric"]: each["judge"] for each in scored},
        signals=dict(db.execute("SELECT name, comment FROM signals WHERE key = ?", [key])),
    )


def worst(db: Connection, limit: int, since: float = 0, not_in: str = "") -> Iterator[Record]:
    """Answers under the threshold or complained of, lowest first, less those promoted to the set `not_in`."""
    keys = db.execute(
        """SELECT key FROM records WHERE time >= ?
        AND key IN (SELECT key FROM scores WHERE low UNION SELECT key FROM complaints)
        AND key NOT IN (SELECT key FROM promotions WHERE destination = ?)
        ORDER BY (SELECT min(value) FROM scores WHERE key = records.key AND low) NULLS LAST, time DESC LIMIT ?""",
        [since, not_in, limit],
    )
    return (read(db, key) for (key,) in keys.fetchall())


def _score(row: sqlite3.Row) -> Score:
    claims = tuple(Claim(*claim) for claim in json.loads(row["claims"]))
    return Score(row["value"], row["reason"], bool(row["failed"]), claims)
