"""Write metrics.md from the registry."""

from pathlib import Path

from rag_lab.metrics import lookup

PAGE = """# Metrics

<!-- Written by write_metrics.py. Edit that, or the metric's docstring. -->

A score is a value, not applicable, or failed, with a reason. An absent score is never a 0 or a 1. Every mean shows its
[interval](statistics.md) and how many questions it rests on.

## Retrieval

Evidence names a place in a document, never a chunk, so it survives a change of chunk size. A span is *found at rank r*
when passages 1 to r together first cover more than half of it. A document or page is found at its first passage, however little of the
page that holds, so quotes compare chunkers more fairly than pages do. Without evidence these metrics do not apply.

`recall@5` reads the top five of the final ranking, after reranking and `min_score`, whatever the run's `k`. `recall@k`,
with the letter, follows the run's `k`, and is always reported beside it. Larger chunks find more by reading more, so
compare chunk sizes by `recall@2000chars`, which cuts the last passage at that many characters.

| Metric | Definition |
|---|---|
{ranking}

## Answers and contexts

A refusal is an answer with no claim, an empty one included. It is known by its wording, from a list of patterns in English and
Japanese, and "25 days, but I could not find the rest" is a partial answer. If your system declines with a message of its own,
name how that begins: `judge: {{refusals: [Let me open a ticket for you]}}`.

Refusing never wins. `answered` and `abstained` are reported wherever there are answers, and in a recommendation, a race or a
gate, refusing an answerable question earns the worst score. Where a question has several references, judges see the first.

| Metric | Definition | Needs |
|---|---|---|
{cases}

## Latency

`latency_p50` and `latency_p95` are the seconds that rewriting, searching, reranking and generating took when that work
really ran. They are stored with the cached result, and leave out judging, loading models and waiting for quota. Every API
call is timed. A stage that runs in batches, as local models and the search do, is timed singly on 20 of the questions.
Each run records the host and date of its timings.
"""


def page():
    ranking, cases = [], []
    for metric in lookup.BUILT_IN.values():
        needs = ", ".join(sorted(metric.needs - {"answer", "answerable", "contexts"})) or (
            "judge, embedder" if metric.parts else ""
        )
        line = f"| `{metric.name}` | {metric.description} |"
        ranking.append(line) if metric.ranked else cases.append(f"{line} {needs} |")
    return PAGE.format(ranking="\n".join(ranking), cases="\n".join(cases))


if __name__ == "__main__":
    Path(__file__).with_name("metrics.md").write_text(page(), encoding="utf-8")
