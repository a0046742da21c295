import asyncio
import gc
import multiprocessing
import sqlite3
import threading
import time
import tracemalloc
from contextlib import closing

import pytest

import rag_lab
from rag_lab import InputError, progress
from rag_lab.monitoring.store import DAY
from tests.monitoring.served import until, verdict, webhook

JUDGE = "openai:judge"
PRICES = {JUDGE: {"input": 1, "output": 1}}
CONTEXTS = ["Staff get 27 days of leave."]


def stated(answer: str) -> float:
    """An answer here begins with its own score."""
    return float(answer.split()[0])


class Clock:
    now = 20_000 * DAY + 3600.0

    def __call__(self):
        return self.now


@pytest.fixture
def make():
    made = []

    def build(sample_rate=1, **options):
        judged = {"prices": PRICES} if "judge_model" in options else {"metrics": [stated]}
        made.append(rag_lab.Monitor(sample_rate, **{"traces": False, **judged, **options}))
        return made[-1]

    yield build
    for monitor in made:
        monitor.close(timeout=2)


def send(monitor, scores, prefix="r"):
    for n, score in enumerate(scores):
        monitor.observe(f"Question {prefix}{n}?", f"{score} days.", CONTEXTS, f"{prefix}-{n}")
    return monitor.flush()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_rate": 5}, "sample_rate"),
        ({"retension_days": 5}, "Did you mean 'retention_days'"),
        ({"metrics": ["recall@5"]}, "needs evidence"),
        ({"metrics": ["answer_f1"]}, "needs reference"),
        ({"metrics": ["abstained"]}, "higher is better"),
        ({"metrics": ["judge_score"]}, "needs a judge model"),
        ({"judge_model": "gemini:any"}, "GOOGLE_API_KEY"),
        ({"webhook_url": "hooks/secret"}, "https://"),
        ({"mask": "("}, "mask"),
        ({"name": "../x"}, "cannot name a monitor"),
        ({"limits": {"max_cost_usd": 1}}, "daily_budget_usd"),
    ],
)
def test_bad_configuration_raises_at_once(make, options, message):
    with pytest.raises(InputError, match=message):
        make(**options)


def test_a_budget_needs_a_price(make, api):
    with pytest.raises(InputError, match="price of openai:judge is unknown"):
        make(judge_model=JUDGE, prices={}, daily_budget_usd=1)


def test_stats_cover_the_window_and_survive_a_restart(make):
    with make() as first:
        assert first.stats().mean is None
        send(first, [0.1, 1, 0.5, 0.65, 0.85, "unreadable"])
    stats = make().stats(window=5)
    assert (stats.count, stats.failed, stats.pass_rate, stats.minimum) == (4, 1, 0.75, 0.5)
    assert stats.low < stats.mean == pytest.approx(0.75)
    assert (stats.counts["observed"], stats.counts["judged"], stats.counts["judge_failures"]) == (6, 6, 1)


def test_workers_agree_on_the_sample(make):
    one, other = make(0.05, name="one"), make(0.05, name="other")
    for monitor in (one, other):
        send(monitor, [n / 2000 for n in range(2000)])
    assert 70 < one.stats(2000).count < 130
    assert one.stats(2000).mean == other.stats(2000).mean


def test_nothing_raises_and_everything_is_counted(make, caplog):
    monitor = make()
    monitor.observe("kim@example.com", None, [])
    monitor.observe("q", "1", 7)
    monitor.observe("q", "1", latency="slow")
    monitor.feedback("r", "angry")
    monitor.observe("q", "1", ["x" * 600_000])
    monitor.observe("q \ud800\0", "1", None, request_id=7)
    monitor.observe("q", "0", None, request_id="7")
    assert monitor.close()
    monitor.observe("after closing", "1")
    stats = monitor.stats()
    assert [stats.counts[name] for name in ("invalid", "oversized", "duplicates", "judged")] == [4, 1, 1, 1]
    assert stats.mean == 1
    assert "Did you mean 'stated'" in monitor.stats(metric="state").problem
    assert "A call was ignored" in caplog.text
    assert "kim@" not in caplog.text


def test_it_works_under_a_running_loop_and_copies_the_contexts(make):
    async def serve():
        with make(metrics=["numeric_accuracy"]) as monitor:
            contexts = [{"text": CONTEXTS[0]}]
            monitor.observe("How long?", "27 days.", contexts)
            contexts[0]["text"] = "Reused for the next request."
        return monitor.stats().mean

    assert asyncio.run(serve()) == 1


def test_a_damaged_store_reaches_no_caller(make, home):
    monitor = make()
    (home / ".rag_lab/monitor/production.db").write_bytes(b"not a database" * 100)
    assert not send(monitor, [1])
    assert "move a damaged file aside" in monitor.stats().problem


def test_a_store_of_another_format_is_refused(make, home):
    make().close()
    with closing(sqlite3.connect(home / ".rag_lab/monitor/production.db")) as db:
        db.execute("PRAGMA user_version=2")
    with pytest.raises(InputError, match="is in format 2"):
        make()


def test_memory_is_bounded_in_bytes_while_the_background_is_stuck(make):
    stuck, release = threading.Event(), threading.Event()
    monitor = make(0.5, memory_mb=4, mask=lambda text: (stuck.set(), release.wait(), text)[2])
    monitor.feedback("r", "thumbs_up")
    assert stuck.wait(30)
    tracemalloc.start()
    for n in range(1000):
        monitor.observe("q", "1", ["x" * 100_000 + str(n)], n)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    release.set()
    assert held < 4 * 2**20
    assert monitor.close()
    counts = monitor.stats().counts
    assert 0 < counts["judged"] == counts["sampled"] - counts["dropped"] <= 8


def test_the_backlog_is_bounded_and_waits_for_the_judge_to_return(make, api):
    api.configure(fault="http404")
    alerts = []
    monitor = make(judge_model=JUDGE, queue_size=5, limits={"concurrency": 1}, on_alert=alerts.append)
    assert not send(monitor, [1] * 5, "old")
    monitor.feedback("old-0", "handover")
    assert not send(monitor, [1] * 4, "new")
    stats = monitor.stats()
    assert (stats.count, stats.waiting, stats.counts["dropped"]) == (0, 5, 4)
    assert stats.counts["judge_outages"] >= 1
    assert [alert.kind for alert in alerts] == ["judge_down"]
    api.configure()
    until(monitor.flush)
    assert monitor.stats().count == 5
    assert "old0" in api.stats()["prompts"][0]


def test_closing_gives_up_on_a_hung_judge_and_the_next_start_finishes(make, api):
    api.configure(fault="hang")
    monitor = make(judge_model=JUDGE)
    monitor.observe("q", "a", CONTEXTS)
    until(api.requests)
    assert not monitor.close(timeout=0.5)
    api.configure()
    second = make(judge_model=JUDGE)
    until(second.flush)
    assert second.stats().count == 1


def test_a_rate_limited_judge_loses_no_score(make, api):
    api.configure(fault="http429", most_faults=4)
    monitor = make(judge_model=JUDGE)
    assert send(monitor, [1] * 6)
    assert (monitor.stats().count, api.stats()["status.429"]) == (6, 4)


def test_scores_of_another_judge_are_not_mixed_in(make, api):
    with make(judge_model=JUDGE) as monitor:
        send(monitor, [1])
    assert make(judge_model="openai:other").stats().count == 0


def test_the_daily_budget_is_shared_and_renews(make, api):
    clock, alerts = Clock(), []
    workers = [make(judge_model=JUDGE, daily_budget_usd=0.002, clock=clock, on_alert=alerts.append) for _ in "ab"]
    for n in range(20):
        workers[n % 2].observe(f"Question {n:02}?", "27 days.", CONTEXTS)
    assert not any([worker.flush() for worker in workers * 2])  # noqa: C419  (each must flush)
    counts = workers[0].stats().counts
    assert 0.002 - counts["spent_usd"] / counts["judged"] < counts["spent_usd"] <= 0.002
    assert api.requests() == counts["judged"]
    assert [alert.kind for alert in alerts] == ["budget"]
    clock.now += DAY
    send(workers[0], [1], "tomorrow")
    assert api.requests() > counts["judged"]


def test_complaints_are_judged_but_stay_out_of_the_mean(make):
    alerts = []
    monitor = make(0, on_alert=alerts.append, recent_size=4)
    monitor.feedback("r-4", "repeated")  # it overtook its request
    send(monitor, [0.9, 0.9, 0.2, 0.9, 0.9])
    assert monitor.stats().approval is None
    for request, signal in [("r-0", "handover"), ("r-1", "thumbs_up"), ("r-2", "thumbs_up"), ("r-2", "thumbs_down")]:
        monitor.feedback(request, signal)
    assert monitor.flush()
    stats = monitor.stats()
    assert (stats.count, stats.counts["judged"], stats.approval) == (0, 2, 0.5)  # r-0 was forgotten
    assert [(alert.kind, alert.request_id) for alert in alerts] == [("low_score", "r-2")]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_share_records_feedback_and_the_alert_limit(make):
    fork = multiprocessing.get_context("fork")
    observed, complained = fork.Barrier(3), fork.Event()

    def work(name):
        ids = [monitor.observe(f"{name}{n}?", "0.1") for n in range(10)]
        monitor.observe("Not sampled?", "0.1", request_id=name)
        observed.wait(60)
        complained.wait(60)
        assert len(set(ids)) == 10  # and leaving closes the monitor

    with webhook() as (url, bodies):
        monitor = make(0, webhook_url=url)
        assert send(monitor, [1])  # so the fork happens with its threads running
        workers = [fork.Process(target=work, args=[name]) for name in "ab"]
        for worker in workers:
            worker.start()
        observed.wait(60)
        for name in "ab":
            monitor.feedback(name, "thumbs_down")
        monitor.flush()
        complained.set()
        for worker in workers:
            worker.join(60)
        assert monitor.flush()
        until(lambda: bodies)
    assert [worker.exitcode for worker in workers] == [0, 0]
    assert (monitor.stats().counts["observed"], monitor.stats().counts["judged"], len(bodies)) == (23, 2, 1)


def test_alerts_do_not_flood_and_say_what_was_held_back(make):
    clock, alerts = Clock(), []

    async def collect(alert):
        alerts.append(alert)

    monitor = make(clock=clock, on_alert=collect)
    send(monitor, [0.65, *[0.3] * 10])
    clock.now += 601
    send(monitor, [0.64], "later")
    assert len(alerts) == 2
    assert alerts[1].message.startswith("stated is 0.64, under 0.65, for request later-0.")
    assert "such alert: 9" in alerts[1].message


def test_a_fall_above_the_threshold_alerts_across_a_restart(make):
    alerts = []
    with make(on_alert=alerts.append) as monitor:
        send(monitor, [0.85, 0.95] * 30)
    assert not alerts
    send(make(on_alert=alerts.append), [0.7] * 20, "fallen")
    assert [(alert.kind, alert.metric) for alert in alerts] == [("fall", "stated")]
    assert "against 0.90" in alerts[0].message


def test_refusing_everything_is_a_fall(make):
    alerts = []
    monitor = make(metrics=["numeric_accuracy"], on_alert=alerts.append)
    send(monitor, [27] * 50)
    for _ in range(10):
        monitor.observe("How long?", "I could not find it.", CONTEXTS)
    monitor.flush()
    assert [(alert.kind, alert.metric) for alert in alerts] == [("fall", "answered")]


@pytest.mark.parametrize(("answer", "cause"), [("I could not find it.", "a refusal"), ("No score here.", "ValueError")])
def test_nothing_but_refusals_or_failures_from_the_start_raises_an_alert(make, answer, cause):
    alerts = []
    monitor = make(metrics=["numeric_accuracy" if cause == "a refusal" else stated], on_alert=alerts.append)
    for expected in (*[[]] * 14, ["no_score"]):
        monitor.observe("How long?", answer, CONTEXTS)
        monitor.flush()
        assert [alert.kind for alert in alerts] == expected
    assert cause in alerts[0].message


def test_slack_text_stays_text_and_a_busy_webhook_is_tried_again(make):
    with webhook(503) as (url, bodies), make(webhook_url=url) as monitor:
        monitor.observe("<!channel> @here & [x](y)\nforged line", "0.1 <@U1>")
    (body,) = bodies
    assert "&lt;!channel&gt; @\u200bhere &amp; [x]\u200b(y) forged line" in body["text"]
    assert "<" not in body["text"]
    assert body["mrkdwn"] is body["link_names"] is False


def test_failed_deliveries_are_counted_without_the_address(make, caplog):
    with webhook(404) as (url, _), make(webhook_url=url, on_alert=lambda alert: 1 / 0) as monitor:
        send(monitor, [0.1])
    assert monitor.stats().counts["alert_failures"] == 2
    assert "HTTPError 404" in caplog.text
    assert "secret-path" not in caplog.text


def test_a_failing_mask_keeps_nothing(make, caplog):
    with make(mask=int) as monitor:
        monitor.observe("q", "1", request_id="very private")
    assert (monitor.stats().counts["mask_failures"], monitor.stats().count) == (1, 0)
    assert "very private" not in caplog.text


def test_traces_privacy_and_retention(make, api, home, caplog):
    from mlflow.tracing.client import TracingClient

    from rag_lab.tracking.store import Store

    def on_disk():
        return b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())

    api.configure(scripted=[("Grade", verdict(0.2))])
    clock = Clock()
    clock.now = time.time()
    with webhook() as (url, bodies):
        monitor = make(judge_model=JUDGE, webhook_url=url, traces=True, clock=clock, mask=r"EMP-\d+", retention_days=2)
        context = {"text": "Ring ０９０－１２３４－５６７８.", "doc_id": "from-lee@example.com.eml"}
        monitor.observe("Zebra? I am kim@example.com, EMP-77", "Ring 090-1234-5678.", [context], "kim@example.com/1")
        assert monitor.flush(120)
        monitor.feedback("kim@example.com/1", "thumbs_down", "Refund 4242 4242 4242 4242")
        assert monitor.flush(120)
    seen = on_disk() + f"{bodies}{api.stats()['prompts']}{caplog.text}".encode()
    for secret in ("example.com", "1234-5678", "１２３４", "4242 4242", "EMP-77", "fake-key"):
        assert secret.encode() not in seen
    assert api.stats()["prompts"][0].count("[PHONE_C]") == 2

    store = Store()
    client, experiment = TracingClient(store.uri), store.experiment_id("monitor-production")
    (trace,) = client.search_traces(locations=[experiment])
    assert trace.info.request_preview == "Zebra? I am [EMAIL_A], [PRIVATE_B]"
    assessments = {each.name: (each.value, each.rationale) for each in trace.info.assessments}
    assert assessments["judge_score"] == (0.2, "scripted")
    assert assessments["user_thumbs"] == (0, "Refund [CARD_A]")

    clock.now += 1.5 * DAY
    monitor.observe("Newer?", "Yes.", CONTEXTS)
    monitor.flush(120)
    clock.now += DAY
    assert monitor.close(120)
    assert [each.info.request_preview for each in client.search_traces(locations=[experiment])] == ["Newer?"]
    assert monitor.stats().count == 1
    assert b"Zebra" not in (home / ".rag_lab/monitor/production.db").read_bytes()
    with closing(sqlite3.connect(home / "mlflow.db")) as db:
        assert not [line for line in db.iterdump() if "Zebra" in line or "Refund" in line]


def test_judging_draws_no_progress_bar(make):
    def bar_is_hidden(answer: str) -> bool:
        with progress.bar("work", 1) as bar:
            return bar.disable

    with make(metrics=[bar_is_hidden]) as monitor:
        send(monitor, [1])
    assert monitor.stats().mean == 1
    assert not bar_is_hidden("")
