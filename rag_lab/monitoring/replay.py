"""Scripted traffic, to show the dashboard before there is any."""

import random
import re
import time

from rag_lab import workspace
from rag_lab.datasets.cases import read_cases
from rag_lab.monitoring.alerts import log
from rag_lab.monitoring.monitor import Monitor
from rag_lab.monitoring.store import Store

NAME = "handbook-replay"
_HOURS, _GOOD_HOURS = 24, 16


def replay() -> None:
    """A day of the handbook's questions, answered by quoting it. Late in the day, more answers get a wrong number."""
    cases = read_cases(workspace.TEMPLATE / "data/handbook-en/questions.jsonl")
    quotes = {case.question: case.evidence[0] for case in cases if case.evidence}
    Store(NAME).path.unlink(missing_ok=True)
    chance, start = random.Random(0), (time.time() // 3600 - _HOURS) * 3600
    now = start
    was_disabled, log.disabled = log.disabled, True  # its alerts belong on the dashboard, not in anyone's log
    try:
        with Monitor(
            0.25, metrics=["numeric_accuracy"], name=NAME, traces=False, alert_interval=7200, clock=lambda: now
        ) as monitor:
            for hour in range(_HOURS):
                for second in sorted(chance.sample(range(3600), chance.randint(60, 120))):
                    now = start + hour * 3600 + second
                    question, evidence = chance.choice(list(quotes.items()))
                    answer = quote = evidence.quote or ""
                    if chance.random() < (0.03 if hour < _GOOD_HOURS else 0.35):
                        answer = re.sub(r"\d+", lambda number: str(int(number[0]) + 7), quote)
                    context = {"text": quote, "doc_id": evidence.doc_id}
                    request_id = monitor.observe(question, answer, [context], f"replay-{hour}-{second}")
                    if chance.random() < 0.08:
                        monitor.feedback(request_id, "thumbs_up" if answer == quote else "thumbs_down")
                monitor.flush()
    finally:
        log.disabled = was_disabled
