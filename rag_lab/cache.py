"""Remember a result by its content. Values are JSON: no pickles, and no failures."""

import hashlib
import itertools
import json
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from filelock import FileLock

from rag_lab import workspace
from rag_lab.errors import MeasurementError

T = TypeVar("T")


def digest(*parts: Any) -> str:
    """A key for everything that can change a result."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


class Cache:
    """Safe to share between threads and processes. With `fresh`, only what this object wrote is read."""

    def __init__(self, *, fresh: bool = False, writable: bool = True) -> None:
        self.path = workspace.state("cache.db")
        self._writable = writable
        self._written: set[str] | None = set() if fresh else None
        self._lock = threading.Lock()
        # Switching to WAL ignores the busy time-out, so first users take turns.
        with self._guarded(), FileLock(workspace.state("cache.lock")):
            self._db = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
            self._db.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT NOT NULL)"
            )

    def get_many(self, keys: Iterable[str]) -> dict[str, Any]:
        wanted = (key for key in keys if self._written is None or key in self._written)
        found: dict[str, Any] = {}
        with self._guarded():
            while batch := list(itertools.islice(wanted, 500)):
                query = f"SELECT key, value FROM results WHERE key IN ({','.join('?' * len(batch))})"
                found.update((key, json.loads(value)) for key, value in self._db.execute(query, batch))
        return found

    def put_many(self, results: Mapping[str, Any]) -> None:
        if not self._writable:
            return
        rows = [(key, json.dumps(value)) for key, value in results.items()]
        with self._guarded(), self._db:
            self._db.executemany("REPLACE INTO results VALUES (?, ?)", rows)
            if self._written is not None:
                self._written.update(results)

    def remember(self, key: str, compute: Callable[[], T]) -> T:
        found = self.get_many([key])
        if not found:
            found = {key: compute()}
            self.put_many(found)
        result: T = found[key]
        return result

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            raise MeasurementError(
                f"Cannot use the cache {self.path}: {error}. Free some disk space or mend its permissions, "
                "then run the same command again: finished work is kept."
            ) from None
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise MeasurementError(
                f"The cache {self.path} is damaged ({error}). Move it aside to start a new one; "
                "`sqlite3 OLD.db .recover | sqlite3 cache.db` brings back what is readable."
            ) from None
