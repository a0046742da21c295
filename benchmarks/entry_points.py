"""Each command and Python call, on the handbook's 60 questions and on a SQuAD file's thousands.

python -m benchmarks.entry_points SQUAD.json
"""

import json
import sys
from pathlib import Path

import pandas as pd

import rag_lab
from benchmarks.harness import RAG_LAB, REPOSITORY, new_workspace, timed


def measure(corpus, questions):
    seconds = {}
    with new_workspace() as home:

        def run(label, *command):
            seconds[label] = round(timed(*command, cwd=home).seconds, 1)

        keys = {"corpus": str(corpus), "questions": str(questions), "settings": {"model": "extractive"}}
        (home / "x.yaml").write_text(json.dumps(keys | {"metrics": ["recall@5", "answer_f1"]}))
        run("sweep, in a new workspace", *RAG_LAB, "sweep", "x.yaml", "--out", "before")
        run(
            "rag_lab.evaluate",
            sys.executable,
            "-c",
            "import rag_lab; rag_lab.evaluate('x.yaml', params={'k': 1}, out='after')",
        )
        result = rag_lab.load(home / "before")
        texts = dict(zip(result.passages["passage_id"], result.passages["text"], strict=True))
        rows = result.cases[["question", "answer", "reference"]].assign(
            contexts=[[texts[name] for name in names] for names in result.cases["passage_ids"]],
            label=result.cases["recall@5"].round(),
        )
        rows.to_parquet(home / "outputs.parquet")
        run("score", *RAG_LAB, "score", "outputs.parquet", "--metrics", "answer_f1,numeric_accuracy")
        run("compare", *RAG_LAB, "compare", "before", "after")
        run("gate", *RAG_LAB, "gate", "x.yaml", "--baseline", "before")
        run("calibrate", *RAG_LAB, "calibrate", "outputs.parquet", "--label", "label", "--metric", "answer_f1")
        run(
            "diagnose.ipynb",
            sys.executable,
            "-m",
            "papermill",
            REPOSITORY / "notebooks/diagnose.ipynb",
            "out.ipynb",
            "-p",
            "source",
            "before",
        )
        run("data import", *RAG_LAB, "data", "import", questions, "--out", "set.jsonl")
        run("data summary", *RAG_LAB, "data", "summary", "set.jsonl")
        run("data check", *RAG_LAB, "data", "check", "set.jsonl", "--corpus", corpus)
    return pd.Series(seconds, name=f"{len(rows):,} questions")


if __name__ == "__main__":
    for command in ([*RAG_LAB, "--help"], [sys.executable, "-c", "import rag_lab"]):
        print(command[-1], f"{min(timed(*command).seconds for _ in range(5)):.2f} s")
    handbook, squad = REPOSITORY / "data/handbook-en", Path(sys.argv[1]).resolve()
    print(pd.concat([measure(handbook / "docs", handbook / "questions.jsonl"), measure(squad, squad)], axis=1))
