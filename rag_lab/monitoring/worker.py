"""The threads behind a monitor in one process. Each stage has its own, so a slow one holds up no other."""

import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from rag_lab.monitoring.alerts import excerpt, warn
from rag_lab.monitoring.inbox import Inbox

_IDLE_SECONDS, _RETRY_SECONDS = 0.25, 5


class Stage(threading.Thread):
    """Repeats `step`, which says whether more is to do. It polls, because waking it would cost the request time."""

    def __init__(self, name: str, step: Callable[[], bool], close: Callable[[], None] = lambda: None) -> None:
        super().__init__(name=f"rag-lab monitor: {name}", daemon=True)
        self._step, self._close = step, close
        self._wake = threading.Event()
        self._rested_at, self._healthy, self._stopping = 0.0, True, False

    def run(self) -> None:
        while not self._stopping:
            began = time.monotonic()
            self._wake.clear()
            try:
                busy, self._healthy = self._step(), True
            except Exception as error:
                warn(f"{self.name} failed, and will try again. {type(error).__name__}: {excerpt(str(error), 400)}")
                busy = self._healthy = False
            if not busy:
                self._rested_at = began
                self._wake.wait(_IDLE_SECONDS if self._healthy else _RETRY_SECONDS)
        with suppress(Exception):
            self._close()

    def drain(self, deadline: float) -> bool:
        """Wait until it finds nothing more that it can do. False if it failed or time ran out."""
        asked = time.monotonic()
        while self._rested_at < asked and time.monotonic() < deadline:
            self._wake.set()
            time.sleep(0.005)
        return self._rested_at >= asked and self._healthy

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()


class Worker:
    def __init__(self, inbox: Inbox, stages: list[Stage]) -> None:
        """`stages` begin with recording and judging."""
        self.inbox, self._stages = inbox, stages
        self.ids = random.Random()  # its own, so that neither a fork nor the application's seed repeats an id
        self._starter = threading.Thread(target=self._start_stages, daemon=True)

    def start(self) -> None:
        self._starter.start()

    def _start_stages(self) -> None:
        for stage in self._stages:
            stage.start()

    def flush(self, timeout: float, *, stop: bool) -> bool:
        start, done = time.monotonic(), []
        for index, stage in enumerate(self._stages):
            # A slow judge must leave time to send the alerts and traces of what it did judge.
            done.append(stage.drain(start + timeout * (0.7 if index == 1 else 1)))
            if stop:
                stage.stop()
        for stage in self._stages if stop else ():
            if stage.is_alive():
                stage.join(max(0, start + timeout - time.monotonic()))
        return all(done)
