"""Do each distinct piece of model work once: from the cache, or together with a caller who already asked."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from rag_lab import background, progress
from rag_lab.cache import Cache, digest
from rag_lab.errors import ReplyError
from rag_lab.models import cost
from rag_lab.models.names import ModelName
from rag_lab.models.throttle import Throttle
from rag_lab.text import estimate_tokens

Item = TypeVar("Item")
Result = dict[str, Any]

_GATHERING_SECONDS = 0.02


@dataclass
class Commons:
    """What the models of one session share."""

    cache: Cache
    prices: cost.Prices
    throttle: Throttle
    rehearsing: bool
    """Stand-in replies take the place of every model call, for an estimate."""
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)

    def start(self, work: Coroutine[Any, Any, Any], context: contextvars.Context | None = None) -> asyncio.Task[Any]:
        """Shared work outlives the caller who began it, so a paid reply always reaches the cache."""
        task = asyncio.create_task(work, context=context)
        self.tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def charge(self, model: ModelName, key: str, result: Result, *, paid: bool) -> None:
        tokens, version = (result.get("input_tokens", 0), result.get("output_tokens", 0)), result.get("version", "")
        dollars = self.prices.cost(model, *tokens, version)
        cost.record(key, cost.Charge(model, version, *tokens, dollars, paid, embedding="vector" in result))

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        if not task.cancelled():
            task.exception()  # its callers raise it; asyncio need not print it too


@dataclass
class _Round(Generic[Item]):
    task: asyncio.Task[None] = field(init=False)
    items: dict[str, Item] = field(default_factory=dict)
    results: dict[str, Result | ReplyError] = field(default_factory=dict)


@dataclass
class Batcher(Generic[Item]):
    """Gathers the items that callers ask for at about the same time into batches, and caches each item alone."""

    commons: Commons
    model: ModelName
    identity: Any
    """Everything but the item that can change a result."""
    work: Callable[[list[Item]], Awaitable[list[Result]]]
    stand_in: Callable[[Item], Result]
    most_items: int
    most_tokens: int
    gathering_seconds: float = _GATHERING_SECONDS
    _open: _Round[Item] | None = None
    _pending: dict[str, _Round[Item]] = field(default_factory=dict)

    async def get(self, items: Sequence[Item]) -> list[Result]:
        identity = digest(self.identity)
        keys = [digest(identity, item) for item in items]
        found = self.commons.cache.get_many(keys)
        rounds, own = {}, set()
        for key, item in zip(keys, items, strict=True):
            if key in found:
                continue
            if key not in self._pending:
                self._pending[key] = self._enqueue(key, item)
                own.add(key)
            rounds[key] = self._pending[key]
        for task in {each.task for each in rounds.values()}:
            await asyncio.shield(task)
        for key, each in rounds.items():
            if isinstance(result := each.results[key], ReplyError):
                raise result
            found[key] = result
        for key, result in found.items():
            self.commons.charge(self.model, key, result, paid=key in own)
        return [found[key] for key in keys]

    def _enqueue(self, key: str, item: Item) -> _Round[Item]:
        if self._open is None:
            self._open = _Round()
            self._open.task = self.commons.start(self._run(self._open), contextvars.Context())
        self._open.items[key] = item
        return self._open

    async def _run(self, current: _Round[Item]) -> None:
        await asyncio.sleep(self.gathering_seconds)
        self._open = None

        async def run_batch(keys: list[str]) -> None:
            items = [current.items[key] for key in keys]
            try:
                results = map(self.stand_in, items) if self.commons.rehearsing else await self.work(items)
                done = dict(zip(keys, results, strict=True))
                self.commons.cache.put_many(done)
                current.results.update(done)
            except ReplyError as error:
                if len(keys) > 1:  # one bad item must not fail its neighbours
                    await background.gather(map(run_batch, (keys[::2], keys[1::2])))
                    return
                current.results[keys[0]] = error
            bar.update(len(keys))

        try:
            with progress.bar(self.model.name.rpartition("/")[2][:28], len(current.items)) as bar:
                await background.gather(map(run_batch, self._batches(current.items)))
        finally:
            for key in current.items:
                del self._pending[key]

    def _batches(self, items: dict[str, Item]) -> Iterator[list[str]]:
        """Items of like length go together, which wastes the least padding."""
        batch: list[str] = []
        for tokens, key in sorted((estimate_tokens(str(item)), key) for key, item in items.items()):
            if batch and (len(batch) == self.most_items or tokens * (len(batch) + 1) > self.most_tokens):
                yield batch
                batch = []
            batch.append(key)
        yield batch
