"""Keep MLflow's traces in step with the records. While MLflow is away they wait in the store."""

from functools import cached_property

from filelock import FileLock

from rag_lab.errors import MeasurementError
from rag_lab.monitoring.alerts import warn
from rag_lab.monitoring.settings import Settings
from rag_lab.monitoring.store import DAY, Record, Store, read
from rag_lab.records import Score
from rag_lab.tracking import store as tracking
from rag_lab.tracking.exchange import Exchange
from rag_lab.tracking.location import tracking_uri
from rag_lab.tracking.traces import TraceWriter


def prepare(name: str) -> None:
    """Opening a database for the first time takes seconds of Python, which would compete with the first requests."""
    if tracking_uri().startswith("sqlite:"):
        try:
            _open(name).disconnect()
        except MeasurementError as error:  # no reason to keep the application from starting
            warn(str(error))


def _open(name: str) -> TraceWriter:
    mlflow = tracking.Store()
    return TraceWriter(mlflow, mlflow.experiment_id(f"monitor-{name}"))


class Tracer:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._retention, self._store, self._purged_at = settings.retention_days * DAY, store, 0.0

    @cached_property
    def _writer(self) -> TraceWriter:
        return _open(self._store.name)

    def step(self) -> bool:
        with FileLock(self._store.path.with_suffix(".lock")):  # one worker at a time, or a record would be traced twice
            now = self._store.clock()
            if now - self._purged_at > min(600, self._retention):
                self._writer.delete_before(now - self._retention)
                self._purged_at = now
            with self._store.open(writing=False) as db:
                rows = db.execute(
                    """SELECT key, trace_id FROM records WHERE status = 'judged' AND trace_id IS NULL UNION ALL
                    SELECT key, trace_id FROM signals CROSS JOIN records USING (key)
                    WHERE NOT traced AND trace_id NOT NULL AND records.time > ? LIMIT 1""",
                    [now - self._retention],
                ).fetchall()
                due = [(read(db, key), trace_id) for key, trace_id in rows]
            for record, trace_id in due:
                self._add_signals(record, trace_id) if trace_id else self._write(record)
        return bool(due)

    def _write(self, record: Record) -> None:
        tags = {"request_id": record.request_id, "sampled": str(record.sampled).lower()}
        parts = (record.question, record.answer, record.passages, record.scores, record.judges, record.latency)
        trace_id = self._writer.write(Exchange(*parts, tags=tags, started=record.time))
        with self._store.open() as db:
            db.execute("UPDATE records SET trace_id = ? WHERE key = ?", [trace_id, record.key])

    def _add_signals(self, record: Record, trace_id: str) -> None:
        with self._store.open(writing=False) as db:
            signals = db.execute(
                "SELECT name, comment FROM signals WHERE key = ? AND NOT traced", [record.key]
            ).fetchall()
        for name, comment in signals:
            kind, value = ("thumbs", name == "thumbs_up") if name.startswith("thumbs") else (name, True)
            self._writer.assess(trace_id, f"user_{kind}", Score(float(value), comment), "human")
            with self._store.open() as db:
                db.execute(
                    "UPDATE signals SET traced = 1 WHERE (key, name, comment) = (?, ?, ?)", [record.key, name, comment]
                )
