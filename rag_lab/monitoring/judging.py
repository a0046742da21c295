"""Judge the waiting records within the day's budget, and raise the alerts that their scores call for."""

import asyncio
import importlib
import json
import time
from concurrent import futures
from dataclasses import astuple

from rag_lab import background, progress, workspace
from rag_lab.cache import Cache, digest
from rag_lab.errors import InputError, RagLabError
from rag_lab.metrics.lookup import resolve
from rag_lab.metrics.registry import Metric
from rag_lab.metrics.scorer import Scorer
from rag_lab.models.cost import Meter, Prices, metering
from rag_lab.models.names import ModelName
from rag_lab.models.session import Models
from rag_lab.monitoring.alerts import Alert, excerpt, log, post
from rag_lab.monitoring.drift import Drift
from rag_lab.monitoring.settings import Settings, Watch
from rag_lab.monitoring.store import DAY, Connection, Record, Store, read, totals
from rag_lab.records import Case, Output, Score

_LEASE = 600  # seconds after which a record that a killed worker held is free again
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 300.0
_SILENCE = 15  # answers in a row; a system that refuses one in three gets there once in ten million
_CLIENTS = {"gemini": "langchain_google_genai", "openai": "openai", "hf": "transformers"}


def check(settings: Settings) -> tuple[list[Metric], Watch]:
    """Refuse what cannot be measured, and import now what would otherwise compete with the first requests."""
    specs = settings.metrics or ["judge_score" if settings.judge.model else "faithfulness"]
    asked = [metric for metric in resolve(specs) if not metric.parts]
    for metric in asked:
        if lacking := metric.needs & {"reference", "evidence"}:
            raise InputError(f"{metric.name} needs {min(lacking)}, which live requests lack. Try judge_score.")
    if not (alerting := [metric.name for metric in asked if metric.higher_is_better]):
        raise InputError("A monitor needs a metric for which higher is better, such as judge_score or faithfulness.")
    # Most metrics skip a refusal, so without `answered` a system that refuses everything would look healthy.
    metrics = list({metric.name: metric for metric in [*asked, *resolve(["answered"])]}.values())
    models = _session(settings)
    try:
        judge = Scorer(metrics, settings.judge, models, by_reference=False).judge
    finally:
        with futures.ThreadPoolExecutor(1) as thread:  # a server that forks should find no thread left running
            thread.submit(asyncio.run, models.aclose()).result()
    needs = {need for metric in metrics for need in metric.needs}
    used = [(settings.judge.model, needs & {"judge", "judge model"}), (settings.judge.embedder, "embedder" in needs)]
    for model in (ModelName.parse(name) for name, needed in used if name and needed):
        importlib.import_module(_CLIENTS[model.provider])
        if settings.daily_budget_usd is not None and Prices(settings.prices).cost(model, 1, 1) is None:
            problem = f"daily_budget_usd cannot be kept, as the price of {model} is unknown. Give it in dollars per "
            problem += f'million tokens: prices={{"{model}": {{"input": 0.1, "output": 0.4}}}}.'
            if "daily_budget_usd" in settings.model_fields_set:
                raise InputError(problem)
            log.warning("%s", problem)
    if "judge" in needs and settings.judge.method == "ragas":
        importlib.import_module("rag_lab.metrics.ragas_bridge")
    metrics.sort(key=lambda metric: metric.name != alerting[0])
    judges = {metric.name: judge.identity(metric) for metric in metrics}
    return metrics, Watch(judges=judges, alerting=alerting, threshold=settings.alert_threshold)


def _session(settings: Settings) -> Models:
    """Its cache keeps nothing: users' text would outlive its retention there."""
    return Models(settings.limits, settings.prices, cache=Cache(fresh=True, writable=False))


class Judging:
    def __init__(self, settings: Settings, store: Store, metrics: list[Metric], watch: Watch) -> None:
        self._settings, self._store, self._metrics, self._watch = settings, store, metrics, watch
        self._open: tuple[Models, Scorer] | None = None
        self._running: dict[futures.Future[dict[str, Score]], tuple[Record, Meter]] = {}
        self._pause, self._resume_at = _FIRST_PAUSE, 0.0
        self._unscored = 0

    def step(self) -> bool:
        if time.monotonic() < self._resume_at:
            return False
        try:
            for record in self._lease(self._settings.limits.concurrency - len(self._running)):
                meter = Meter()
                self._running[background.submit(self._score(self._scorer(), record, meter))] = record, meter
            if not self._running:
                return False
            for future in futures.wait(self._running, 0.25, futures.FIRST_COMPLETED).done:
                self._finish(*self._running[future], future.result())
                del self._running[future]
                self._pause = _FIRST_PAUSE
        except RagLabError as error:  # a session that has met one stays stopped, so the next try opens another
            self._resume_at, self._pause = time.monotonic() + self._pause, min(2 * self._pause, _LONGEST_PAUSE)
            self.close()
            cause = excerpt(str(error).partition(" Finished work")[0], 600)
            with self._store.open() as db:
                self._store.count(db, {"judge_outages": 1})
                self._alert(db, Alert(self._store.clock(), "judge_down", "", f"Judging is paused. {cause}"))
        return True

    def close(self) -> None:
        """Keep what has been scored, and hand back the rest."""
        running, self._running, session, self._open = self._running, {}, self._open, None
        for future, (record, meter) in running.items():
            self._finish(record, meter, None if future.cancel() or future.exception() else future.result())
        if session:
            background.run(session[0].aclose())

    def _scorer(self) -> Scorer:
        if not self._open:
            models = _session(self._settings)
            self._open = models, Scorer(self._metrics, self._settings.judge, models, by_reference=False)
        return self._open[1]

    def _lease(self, most: int) -> list[Record]:
        """Complaints go first, then the oldest."""
        now = self._store.clock()
        with self._store.open() as db:
            waiting = db.execute(
                """SELECT key FROM records r WHERE status = 'waiting' AND leased_until < ?
                ORDER BY EXISTS (SELECT 1 FROM complaints WHERE key = r.key) DESC, time, rowid LIMIT ?""",
                [now, most],
            ).fetchall()
            keys = [key for (key,) in waiting[: self._affordable(db, now)]] if waiting else []
            db.executemany("UPDATE records SET leased_until = ? WHERE key = ?", [(now + _LEASE, key) for key in keys])
            return [read(db, key) for key in keys]

    def _affordable(self, db: Connection, now: float) -> int | None:
        """How many more may start. Those under way in any worker are counted at today's mean cost."""
        if (budget := self._settings.daily_budget_usd) is None or not any(self._watch.judges.values()):
            return None
        today = totals(db, now // DAY * DAY)
        spent = today.get("spent_usd", 0)
        each = spent / today.get("judged", 1)
        (leased,) = db.execute(
            "SELECT count(*) FROM records WHERE status = 'waiting' AND leased_until > ?", [now]
        ).fetchone()
        if spent + each > budget or not budget:
            message = f"Today's budget of ${budget:g} is spent. Judging resumes at 00:00 UTC."
            if not db.execute(
                "SELECT 1 FROM alerts WHERE kind = 'budget' AND time >= ?", [now // DAY * DAY]
            ).fetchone():
                post(db, Alert(now, "budget", "", message), 0)
            return 0
        if not spent:  # the day's first answer goes alone, to show what one costs
            return None if "judged" in today else int(not leased)
        return max(0, int((budget - spent) / each) - int(leased))

    async def _score(self, scorer: Scorer, record: Record, meter: Meter) -> dict[str, Score]:
        try:
            with metering(meter), progress.hidden():
                async with asyncio.timeout(_LEASE - 60):
                    return await scorer.score(Case(record.key, record.question), Output(record.answer, record.passages))
        except RagLabError:
            raise
        except Exception as error:
            reason = workspace.without_secrets(f"{type(error).__name__} {error}")[:300]
            return dict.fromkeys(self._watch.judges, Score.failure(reason))

    def _finish(self, record: Record, meter: Meter, scores: dict[str, Score] | None) -> None:
        with self._store.open() as db:
            spent = sum(charge.cost_usd or 0 for charge in list(meter.charges.values()) if charge.paid)
            self._store.count(db, {"spent_usd": spent})
            update = "UPDATE records SET status = ?, leased_until = 0 WHERE key = ? AND status = 'waiting'"
            if db.execute(update, ["judged" if scores else "waiting", record.key]).rowcount and scores:
                self._store.count(db, {"judged": 1, "judge_failures": any(each.failed for each in scores.values())})
                for name, score in scores.items():
                    self._keep(db, record, name, score)
                if record.sampled:
                    self._notice_silence(db, scores)

    def _notice_silence(self, db: Connection, scores: dict[str, Score]) -> None:
        """Failures and refusals have no score, so they would never raise the other alerts."""
        name, main = self._watch.main, scores[self._watch.main]
        self._unscored = self._unscored + 1 if main.failed or scores["answered"].value == 0 else 0
        if self._unscored and self._unscored % _SILENCE == 0:
            cause = excerpt(main.reason) if main.failed else "a refusal"
            message = f"The last {self._unscored} sampled answers were refusals or failed to be judged. Latest: {cause}"
            self._alert(db, Alert(self._store.clock(), "no_score", name, message))

    def _keep(self, db: Connection, record: Record, name: str, score: Score) -> None:
        watch, value = self._watch, score.value
        low = name in watch.alerting and value is not None and value < watch.threshold
        claims = json.dumps([astuple(claim) for claim in score.claims], ensure_ascii=False)
        row = (record.key, record.time, record.sampled, name, watch.judges[name], value, score.failed, low)
        db.execute("REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", [*row, score.reason, claims])
        if low:
            message = (
                f"{name} is {value:.2f}, under {watch.threshold:g}, for request {excerpt(record.request_id)}. "
                f"Question: {excerpt(record.question)} | Answer: {excerpt(record.answer)} | {excerpt(score.reason)}"
            )
            self._alert(db, Alert(self._store.clock(), "low_score", name, message, record.request_id))
        if record.sampled and value is not None and name in (*watch.alerting, "answered"):
            self._follow(db, name, value)

    def _follow(self, db: Connection, name: str, value: float) -> None:
        given = self._settings.baseline if name == self._watch.main else None
        key = digest("drift", name, self._watch.judges[name], given)
        saved = db.execute("SELECT value FROM state WHERE name = ?", [key]).fetchone()
        drift = Drift.model_validate_json(saved[0]) if saved else Drift(given=given)
        if fall := drift.add(value):
            message = f"{name} has fallen: {fall[0]:.2f} over the last {fall[1]} sampled answers"
            self._alert(db, Alert(self._store.clock(), "fall", name, f"{message}, against {drift.baseline:.2f}."))
        db.execute("REPLACE INTO state VALUES (?, ?)", [key, drift.model_dump_json()])

    def _alert(self, db: Connection, alert: Alert) -> None:
        post(db, alert, self._settings.alert_interval)
