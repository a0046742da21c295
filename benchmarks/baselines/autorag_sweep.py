"""Baseline: the chunk size x k sweep with AutoRAG 0.3.27 (BM25, Sudachi) on a SQuAD-format file.

    python autorag_sweep.py valid-v1.3.json SCRATCH [--limit N] [--reuse-tokenizer]

Follows AutoRAG's tutorial: Raw.chunk -> QA.update_corpus -> one Evaluator per corpus.
Prints one JSON object; AutoRAG's own log goes to stderr.

Needs, in an environment of its own: AutoRAG[ja]==0.3.27
"""

import time

STARTED = time.perf_counter()

import argparse
import ast
import contextlib
import json
import os
import resource
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import yaml

SIZES, KS = [128, 256, 512, 1024], [1, 3, 5, 10]
METRICS = ["retrieval_recall", "retrieval_mrr", "retrieval_ndcg"]
SPLITTER = dict(
    chunk_method="recursivecharacter",
    chunk_overlap=0,
    keep_separator="end",
    separators=["\n\n", "\n", "。", "、", " ", ""],
)
CONFIG = {
    "node_lines": [
        {
            "node_line_name": "line",
            "nodes": [
                {
                    "node_type": "lexical_retrieval",
                    "top_k": KS,
                    "strategy": {"metrics": METRICS},
                    "modules": [{"module_type": "bm25", "bm25_tokenizer": "sudachipy"}],
                }
            ],
        }
    ]
}


def read_squad(path, limit):
    """Articles, answer spans posing as a corpus (so update_corpus can map them), questions."""
    articles, spans, questions = [], [], []
    for article in json.loads(path.read_text(encoding="utf-8"))["data"]:
        title, bodies, offset = article["title"], [], 0
        for paragraph in article["paragraphs"]:
            body = paragraph["context"].split(" [SEP] ", 1)[-1]
            prefix = len(paragraph["context"]) - len(body)
            for qa in paragraph["qas"]:
                answer = qa["answers"][0]
                text, start = answer["text"], answer["answer_start"] - prefix
                if start < 0:  # the answer is in the removed title: try the same paragraph
                    start = body.find(text)
                first, last = (start, start + len(text) - 1) if start >= 0 else (0, len(body) - 1)
                spans.append(
                    dict(
                        doc_id=qa["id"],
                        contents=text,
                        path=title,
                        metadata={},
                        start_end_idx=(offset + first, offset + last),
                    )
                )  # inclusive
                questions.append(
                    dict(qid=qa["id"], query=qa["question"], retrieval_gt=[[qa["id"]]], generation_gt=[text])
                )
            bodies.append(body)
            offset += len(body) + 2
        articles.append(dict(texts="\n\n".join(bodies), path=title, page=-1, last_modified_datetime=datetime.now(UTC)))
    return pd.DataFrame(articles), pd.DataFrame(spans[:limit]), pd.DataFrame(questions[:limit])


def reuse_tokenizer():
    """Not in the docs: stop AutoRAG from loading Sudachi's dictionary for every query."""
    from autorag.nodes.lexicalretrieval import bm25
    from sudachipy import Dictionary, SplitMode

    sudachi = Dictionary(dict="core").create()
    bm25.BM25_TOKENIZER["sudachipy"] = lambda texts: [
        [token.surface() for token in sudachi.tokenize(text, SplitMode.A)] for text in texts
    ]


def sweep(args):
    from autorag.data.qa.schema import QA, Corpus, Raw
    from autorag.evaluator import Evaluator

    if args.reuse_tokenizer:
        reuse_tokenizer()
    args.scratch.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(dir=args.scratch))  # a reused project keeps its old data
    (work / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    articles, spans, questions = read_squad(args.squad, args.limit)
    raw = Raw(articles)
    gold = QA(questions, Corpus(spans, raw))
    for size in SIZES:
        corpus = raw.chunk("langchain_chunk", chunk_size=size, **SPLITTER)
        files = [str(work / f"{name}_{size}.parquet") for name in ("qa", "corpus")]
        gold.update_corpus(corpus).to_parquet(*files)
        project = work / str(size)
        Evaluator(*files, str(project)).start_trial(str(work / "config.yaml"), skip_validation=True)
        for row in pd.read_csv(project / "0/line/lexical_retrieval/summary.csv").to_dict("records"):
            yield dict(
                chunk_size=size,
                k=ast.literal_eval(row["module_params"])["top_k"],
                chunks=len(corpus.data),
                questions=len(questions),
                **{m.removeprefix("retrieval_"): round(row[m], 4) for m in METRICS},
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--limit", type=int, help="first N questions only (corpus stays whole)")
    parser.add_argument("--reuse-tokenizer", action="store_true", help=reuse_tokenizer.__doc__)
    with contextlib.redirect_stdout(sys.stderr):
        rows = sorted(sweep(parser.parse_args()), key=lambda r: (r["chunk_size"], r["k"]))
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(
        json.dumps(
            dict(
                seconds=round(time.perf_counter() - STARTED, 1),
                cpu_seconds=round(usage.ru_utime + usage.ru_stime, 1),
                peak_mb=usage.ru_maxrss // 1024,
                load=os.getloadavg()[0],
                rows=rows,
            )
        )
    )


if __name__ == "__main__":
    main()
