"""The local judge and plain word overlap against people's labels. See docs/local-judge.md."""

import argparse
import asyncio
import csv
import hashlib
import json
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from rag_lab import background
from rag_lab.cache import Cache
from rag_lab.metrics import local_judge
from rag_lab.metrics.claims import is_refusal, split_claims
from rag_lab.models.session import Models
from rag_lab.records import Score
from rag_lab.text import terms


@dataclass(frozen=True)
class Example:
    group: str
    """Examples that share a question, conversation or picture stay in one part, and are resampled together."""
    question: str
    answer: str
    contexts: list[str]
    faithful: bool

    @property
    def part(self) -> str:
        return "tune" if hashlib.sha256(self.group.encode()).digest()[0] % 2 else "test"


def jhars(path: Path) -> Iterator[Example]:
    """Faithful: no sentence is labelled unverifiable or contradictory."""
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        for reply in (value for value in row.values() if isinstance(value, dict)):
            labels = {s["hallucination_type"] for s in reply["annotations"]["aggregated"]["sentence_annotations"]}
            faithful = not labels & {"Unverifiable", "Contradictory"}
            yield Example(row["question"], row["question"], reply["response"], [row["reference_text"]], faithful)


def mtrag(path: Path) -> Iterator[Example]:
    """Faithful: the median rating is 3 or 4, of 4."""
    data = json.loads(path.read_text("utf-8"))
    texts = {document["document_id"]: document["text"] for document in data["documents"]}
    tasks = {task["task_id"]: task for task in data["tasks"]}
    for row in data["evaluations"]:
        task = tasks[row["task_id"]]
        rating = statistics.median(int(vote["value"]) for vote in row["annotations"]["faithfulness"].values())
        contexts = [texts[context["document_id"]] for context in task["contexts"]]
        yield Example(row["task_id"], task["input"][-1]["text"], row["model_response"], contexts, rating >= 3)


def begin(path: Path) -> Iterator[Example]:
    """Faithful: fully attributable. Generic replies, which claim nothing, are left out."""
    for row in csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE):
        if row["begin_label"] != "Generic":
            faithful = row["begin_label"] == "Fully attributable"
            yield Example(row["knowledge"], row["message"], row["response"], [row["knowledge"]], faithful)


def jnli(path: Path) -> Iterator[Example]:
    """Faithful: entailment, against neutral and contradiction."""
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        picture = row["yjcaptions_id"].split("-")[0]
        yield Example(picture, "", row["sentence2"], [row["sentence1"]], row["label"] == "entailment")


READERS = {"jhars": jhars, "mtrag": mtrag, "begin": begin, "jnli": jnli}
_NEGATIONS = {r"\b(is|are|was|were|can|will) (?!not)": r"\1 not ", "ます。$": "ません。", "です。$": "ではありません。"}


def change_number(claim: str) -> str:
    return re.sub(r"\d(?![\d,.]*\d)", lambda digit: str(int(digit[0]) % 9 + 1), claim, count=1)


def negate(claim: str) -> str:
    edited = (re.sub(plain, negative, claim, count=1) for plain, negative in _NEGATIONS.items())
    return next((each for each in edited if each != claim), claim)


def limited(examples: Sequence[Example], most: int | None) -> list[Example]:
    """A seeded sample of each label. AUROC does not depend on the labels' proportions."""
    shuffled = random.Random(0).sample(examples, len(examples))
    return [each for label in (True, False) for each in [one for one in shuffled if one.faithful == label][:most]]


def overlap(example: Example) -> float:
    """The baseline: the share of the answer's words (character bigrams in Japanese) that the contexts hold."""
    known = set(terms("\n".join(example.contexts)))
    return statistics.fmean([term in known for term in terms(example.answer)] or [0])


def judge(examples: Sequence[Example], models: Models) -> list[Score]:
    entail = models.entailer(local_judge.ENTAILMENT_MODEL, "fp32")

    async def judge_all() -> list[Score]:
        work = (local_judge.faithfulness(each.question, each.answer, each.contexts, entail) for each in examples)
        return await asyncio.gather(*work)

    return background.run(judge_all())


def auroc(labels: np.ndarray, scores: np.ndarray) -> float:
    good = labels.sum()
    return (rankdata(scores)[labels].sum() - good * (good + 1) / 2) / (good * (len(labels) - good))


def agreement(examples: Sequence[Example], scores: Sequence[Score]) -> list[str]:
    """AUROCs with 95% intervals, from resampling whole groups."""
    labels, groups = np.array([each.faithful for each in examples]), np.array([each.group for each in examples])
    ours, plain = np.array([score.value for score in scores]), np.array([overlap(each) for each in examples])
    verdicts = np.array([statistics.fmean(claim.supported for claim in score.claims) for score in scores])
    members, rng = [np.flatnonzero(groups == group) for group in np.unique(groups)], np.random.default_rng(0)
    draws = [np.concatenate([members[i] for i in rng.integers(len(members), size=len(members))]) for _ in range(1000)]
    samples = [np.arange(len(labels)), *(rows for rows in draws if 0 < labels[rows].mean() < 1)]
    judged, baseline = (np.array([auroc(labels[rows], each[rows]) for rows in samples]) for each in (ours, plain))
    return [
        f"{len(labels)} ({(~labels).sum()})",
        *(
            "{:.3f} ({:.2f} to {:.2f})".format(each[0], *np.quantile(each[1:], [0.025, 0.975]))
            for each in (judged, baseline, judged - baseline)
        ),
        f"{auroc(labels, verdicts):.3f}",
    ]


def caught(examples: Sequence[Example], scores: Sequence[Score], edit: Callable[[str], str], models: Models) -> str:
    """Of up to 40 claims that people and the judge both accept, how many it rejects once they are edited."""
    edited = [
        replace(example, answer=edit(claim.text))
        for example, score in zip(examples, scores, strict=True)
        for claim in score.claims
        if example.faithful and claim.supported and edit(claim.text) != claim.text
    ]
    edited = [example for example in edited if len(split_claims(example.answer)) == 1]
    chosen = random.Random(0).sample(edited, min(len(edited), 40))
    return f"{sum(not score.claims[0].supported for score in judge(chosen, models))} of {len(chosen)}"


def cpu_seconds(examples: Sequence[Example]) -> float:
    """The median for an answer judged alone, with the model loaded and nothing cached."""
    spent = []
    with Models(cache=Cache(fresh=True)) as models:
        for example in random.Random(0).sample(examples, min(len(examples), 16)):
            start = time.process_time()
            judge([example], models)
            spent.append(time.process_time() - start)
    return statistics.median(spent[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in READERS:
        parser.add_argument(f"--{name}", type=Path, metavar="FILE")
    parser.add_argument("--part", choices=["tune", "test"], default="test")
    parser.add_argument("--most", type=int, help="answers of each label, at most")
    parser.add_argument("--time", action="store_true", help="measure CPU time instead")
    arguments = parser.parse_args()
    for name, read in READERS.items():
        if path := getattr(arguments, name):
            examples = [each for each in read(path) if each.part == arguments.part and not is_refusal(each.answer)]
            examples = limited(examples, arguments.most)
            if arguments.time:
                print(f"{name}: {cpu_seconds(examples):.2f} CPU seconds an answer")
                continue
            with Models() as models:
                scores = judge(examples, models)
                columns = ["answers (unfaithful)", "judge", "overlap", "difference", "verdicts alone"]
                row = dict(zip(columns, agreement(examples, scores), strict=True))
                if name in ("jhars", "mtrag"):
                    row |= {edit.__name__: caught(examples, scores, edit, models) for edit in (change_number, negate)}
            print(name, *(f"  {column}: {value}" for column, value in row.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
