"""Reproduce trec_eval's own test figures, and those of Chroma's chunking report.

python -m benchmarks.reference_figures --trec TREC_EVAL/test --chroma CHUNKING_EVALUATION_DATA
"""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path

import rag_lab
from benchmarks.harness import new_workspace

MINILM = "hf:sentence-transformers/all-MiniLM-L6-v2"


def trec(folder):
    ranked = defaultdict(list)
    for query, _, document, _, score, _ in map(str.split, (folder / "results.test").read_text().splitlines()):
        ranked[query].append((float(score), document))
    for judgements in ("qrels.test", "qrels.rel_level"):
        evidence = defaultdict(list)
        for query, _, document, grade in map(str.split, (folder / judgements).read_text().splitlines()):
            evidence[query].append({"doc_id": document, "grade": int(grade)})
        rows = [
            # trec_eval breaks ties by document id, descending.
            {
                "question": query,
                "evidence": evidence[query],
                "contexts": [{"doc_id": d, "text": d} for _, d in sorted(found, reverse=True)],
            }
            for query, found in ranked.items()
        ]
        metrics = ["ndcg@10", "precision@10", "recall@100", "map@100"]
        print(judgements, rag_lab.score(rows, metrics).summary[metrics].round(4).to_dict("records")[0])


def chroma(folder):
    with (folder / "questions_df.csv").open(encoding="utf-8") as file:
        questions = [
            {
                "question": row["question"],
                "evidence": [
                    {"doc_id": f"{row['corpus_id']}.md", "start": each["start_index"], "end": each["end_index"]}
                    for each in json.loads(row["references"])
                ],
            }
            for row in csv.DictReader(file)
        ]
    metrics = ["char_recall@5", "char_precision@5", "iou@5"]
    experiment = {
        "corpus": folder / "corpora",
        "questions": questions,
        "settings": {"retriever": "dense", "embedder": MINILM, "chunk_unit": "tokens", "tokenizer": MINILM},
        "variants": {
            "recursive 200/0": {"chunk_size": 200},
            "fixed 250/125": {"chunker": "fixed", "chunk_size": 250, "chunk_overlap": 125},
        },
        "metrics": metrics,
    }
    print((rag_lab.sweep(experiment).summary.set_index("name")[metrics] * 100).round(1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trec", type=Path)
    parser.add_argument("--chroma", type=Path)
    arguments = parser.parse_args()
    with new_workspace():
        for reproduce, path in ((trec, arguments.trec), (chroma, arguments.chroma)):
            if path:
                reproduce(path)
