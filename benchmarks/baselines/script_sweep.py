"""Baseline: the retrieval sweep as an expert scripts it, with nothing but the means.

    python -m benchmarks.baselines.script_sweep SQUAD.json SCRATCH

Chunk sizes 128/256/512/1024 x k 1/3/5/10: LangChain's splitter, bm25s (character bigrams for
Japanese), one search per chunk size, metrics in NumPy, one MLflow run per cell. A question's
evidence is its first answer. No intervals, per-question table, notebook or figure.
Prints one JSON object.

Needs: langchain-text-splitters bm25s PyStemmer mlflow
"""

import json
import os
import re
import sys
import time
import unicodedata
from pathlib import Path

START = time.perf_counter()
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")

import bm25s
import mlflow
import numpy as np
import Stemmer

sys.modules["sentence_transformers"] = sys.modules["transformers"] = None  # not needed, and slow to import
from langchain_text_splitters import RecursiveCharacterTextSplitter

CHUNK_SIZES, KS = (128, 256, 512, 1024), (1, 3, 5, 10)
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
RUNS = re.compile(f"([{UNSPACED}]+)|([^\\W{UNSPACED}]+)")
STEMMER = Stemmer.Stemmer("english")


def tokens(text):
    found = []
    for unspaced, word in RUNS.findall(unicodedata.normalize("NFKC", text).lower()):
        found += [STEMMER.stemWord(word)] if word else [unspaced[i : i + 2] for i in range(max(1, len(unspaced) - 1))]
    return found


def read_squad(path):
    """Return the documents, the questions, and each question's (document, start, end)."""
    documents, questions, spans = [], [], []
    for number, article in enumerate(json.loads(Path(path).read_text(encoding="utf-8"))["data"]):
        text = ""
        for paragraph in article["paragraphs"]:
            for qa in paragraph["qas"]:
                if qa["answers"]:
                    start = len(text) + qa["answers"][0]["answer_start"]
                    questions.append(qa["question"])
                    spans.append((number, start, start + len(qa["answers"][0]["text"])))
            text += paragraph["context"] + "\n\n"
        documents.append(text)
    return documents, questions, np.array(spans)


def found_ranks(documents, queries, spans, chunk_size):
    """The rank at which more than half of each span is covered; infinity if it never is."""
    splitter = RecursiveCharacterTextSplitter(
        ["\n\n", "\n", "。", ". ", "、", " ", ""],
        keep_separator="end",
        chunk_size=chunk_size,
        chunk_overlap=0,
        add_start_index=True,
    )
    chunks = splitter.create_documents(documents, [{"document": i} for i in range(len(documents))])
    index = bm25s.BM25()
    index.index([tokens(chunk.page_content) for chunk in chunks], show_progress=False)
    top, _ = index.retrieve(queries, k=max(KS), show_progress=False)
    places = np.array(
        [
            (c.metadata["document"], c.metadata["start_index"], c.metadata["start_index"] + len(c.page_content))
            for c in chunks
        ]
    )[top]
    document, start, end = spans.T[:, :, None]
    covered = (np.minimum(places[..., 2], end) - np.maximum(places[..., 1], start)).clip(0) * (
        places[..., 0] == document
    )
    found = covered.cumsum(axis=1) > (end - start) / 2
    return np.where(found.any(axis=1), found.argmax(axis=1) + 1, np.inf)


def main():
    documents, questions, spans = read_squad(sys.argv[1])
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[2])
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    mlflow.set_experiment("script")
    queries, rows = [tokens(question) for question in questions], []
    for chunk_size in CHUNK_SIZES:
        ranks = found_ranks(documents, queries, spans, chunk_size)
        for k in KS:
            hit = ranks <= k
            metrics = {"recall": hit.mean(), "mrr": (hit / ranks).mean(), "ndcg": (hit / np.log2(ranks + 1)).mean()}
            with mlflow.start_run():
                mlflow.log_params({"chunk_size": chunk_size, "k": k})
                mlflow.log_metrics(metrics)
            rows.append({"chunk_size": chunk_size, "k": k, **{name: round(v, 4) for name, v in metrics.items()}})
    print(json.dumps({"seconds": round(time.perf_counter() - START, 1), "questions": len(questions), "rows": rows}))


if __name__ == "__main__":
    main()
