"""From an experiment to its runs and metrics."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rag_lab import workspace
from rag_lab.errors import InputError
from rag_lab.experiment.config import Experiment
from rag_lab.metrics import lookup
from rag_lab.metrics.registry import Metric
from rag_lab.pipeline.settings import Settings
from rag_lab.records import Case

MOST_RUNS = 10_000
FOUR_TAGS = ("chunk_size", "k", "prompt_version", "model")


@dataclass(frozen=True)
class PlannedRun:
    name: str
    given: dict[str, Any]
    """The settings as the user gave them."""
    shown: dict[str, Any]
    """As they are recorded."""
    settings: Settings | None
    """For the built-in pipeline."""


def plan_runs(experiment: Experiment) -> list[PlannedRun]:
    grid = {axis: list({repr(each): each for each in values}.values()) for axis, values in experiment.grid.items()}
    count = len(experiment.variants) or math.prod(map(len, grid.values()))
    if count > MOST_RUNS:
        raise InputError(f"The grid has {count:,} runs, over the limit of {MOST_RUNS:,}. Sweep fewer values at a time.")
    if experiment.variants:
        return [_plan(experiment, name, own, ()) for name, own in experiment.variants.items()]
    varied = [axis for axis, values in grid.items() if len(values) > 1]
    combinations = (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))
    return [_plan(experiment, None, own, varied) for own in combinations]


def _plan(experiment: Experiment, name: str | None, own: dict[str, Any], varied: Sequence[str]) -> PlannedRun:
    given, settings = experiment.settings | own, None
    if experiment.is_built_in:
        settings = Settings.parse(
            experiment.with_local_folders(given), f"variants.{name}" if name else "settings and grid"
        )
        shown = settings.in_effect() | {axis: getattr(settings, axis) for axis in varied}
    else:
        shown = dict.fromkeys(FOUR_TAGS) | {key: _recordable(value) for key, value in given.items()}
    label = " ".join(f"{axis}={'none' if shown[axis] is None else shown[axis]}" for axis in varied)
    return PlannedRun(name or label or experiment.name, given, shown, settings)


def _recordable(value: Any) -> Any:
    plain = value.item() if getattr(value, "shape", None) == () else value  # a NumPy number
    return plain if isinstance(plain, int | float | None) else workspace.without_secrets(str(plain))


def axes_of(experiment: Experiment, runs: Sequence[PlannedRun]) -> tuple[str, ...]:
    """The settings that the user varied."""
    named = dict.fromkeys([*experiment.grid, *(key for own in experiment.variants.values() for key in own)])
    return tuple(key for key in named if len({repr(run.shown.get(key)) for run in runs}) > 1)


def plan_metrics(experiment: Experiment, cases: Sequence[Case], *, answers: bool | None) -> list[Metric]:
    """`answers` is whether the runs give any, or None for a user's pipeline, where the metrics decide."""
    asked = lookup.resolve(
        experiment.metrics or _default_metrics(cases, answers=answers is not False), experiment.folder
    )
    needy = [metric.name for metric in asked if "answer" in metric.needs]
    if not any(case.references for case in cases):  # passages are then judged against the answer
        needy += [metric.name for metric in asked if metric.name in ("context_precision", "useful_contexts")]
    if needy and answers is False:
        mend = (
            "Set `model`, or leave it out."
            if experiment.is_built_in
            else "Name their column with --column answer=NAME."
        )
        raise InputError(f"{needy[0]} needs answers, and there are none. {mend}")
    beside = ["recall@k"] if any(metric.name.startswith("recall@") and metric.depth for metric in asked) else []
    beside += ["answered", "abstained"] if needy or answers else []
    return list({metric.name: metric for metric in [*asked, *lookup.resolve(beside)]}.values())


def _default_metrics(cases: Sequence[Case], *, answers: bool) -> list[str]:
    retrieval = ["recall@5", "mrr@5"] if not answers or any(case.evidence for case in cases) else []
    by_reference = ["answer_f1"] if any(case.references for case in cases) else []
    return retrieval + (["faithfulness", *by_reference] if answers else [])
