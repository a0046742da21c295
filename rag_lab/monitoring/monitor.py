"""The monitor, as an application sees it."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

from rag_lab.experiment.config import keys_from_keywords
from rag_lab.metrics.lookup import MetricSpec
from rag_lab.monitoring import judging
from rag_lab.monitoring.alerts import Messenger, warn
from rag_lab.monitoring.inbox import SIGNALS, Inbox, Signal, key_of
from rag_lab.monitoring.recording import Recorder
from rag_lab.monitoring.settings import Settings
from rag_lab.monitoring.stats import Stats, summarize
from rag_lab.monitoring.store import Store
from rag_lab.monitoring.worker import Stage, Worker


class Monitor:
    """
    Judge a share of live requests in the background. docs/monitor.md lists the `options`.

    Bad configuration raises here, and no method raises afterwards. Threads start at the first use in each process,
    so a monitor may be made before a server forks.
    """

    def __init__(
        self,
        sample_rate: float = 0.05,
        alert_threshold: float = 0.65,
        metrics: Sequence[MetricSpec] | None = None,
        judge_model: str | None = None,
        *,
        clock: Callable[[], float] = time.time,
        **options: Any,
    ) -> None:
        given = {"sample_rate": sample_rate, "alert_threshold": alert_threshold, "metrics": metrics}
        keys = keys_from_keywords(options | {"judge_model": judge_model}, **given)
        if options.get("daily_budget_usd", 0) is None:  # the one None that does not mean "the default"
            keys["daily_budget_usd"] = None
        self._settings = settings = Settings.parse(keys, "Monitor")
        self._store = Store(settings.name, clock)
        self._metrics, self._watch = judging.check(settings)
        self._store.prepare(self._watch)
        self._tracer = None
        if settings.traces:
            from rag_lab.monitoring import tracing

            tracing.prepare(settings.name)
            self._tracer = tracing.Tracer
        self._workers: dict[int, Worker] = {}  # by process id: a fork inherits no thread
        self._closed: set[int] = set()
        # By the time that `atexit` runs, the thread pools that HTTP clients rely on refuse work.
        threading._register_atexit(lambda: os.getpid() in self._workers and self.close())  # type: ignore[attr-defined]

    def observe(
        self, question: str, answer: str, contexts: Any = (), request_id: Any = None, *, latency: float = 0
    ) -> str:
        """Hand over one request, without waiting. Returns its id for `feedback`, which is made up if none is given."""
        try:
            worker = self._worker()
            request_id = f"{worker.ids.getrandbits(128):032x}" if request_id in (None, "") else str(request_id)
            worker.inbox.arrive(request_id, self._store.clock(), question, answer, contexts, latency)
        except Exception:
            self._ignore_call()
        return request_id if isinstance(request_id, str) else ""

    def feedback(self, request_id: Any, signal: str, comment: str | None = None) -> None:
        """Note "thumbs_up", "thumbs_down", "repeated" or "handover". The last three have a recent request judged."""
        try:
            if signal not in SIGNALS or request_id in (None, ""):
                raise ValueError
            self._worker().inbox.put(Signal(key_of(str(request_id)), self._store.clock(), signal, str(comment or "")))
        except Exception:
            self._ignore_call()

    def stats(self, window: int = 100, metric: str | None = None) -> Stats:
        """The last `window` sampled answers of all workers, on the first metric by default. It reads the disk."""
        metric = metric or self._watch.main
        try:
            with self._store.open(writing=False) as db:
                stats = summarize(db, self._watch, metric, max(window, 0))
                if worker := self._workers.get(os.getpid()):
                    stats.counts.update({name: stats.counts[name] + n for name, n in worker.inbox.counts().items()})
        except Exception as error:
            return Stats(metric, problem=str(error))
        return stats

    def flush(self, timeout: float = 30) -> bool:
        """Wait for the work so far. False if some is left: time ran out, the judge is down or the budget is spent."""
        return self._finish(timeout, stop=False)

    def close(self, timeout: float = 30) -> bool:
        """Flush, and stop. What could not be judged waits in the store for the next start."""
        return self._finish(timeout, stop=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _finish(self, timeout: float, *, stop: bool) -> bool:
        done = True
        try:
            if os.getpid() not in self._closed:
                worker = self._worker()
                if stop:
                    self._closed.add(os.getpid())
                done = worker.flush(timeout, stop=stop)
        except Exception as error:
            warn(f"The monitor could not flush: {type(error).__name__}.")
            return False
        return done and not self.stats(0).waiting

    def _worker(self) -> Worker:
        if (process := os.getpid()) in self._closed:
            raise RuntimeError
        if process not in self._workers:
            settings, store, inbox = self._settings, self._store, Inbox(self._settings)
            judge = judging.Judging(settings, store, self._metrics, self._watch)
            stages = [
                Stage("recording", Recorder(settings, store, inbox).step),
                Stage("judging", judge.step, judge.close),
                Stage("alerting", Messenger(settings, store).step),
                *([Stage("tracing", self._tracer(settings, store).step)] if self._tracer else []),
            ]
            if self._workers.setdefault(process, worker := Worker(inbox, stages)) is worker:
                worker.start()
        return self._workers[process]

    def _ignore_call(self) -> None:
        with suppress(Exception):
            if os.getpid() in self._closed:
                warn("A call was ignored: the monitor is closed.")
            self._worker().inbox.count(invalid=1)  # the recorder logs it, as writing a log may wait
