"""What the request path hands over, in memory that is bounded in count and in bytes. Nothing here is masked yet."""

import hashlib
import sys
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

from rag_lab.monitoring.settings import Settings
from rag_lab.records import Passage

SIGNALS = ("thumbs_up", "thumbs_down", "repeated", "handover")
LARGEST = 1 << 19
"""Bytes in one request. A larger one is dropped: cut short, its contexts would no longer support its answer."""
_OVERHEAD = 200  # bytes of the objects around each text


class Request(NamedTuple):
    key: str
    request_id: str
    time: float
    sampled: bool
    question: str
    answer: str
    passages: tuple[Passage, ...]
    latency: float

    def size(self) -> int:
        texts = [self.request_id, self.question, self.answer]
        for passage in self.passages:
            texts += (passage.text, passage.doc_id or "")
        return sum(map(sys.getsizeof, texts)) + _OVERHEAD * (len(self.passages) + 2)


class Signal(NamedTuple):
    key: str
    time: float
    name: str
    comment: str

    def size(self) -> int:
        return sys.getsizeof(self.comment) + 2 * _OVERHEAD


def key_of(request_id: str) -> str:
    """The same in every process. Records are filed under it, as an id may itself be personal."""
    return hashlib.blake2b(request_id.encode(errors="backslashreplace"), digest_size=16).hexdigest()


def is_sampled(key: str, rate: float) -> bool:
    return int(key[:12], 16) < rate * 16**12


class Inbox:
    """A quarter of the memory is for the queue, a quarter for what was last taken from it, half for recent requests."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._quarter = settings, settings.memory_mb * 2**20 / 4
        self._lock = threading.Lock()
        self._queue: list[Request | Signal] = []
        self._recent: OrderedDict[str, tuple[Request, int]] = OrderedDict()
        self._queued_bytes = self._recent_bytes = 0
        self._counts: Counter[str] = Counter()

    def put(self, item: Request | Signal) -> None:
        size = item.size()
        with self._lock:
            if isinstance(item, Request):
                self._counts["observed"] += 1
                self._counts["sampled"] += item.sampled
            if size > LARGEST:
                self._counts["oversized"] += 1
            elif isinstance(item, Request) and not item.sampled:
                self._remember(item, size)
            elif len(self._queue) < self._settings.queue_size and self._queued_bytes + size <= self._quarter:
                self._queue.append(item)
                self._queued_bytes += size
            elif isinstance(item, Request):
                self._counts["dropped"] += 1
                self._remember(item, size)
            else:
                self._counts["dropped_signals"] += 1

    def count(self, **amounts: int) -> None:
        with self._lock:
            self._counts.update(amounts)

    def counts(self) -> Counter[str]:
        """Those that are not yet in the store."""
        with self._lock:
            return self._counts.copy()

    def take(self) -> list[Request | Signal]:
        with self._lock:
            taken, self._queue, self._queued_bytes = self._queue, [], 0
        return taken

    def recall(self, keys: Iterable[str]) -> list[Request]:
        with self._lock:
            found = [self._recent.pop(key) for key in keys if key in self._recent]
            self._recent_bytes -= sum(size for _, size in found)
        return [request for request, _ in found]

    def _remember(self, request: Request, size: int) -> None:
        if request.key not in self._recent:
            self._recent[request.key] = request, size
            self._recent_bytes += size
        while len(self._recent) > self._settings.recent_size or self._recent_bytes > 2 * self._quarter:
            self._recent_bytes -= self._recent.popitem(last=False)[1][1]
