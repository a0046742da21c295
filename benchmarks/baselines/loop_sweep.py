"""Baseline: the sweep that a researcher writes by hand with LangChain, RAGAS and MLflow.

    python -m benchmarks.baselines.loop_sweep SQUAD.json SCRATCH --style plain     # the usual tutorial loop
    python -m benchmarks.baselines.loop_sweep SQUAD.json SCRATCH --style tuned     # the best of that kind

The grid is 3 chunk sizes x 4 values of k x 2 prompts, with BM25, scored by the four RAGAS
metrics against tests/fake_api.py (200 ms a request, at most 16 at once). `plain` answers one
question after another and calls ragas.evaluate(). `tuned` indexes once per chunk size, is
asynchronous throughout and uses the current RAGAS API. Prints one JSON object.

Needs: ragas==0.4.3 langchain-community<0.4.2 langchain-google-genai mlflow bm25s
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import time
import warnings
from pathlib import Path

START = time.perf_counter()
os.environ.update(RAGAS_DO_NOT_TRACK="true", MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")
warnings.filterwarnings("ignore")

import bm25s
import mlflow
import pandas as pd
from langchain_google_genai import ChatGoogleGenerativeAI, GoogleGenerativeAIEmbeddings
from langchain_text_splitters import RecursiveCharacterTextSplitter

from tests import fake_api

CHUNK_SIZES, KS, CONCURRENCY = (256, 512, 1024), (1, 3, 5, 10), 16
PROMPTS = {
    "helpful-v1": "Answer helpfully and add background.\n\n{context}\n\nQuestion: {question}",
    "grounded-v2": "Answer from these passages only, or say they do not tell.\n\n{context}\n\nQuestion: {question}",
}


def read_squad(path, count):
    articles = json.loads(Path(path).read_text(encoding="utf-8"))["data"]
    documents = ["\n\n".join(p["context"] for p in a["paragraphs"]) for a in articles]
    cases = [
        (q["question"], q["answers"][0]["text"])
        for a in articles
        for p in a["paragraphs"]
        for q in p["qas"]
        if q["answers"]
    ]
    return documents, random.Random(0).sample(cases, count)


def build_search(documents, chunk_size):
    splitter = RecursiveCharacterTextSplitter(chunk_size=chunk_size, chunk_overlap=0)
    chunks = [chunk for document in documents for chunk in splitter.split_text(document)]
    index = bm25s.BM25()
    index.index(bm25s.tokenize(chunks, show_progress=False), show_progress=False)

    def search(question, k):
        found, _ = index.retrieve(bm25s.tokenize(question, show_progress=False), k=k, show_progress=False)
        return [chunks[i] for i in found[0]]

    return search


def fill(prompt, question, contexts):
    return PROMPTS[prompt].format(context="\n\n".join(contexts), question=question)


def plain(documents, cases, chat, embeddings):
    from datasets import Dataset
    from ragas import evaluate
    from ragas.llms import LangchainLLMWrapper
    from ragas.metrics import answer_relevancy, context_precision, context_recall, faithfulness

    for chunk_size, k, prompt in itertools.product(CHUNK_SIZES, KS, PROMPTS):
        search, rows = build_search(documents, chunk_size), []
        for question, reference in cases:
            contexts = search(question, k)
            rows.append(
                {
                    "question": question,
                    "contexts": contexts,
                    "ground_truth": reference,
                    "answer": chat.invoke(fill(prompt, question, contexts)).text,
                }
            )
        result = evaluate(
            Dataset.from_list(rows),
            llm=LangchainLLMWrapper(chat),
            embeddings=embeddings,
            metrics=[faithfulness, answer_relevancy, context_precision, context_recall],
            show_progress=False,
        )
        yield (chunk_size, k, prompt), result.to_pandas()


def tuned(documents, cases, chat, embeddings):
    from ragas.embeddings.base import BaseRagasEmbedding
    from ragas.llms.base import InstructorBaseRagasLLM
    from ragas.metrics.collections import AnswerRelevancy, ContextPrecision, ContextRecall, Faithfulness

    slots = asyncio.Semaphore(CONCURRENCY)

    class Judge(InstructorBaseRagasLLM):
        def generate(self, prompt, response_model):
            raise NotImplementedError("the metrics only call agenerate")

        async def agenerate(self, prompt, response_model):
            async with slots:
                reply = await chat.ainvoke(
                    prompt,
                    response_mime_type="application/json",
                    response_json_schema=response_model.model_json_schema(),
                )
            return response_model.model_validate_json(reply.text)

    class Embedder(BaseRagasEmbedding):
        def embed_text(self, text, **_):
            raise NotImplementedError("the metrics only embed asynchronously")

        async def aembed_text(self, text, **_):
            return (await self.aembed_texts([text]))[0]

        async def aembed_texts(self, texts, **_):
            async with slots:
                return await embeddings.aembed_documents(texts)

    judge = Judge()
    faithful, relevant = Faithfulness(judge), AnswerRelevancy(judge, Embedder())
    precise, complete = ContextPrecision(judge), ContextRecall(judge)
    searches = {size: build_search(documents, size) for size in CHUNK_SIZES}

    async def one_case(chunk_size, k, prompt, question, reference):
        contexts = searches[chunk_size](question, k)
        async with slots:
            answer = (await chat.ainvoke(fill(prompt, question, contexts))).text
        scores = await asyncio.gather(
            faithful.ascore(question, answer, contexts),
            relevant.ascore(question, answer),
            precise.ascore(question, reference, contexts),
            complete.ascore(question, contexts, reference),
        )
        names = ("faithfulness", "answer_relevancy", "context_precision", "context_recall")
        return {"question": question, "answer": answer, **{n: s.value for n, s in zip(names, scores, strict=True)}}

    async def one_cell(cell):
        return cell, pd.DataFrame(await asyncio.gather(*(one_case(*cell, *case) for case in cases)))

    async def every_cell():
        return await asyncio.gather(*map(one_cell, itertools.product(CHUNK_SIZES, KS, PROMPTS)))

    return asyncio.run(every_cell())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("squad")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--style", choices=("plain", "tuned"), default="tuned")
    parser.add_argument("--cases", type=int, default=30)
    args = parser.parse_args()

    args.scratch.mkdir(parents=True, exist_ok=True)
    documents, cases = read_squad(args.squad, args.cases)
    os.chdir(args.scratch)
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    mlflow.set_experiment("loop")
    with fake_api.running(latency=0.2, keep_prompts=False) as mock:
        # RAGAS falls back to OpenAI for anything left unset: keep that on loopback too.
        os.environ.update(GOOGLE_GEMINI_BASE_URL=mock.url, OPENAI_BASE_URL=f"{mock.url}/openai")
        chat = ChatGoogleGenerativeAI(model="gemini-3.5-flash-lite", api_key="unused", base_url=mock.url)
        embeddings = GoogleGenerativeAIEmbeddings(model="gemini-embedding-2", api_key="unused", base_url=mock.url)
        style = plain if args.style == "plain" else tuned
        for (chunk_size, k, prompt), table in style(documents, cases, chat, embeddings):
            with mlflow.start_run():
                mlflow.log_params({"chunk_size": chunk_size, "k": k, "prompt_version": prompt})
                mlflow.log_metrics(table.mean(numeric_only=True).to_dict())
                mlflow.log_table(table, "cases.json")
        counts = mock.stats()
    print(
        json.dumps(
            {
                "style": args.style,
                "cases": args.cases,
                "seconds": round(time.perf_counter() - START, 1),
                "cpu_seconds": round(time.process_time(), 1),
                "requests": counts["generate_requests"] + counts["embed_requests"],
                "prompt_chars": counts["prompt_chars"],
                "peak_in_flight": counts["peak_in_flight"],
            }
        )
    )


if __name__ == "__main__":
    main()
