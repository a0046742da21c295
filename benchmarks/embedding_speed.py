"""Embedding a corpus, against sentence-transformers with its defaults. Both models are loaded before the clock starts.

python -m benchmarks.embedding_speed SQUAD.json [--precision bf16] [--model NAME]
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import new_workspace
from rag_lab import background
from rag_lab.datasets.cases import read_cases
from rag_lab.datasets.corpus import read_corpus
from rag_lab.datasets.evidence import locate
from rag_lab.metrics.matches import Matches, Targets, hits_by_offsets
from rag_lab.metrics.retrieval import recall
from rag_lab.models.session import Models
from rag_lab.pipeline.chunking import chunk
from rag_lab.pipeline.indexes import Dense
from rag_lab.pipeline.settings import Settings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", type=Path)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    from sentence_transformers import SentenceTransformer

    with new_workspace(), Models() as models:
        documents = read_corpus(arguments.squad)
        cases = locate([case for case in read_cases(arguments.squad) if case.evidence], documents)
        chunks, targets = chunk(documents, Settings()), Targets(cases)
        embedder = models.embedder(f"hf:{arguments.model}", arguments.precision)
        ways = {
            f"rag-lab, {models.resolve(arguments.precision)}": lambda texts: (
                background.run(embedder.embed(texts, "document")).values
            ),
            "sentence-transformers": SentenceTransformer(arguments.model).encode,
        }
        for name, embed in ways.items():
            queries, start = embed([case.question for case in cases]), time.perf_counter()
            vectors = embed(list(chunks.texts()))
            seconds, ranked = time.perf_counter() - start, Dense(vectors).search(queries, 5).chunks
            hits = hits_by_offsets(targets, [document.id for document in documents], chunks.places, ranked)
            found = recall(Matches(targets, hits, np.zeros(ranked.shape, int)), np.full(len(cases), 5)).mean()
            print(f"{name:24} {len(chunks):,} chunks in {seconds:.1f} s, recall@5 {found:.4f}")


if __name__ == "__main__":
    main()
