"""What the request path hands over, in memory that is bounded in count and in bytes. Nothing here is masked yet."""

import hashlib
import math
import sys
import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from rag_lab.datasets.contexts import to_passages
from rag_lab.monitoring.settings import Settings
from rag_lab.records import Passage

SIGNALS = ("thumbs_up", "thumbs_down", "repeated", "handover")
LARGEST = 1 << 19
"""Bytes in one request. A larger one is dropped: cut short, its contexts would no longer support its answer."""
_MOST_ARRIVALS = 256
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


class Inbox:
    """Arrivals, the queue and what was last taken from it get a fifth of the memory each, and recent requests two."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._fifth = settings, settings.memory_mb * 2**20 / 5
        self._arrivals: deque[tuple[Any, ...]] = deque()
        self._room = self._fifth / 4  # in characters, of up to four bytes
        self._lock = threading.Lock()
        self._queue: list[Request | Signal] = []
        self._recent: OrderedDict[str, tuple[Request, int]] = OrderedDict()
        self._queued_bytes = self._recent_bytes = 0
        self._counts: Counter[str] = Counter()

    def arrive(self, request_id: str, time: float, question: str, answer: str, contexts: Any, latency: float) -> None:
        """The request path. Its code runs with cold caches, so all that can wait does, unless arrivals pile up."""
        if type(contexts) is list and len(self._arrivals) < _MOST_ARRIVALS:
            length, kept = len(request_id) + len(question) + len(answer), []
            for item in contexts:
                if type(item) is dict:
                    item = item.copy()
                    text = item.get("text")
                else:
                    text = item if type(item) is str else getattr(item, "page_content", None)
                if type(text) is not str:
                    break
                length += len(text) + _OVERHEAD
                kept.append(item)
            else:
                if length <= self._room:
                    self._room -= length
                    self._arrivals.append((request_id, time, question, answer, kept, latency))
                    return
        self._sort(request_id, time, question, answer, contexts, latency)

    def _sort(self, request_id: str, time: float, question: Any, answer: Any, contexts: Any, latency: float) -> None:
        try:
            if not (isinstance(question, str) and isinstance(answer, str) and math.isfinite(latency)):
                raise TypeError
            key, passages = key_of(request_id), to_passages(() if contexts is None else contexts)
            sampled = int(key[:12], 16) < self._settings.sample_rate * 16**12
            self.put(Request(key, request_id, time, sampled, question, answer, passages, float(latency)))
        except Exception:
            self.count(invalid=1)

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
            elif len(self._queue) < self._settings.queue_size and self._queued_bytes + size <= self._fifth:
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
        for _ in range(len(self._arrivals)):
            self._sort(*self._arrivals.popleft())
        self._room = self._fifth / 4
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
        while len(self._recent) > self._settings.recent_size or self._recent_bytes > 2 * self._fifth:
            self._recent_bytes -= self._recent.popitem(last=False)[1][1]
