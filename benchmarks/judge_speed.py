"""24 runs with four RAGAS metrics against the fake server (200 ms a request, 16 at once), and the hand-written loop.

python -m benchmarks.judge_speed SQUAD.json [loop] [ragas] [single_pass] [race]

The fake's scores say nothing about any model: only time, requests and prompt characters are reported.
"""

import argparse
import json
import os
import random
import sys
from pathlib import Path

from benchmarks.harness import new_workspace, sweep, timed
from tests import fake_api

GRID = {"chunk_size": [256, 512, 1024], "k": [1, 3, 5, 10], "prompt_version": ["helpful-v1", "grounded-v2"]}


def questions(squad, count):
    """The same ones as the loop draws."""
    paragraphs = [each for article in json.loads(squad.read_bytes())["data"] for each in article["paragraphs"]]
    rows = [
        {"question": q["question"], "reference": q["answers"][0]["text"]}
        for p in paragraphs
        for q in p["qas"]
        if q["answers"]
    ]
    return random.Random(0).sample(rows, count)


def show(label, measured, requests, characters):
    print(f"{label:22} {measured} {requests:6,} requests {characters / 1e6:6.1f} M prompt characters")


def report(label, api, home, **keys):
    api.configure(latency=0.2, keep_prompts=False)
    measured = sweep(home, **keys)
    show(label, measured, api.requests(), api.stats()["prompt_chars"])


def ours(squad, way):
    with new_workspace() as home, fake_api.running() as api:
        os.environ.update(api.environment)
        keys = {
            "corpus": squad,
            "questions": questions(squad, 200 if way == "race" else 30),
            "settings": {"model": "gemini:gemini-3.5-flash-lite"},
            "grid": GRID,
            "metrics": ["faithfulness", "answer_relevancy", "context_precision", "context_recall"],
            "judge": {"method": "ragas" if way == "ragas" else "single_pass", "model": "gemini:gemini-3.8-flash"},
            "search": {"method": "race", "objective": "faithfulness"} if way == "race" else {},
        }
        report(way, api, home, **keys)
        if way != "race":
            report("  again", api, home, **keys)
            report("  with one more k", api, home, **keys | {"grid": GRID | {"k": [*GRID["k"], 7]}})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", type=Path)
    parser.add_argument("ways", nargs="*", default=["loop", "ragas", "single_pass", "race"])
    arguments = parser.parse_args()
    for way in arguments.ways:
        if way != "loop":
            ours(arguments.squad.resolve(), way)
            continue
        with new_workspace() as home:
            loop = timed(sys.executable, "-m", "benchmarks.baselines.loop_sweep", arguments.squad.resolve(), home)
        counts = json.loads(loop.output.splitlines()[-1])
        show("tuned loop", loop, counts["requests"], counts["prompt_chars"])


if __name__ == "__main__":
    main()
