"""The 16-run BM25 sweep, against an expert's script that gives only the means.

python -m benchmarks.retrieval_speed SQUAD.json [--copies 10] [--rounds 3]
"""

import argparse
import json
import statistics
import sys
from pathlib import Path

import pandas as pd

from benchmarks.harness import new_workspace, sweep, timed


def multiplied(squad, copies, home):
    articles = json.loads(squad.read_bytes())["data"]
    data = [article | {"title": f"{article['title']} {copy}"} for copy in range(copies) for article in articles]
    (home / "squad.json").write_text(json.dumps({"data": data}, ensure_ascii=False), encoding="utf-8")
    return home / "squad.json"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", type=Path)
    parser.add_argument("--copies", type=int, default=1, help="repeat the documents and questions this often")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    grid, rounds = {"chunk_size": [128, 256, 512, 1024], "k": [1, 3, 5, 10]}, []
    for _ in range(arguments.rounds):
        with new_workspace() as home:
            squad = multiplied(arguments.squad, arguments.copies, home)
            ours = sweep(home, corpus=squad, questions=squad, grid=grid, metrics=["recall@5", "mrr@k", "ndcg@k"])
            script = timed(sys.executable, "-m", "benchmarks.baselines.script_sweep", squad, home / "script")
            recall = pd.read_csv(home / "out/summary.csv").query("k == 5")["recall@5"].round(3).tolist()
        print(f"rag-lab {ours}   script {script}")
        rounds.append((ours.seconds, script.seconds))
    ours_median, script_median = map(statistics.median, zip(*rounds, strict=True))
    print(f"median: rag-lab {ours_median:.1f} s, script {script_median:.1f} s, ratio {ours_median / script_median:.2f}")
    print(
        "recall@5: rag-lab",
        recall,
        "script",
        [row["recall"] for row in json.loads(script.output)["rows"] if row["k"] == 5],
    )


if __name__ == "__main__":
    main()
