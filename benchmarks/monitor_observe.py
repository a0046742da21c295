"""
The time that one call of `observe` takes, while the monitor judges through a fake API on loopback.

    uv run python -m benchmarks.monitor_observe [CALLS]
"""

import os
import sys
import tempfile
import time

import numpy as np

import rag_lab
from tests import fake_api

PASSAGE = "Full-time employees receive 27 days of paid annual leave. " * 9
SCENES = {
    "5 strings, 5% sampled": (0.05, lambda text: text),
    "5 mappings, 5% sampled": (0.05, lambda text: {"text": text, "doc_id": "leave.md", "score": 0.5}),
    "5 strings, all sampled": (1, lambda text: text),
}


def microseconds(monitor, shape, calls):
    times = []
    for n in range(calls):
        contexts = [shape(f"{PASSAGE}{n}") for _ in range(5)]
        start = time.perf_counter_ns()
        monitor.observe("How much leave do I get?", "You get 27 days.", contexts, f"r-{n}")
        times.append((time.perf_counter_ns() - start) / 1000)
        time.sleep(0.001)  # a server waits between requests, which is when the monitor's threads run
    return times


if __name__ == "__main__":
    calls = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    print("| Contexts | Median, µs | 99th percentile | 99.9th | Judged meanwhile |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home, fake_api.running(latency=0.2, keep_prompts=False) as api:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ.update(api.environment, RAG_LAB_HOME=home)
        for index, (name, (rate, shape)) in enumerate(SCENES.items()):
            monitor = rag_lab.Monitor(rate, judge_model="gemini:gemini-3.8-flash", name=f"scene-{index}", queue_size=50)
            figures = np.percentile(microseconds(monitor, shape, calls), [50, 99, 99.9])
            judged = monitor.stats().counts["judged"]
            monitor.close(timeout=120)
            print(f"| {name} | {' | '.join(f'{each:.0f}' for each in figures)} | {judged} |", flush=True)
