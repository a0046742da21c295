"""Alerts wait in the store, where all workers share one rate limit, and go out from there."""

import asyncio
import html
import inspect
import logging
import re
import time
from dataclasses import dataclass
from typing import Any, Literal

import requests

from rag_lab import workspace
from rag_lab.monitoring.settings import Settings
from rag_lab.monitoring.store import Connection, Store

log = logging.getLogger("rag_lab.monitor")
_warned: dict[str, float] = {}


@dataclass(frozen=True)
class Alert:
    time: float
    kind: Literal["low_score", "fall", "no_score", "judge_down", "budget"]
    metric: str
    message: str
    request_id: str | None = None


def warn(message: str) -> None:
    """Log a fault of the monitor itself, but the same one at most once a minute."""
    if time.monotonic() - _warned.get(message, -60) >= 60:
        if len(_warned) > 100:
            _warned.clear()
        _warned[message] = time.monotonic()
        log.warning("%s", workspace.without_secrets(message))


def excerpt(text: str, length: int = 200) -> str:
    """Users' text on one line, so that it cannot pass for a line of the log or steer a terminal."""
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()
    return line if len(line) <= length else f"{line[: length - 1]}…"


def post(db: Connection, alert: Alert, interval: float) -> None:
    """Queue `alert`, unless one of its kind and metric came within `interval` seconds."""
    query = "SELECT rowid, time, held FROM alerts WHERE kind = ? AND metric = ? ORDER BY rowid DESC"
    last = db.execute(f"{query} LIMIT 1", [alert.kind, alert.metric]).fetchone()
    if last and alert.time - last["time"] < interval:
        db.execute("UPDATE alerts SET held = held + 1 WHERE rowid = ?", [last["rowid"]])
        return
    held = f" | Held back since the last such alert: {last['held']:,}." if last and last["held"] else ""
    row = (alert.time, alert.kind, alert.metric, alert.message + held, alert.request_id)
    db.execute("INSERT INTO alerts (time, kind, metric, message, request_id) VALUES (?, ?, ?, ?, ?)", row)


class Messenger:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store

    def step(self) -> bool:
        with self._store.open() as db:
            row = db.execute("SELECT rowid, * FROM alerts WHERE NOT sent LIMIT 1").fetchone()
            if not row:
                return False
            db.execute("UPDATE alerts SET sent = 1 WHERE rowid = ?", [row["rowid"]])
        alert = Alert(*row[1:6])
        log.warning("[%s] %s", self._store.name, alert.message)
        for name, send in (("webhook", self._to_webhook), ("callback", self._to_callback)):
            try:
                send(alert)
            except Exception as error:  # its message may quote the webhook's address, which is a secret
                status = getattr(getattr(error, "response", None), "status_code", "")
                warn(f"An alert did not reach the {name}: {type(error).__name__} {status}".strip())
                with self._store.open() as db:
                    self._store.count(db, {"alert_failures": 1})
        return True

    def _to_callback(self, alert: Alert) -> None:
        if self._settings.on_alert and inspect.iscoroutine(result := self._settings.on_alert(alert)):
            asyncio.run(result)

    def _to_webhook(self, alert: Alert) -> None:
        if not (url := self._settings.webhook_url):
            return
        # Slack acts on <!channel>. Mattermost acts on @channel and [links](...), which a zero-width space breaks.
        text = html.escape(f"[{self._store.name}] {alert.message}", quote=False)
        text = re.sub(r"@|\](?=\()", "\\g<0>\u200b", text)
        body: dict[str, Any] = {"text": text, "mrkdwn": False, "link_names": False, "unfurl_links": False}
        for pause in (1, 3, 0):
            response = requests.post(url.get_secret_value(), json=body, timeout=10)
            if response.status_code != 429 and response.status_code < 500:
                break
            time.sleep(pause)
        response.raise_for_status()
