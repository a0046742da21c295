"""
Latency and memory of the application in docs/monitor.md under a bounded load, while its judge misbehaves.

Server, client and fake judge are three processes on loopback. Memory is read once the monitor's buffer is full.

    uv run python -m benchmarks.monitor_load [REQUESTS [PER_SECOND]]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from tests import fake_api
from tests.monitoring.served import serving

QUESTION = "How much leave do I get? " * 640  # 16 KB, so that under 2,000 requests fill the memory for recent ones
UNWATCHED = "\nmonitor.observe = lambda *_: ''\n"
UNTRACED = "\nmonitor = rag_lab.Monitor(judge_model='gemini:gemini-3.8-flash', traces=False)\n"
SCENES = {
    "no monitor": ({}, UNWATCHED),
    "healthy (0.5 s)": ({"latency": 0.5}, ""),
    "healthy, traces=False": ({"latency": 0.5}, UNTRACED),
    "slow (20 s)": ({"latency": 20}, ""),
    "down (HTTP 500)": ({"fault": "http500"}, ""),
    "rate-limited (15 a minute)": ({"quota": 15}, ""),
}


def measure(client, process, requests, per_second):
    times, memory, start = [], [], time.perf_counter()
    for n in range(requests):
        time.sleep(max(0, start + n / per_second - time.perf_counter()))
        sent = time.perf_counter()
        client.post("/ask", json={"text": f"{QUESTION}{n}"}).raise_for_status()
        times.append((time.perf_counter() - sent) * 1000)
        if (n + 1) % (requests // 4) == 0:
            memory.append(process.memory_info().rss / 2**20)
    return np.percentile(times, [50, 99]), memory[1:]


if __name__ == "__main__":
    requests, per_second = [*map(int, sys.argv[1:]), *(4000, 100)[len(sys.argv) - 1 :]]
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.pop("RAG_ALERT_WEBHOOK", None)
    print("| Judge | Median, ms | 99th percentile | MB at 1/2, 3/4 and the end | Sampled | Judged | Waiting |")
    print("|---|---|---|---|---|---|---|")
    for name, (faults, suffix) in SCENES.items():
        with (
            tempfile.TemporaryDirectory() as home,
            fake_api.running(keep_prompts=False, **faults) as api,
            serving(Path(home), api.environment | {"SAMPLE_RATE": "0.05"}, suffix) as (client, pid),
        ):
            (median, tail), memory = measure(client, psutil.Process(pid), requests, per_second)
            stats = client.get("/quality").json()
            counts = f"{stats['counts']['sampled']} | {stats['counts']['judged']} | {stats['waiting']}"
            sizes = ", ".join(f"{size:.0f}" for size in memory)
            print(f"| {name} | {median:.2f} | {tail:.2f} | {sizes} | {counts} |", flush=True)
