"""Time and memory as the corpus and the grid grow. The text is synthetic, with Zipf-distributed words.

python -m benchmarks.scale [corpus] [grid]
"""

import json
import sys

import numpy as np

from benchmarks.harness import REPOSITORY, new_workspace, sweep

WORDS_PER_CHUNK, VOCABULARY = 60, 200_000


def write_corpus(home, chunks, questions):
    random = np.random.default_rng(0)
    words = np.array([np.base_repr(number + 1300, 36).lower() for number in range(VOCABULARY)], object)
    cumulative = np.cumsum(1 / np.arange(1, VOCABULARY + 1))
    with (home / "corpus.jsonl").open("w") as corpus, (home / "questions.jsonl").open("w") as asked:
        for number in range(chunks):
            drawn = words[np.searchsorted(cumulative, random.random(WORDS_PER_CHUNK) * cumulative[-1])]
            print(json.dumps({"id": f"d{number}", "text": " ".join(drawn)}), file=corpus)
            if number % (chunks // questions) == 0:
                print(json.dumps({"question": " ".join(drawn[:8]), "evidence": [{"doc_id": f"d{number}"}]}), file=asked)


def corpus():
    for chunks in (100_000, 1_000_000):
        with new_workspace() as home:
            write_corpus(home, chunks, 10_000)
            keys = {"corpus": "corpus.jsonl", "questions": "questions.jsonl", "settings": {"chunker": "none"}}
            print(f"{chunks:9,} chunks, 10,000 questions: {sweep(home, **keys, grid={'k': [1, 5]})}")


def grid():
    handbook = REPOSITORY / "data/handbook-en"
    for sizes in (5, 50):
        with new_workspace() as home:
            axes = {"chunk_size": [100 + 20 * step for step in range(sizes)], "k": list(range(1, 11))}
            measured = sweep(home, corpus=handbook / "docs", questions=handbook / "questions.jsonl", grid=axes)
            print(f"{10 * sizes:9} runs, 60 questions: {measured}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["corpus", "grid"]:
        {"corpus": corpus, "grid": grid}[name]()
