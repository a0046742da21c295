import os
import signal
import threading

import pandas as pd
import pytest
from distributed import Client, LocalCluster

from tests.samples import EMBEDDER, FLAN, RERANKER, handbook, measure

SETTINGS = {"retriever": "hybrid", "embedder": EMBEDDER, "reranker": RERANKER, "rerank_depth": 4, "k": 2, "model": FLAN}
KEYS = handbook(
    sample=3,
    settings=SETTINGS | {"chunk_size": 300, "precision": "fp32", "prompt_version": "helpful-v1"},
    metrics=["mrr@5", "faithfulness"],
)


def without_timings(results):
    return results.cases.drop(columns=["latency", "search_latency"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_dask_gives_the_in_process_results_though_a_worker_is_killed_mid_task():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "memory_limit": 0,
    }
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        pids, killed, done = client.run(os.getpid), [], threading.Event()

        def kill_a_worker_that_is_embedding():
            while not killed and not done.wait(0.02):
                for address, tasks in client.processing().items():
                    if not killed and any("embed" in str(task) for task in tasks):
                        os.kill(pids[address], signal.SIGKILL)
                        killed.append(address)

        killer = threading.Thread(target=kill_a_worker_that_is_embedding)
        killer.start()
        try:
            spread = measure(KEYS | {"executor": cluster.scheduler_address})
        finally:
            done.set()
            killer.join()
    assert killed
    pd.testing.assert_frame_equal(without_timings(spread), without_timings(measure(KEYS, fresh=True)), atol=1e-4)


def test_a_local_cluster_parses_documents(home):
    (home / "docs").mkdir()
    (home / "docs/leave.html").write_text("<html><body><p>Leave is <b>25</b> days.</p></body></html>")
    questions = [{"question": "How much leave?", "evidence": [{"quote": "Leave is 25 days."}]}]
    results = measure({"corpus": "docs", "questions": questions, "executor": {"kind": "dask", "workers": 1}})
    assert results.summary["recall@5"][0] == 1
