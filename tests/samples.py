"""Small inputs that several test modules share."""

import os
import subprocess
import sys

from rag_lab import background, workspace
from rag_lab.cache import Cache
from rag_lab.experiment.config import read_experiment
from rag_lab.experiment.plan import plan_runs
from rag_lab.experiment.runner import Runner
from rag_lab.metrics.judges import JudgeConfig
from rag_lab.metrics.lookup import resolve
from rag_lab.metrics.scorer import Scorer
from rag_lab.models.session import Models
from rag_lab.records import Case, Output, Passage

GENERATOR, JUDGE = "gemini:gemini-3.5-flash-lite", "gemini:gemini-3.8-flash"
FLAN, EMBEDDER = "hf:google/flan-t5-small", "hf:sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "hf:cross-encoder/ms-marco-MiniLM-L6-v2"
COMMAND = [sys.executable, "-m", "rag_lab"]


def handbook(language="en", **keys):
    folder = workspace.TEMPLATE / "data" / f"handbook-{language}"
    return {"name": "test", "corpus": str(folder / "docs"), "questions": str(folder / "questions.jsonl")} | keys


def measure(keys, *, fresh=False):
    """An experiment's results, without the seconds that logging and drawing take."""
    experiment = read_experiment(keys)
    with Models(experiment.limits, experiment.prices, cache=Cache(fresh=fresh), executor=experiment.executor) as models:
        return Runner(experiment, plan_runs(experiment), models).run()


def judged(metrics, answer, contexts, *, question="What is the rule?", reference=None, **judge):
    """The scores of one answer."""
    case = Case("1", question, (reference,) if reference else ())
    with Models() as models:
        config = JudgeConfig.parse({"model": JUDGE} | judge, "judge")
        scorer = Scorer(resolve(metrics), config, models, by_reference=bool(reference))
        return background.run(scorer.score(case, Output(answer, tuple(map(Passage, contexts)))))


def command(*arguments, **environment):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )
