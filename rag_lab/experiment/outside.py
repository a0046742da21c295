"""Running a user's own pipeline over a grid, or taking the outputs that it has already given."""

import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rag_lab import background, plugins, workspace
from rag_lab.cache import digest
from rag_lab.datasets.testset import to_record
from rag_lab.errors import InputError, suggest
from rag_lab.experiment.config import Experiment
from rag_lab.experiment.inputs import Inputs
from rag_lab.experiment.trials import Observed, Trial
from rag_lab.metrics.outside_matches import OutsideMatcher
from rag_lab.metrics.registry import Metric
from rag_lab.models import stand_ins
from rag_lab.models.messages import Timed
from rag_lab.pipeline.outside import OutsidePipeline
from rag_lab.pipeline.timing import Latency
from rag_lab.records import Output, Passage


class Outside:
    def __init__(
        self,
        experiment: Experiment,
        trials: Sequence[Trial],
        inputs: Inputs,
        metrics: Sequence[Metric],
        *,
        rehearsing: bool,
    ) -> None:
        self._experiment, self._inputs, self._rehearsing = experiment, inputs, rehearsing
        self._needs = frozenset(need for metric in metrics for need in metric.needs if need in ("answer", "contexts"))
        self._outputs: dict[Trial, dict[tuple[int, int], Output]] = defaultdict(dict)
        self._functions: dict[Trial, Callable[[str], Any]] = {}
        self._passages: dict[str, Passage] = {}
        self._matcher = OutsideMatcher(inputs.targets, inputs.documents)
        pipeline = experiment.pipeline
        self._builder = plugins.load(pipeline, experiment.folder) if isinstance(pipeline, str) else pipeline
        if self._builder is None:
            _check_finished(inputs.finished, metrics)
        else:
            for trial in trials:
                _check_arguments(self._builder, trial.plan.given)

    def answer(self, trials: Sequence[Trial], rows: Sequence[int]) -> None:
        keys = [(row, repeat) for repeat in range(self._experiment.repeats) for row in rows]
        for trial in trials:
            outputs: dict[int, Output] = {}
            try:
                if self._inputs.finished:
                    outputs = dict(enumerate(self._inputs.finished[row] for row, _ in keys))
                elif self._rehearsing:
                    outputs = dict(enumerate(_stand_in(trial, key) for key in keys))
                else:
                    pipeline = OutsidePipeline(self._function(trial), self._experiment.limits, self._needs)
                    pipeline.run([self._inputs.questions[row] for row, _ in keys], outputs)
            finally:
                self._outputs[trial].update({keys[index]: output for index, output in outputs.copy().items()})

    def salvage(self, folder: Path) -> list[Path]:
        """Write what the pipeline has answered so far, a file for each run, in the form that `score` reads."""
        files = []
        for number, outputs in enumerate(self._outputs.values() if self._builder else (), 1):
            rows = [
                to_record(self._inputs.cases[row])
                | {
                    "answer": each.answer,
                    "contexts": list(map(asdict, each.passages)),
                    "latency": each.latency,
                    "failure": each.failure,
                }
                for (row, repeat), each in sorted(outputs.items())
                if not repeat
            ]
            if rows:
                files.append(folder / f"outputs-{number}.jsonl")
                with workspace.replacing(files[-1]) as path:
                    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
        return files

    def _function(self, trial: Trial) -> Callable[[str], Any]:
        if trial in self._functions:
            return self._functions[trial]
        assert self._builder
        try:
            function = self._builder(**trial.plan.given)
            function = background.run(function) if inspect.iscoroutine(function) else function
        except Exception as error:
            message = f"Building the pipeline for {trial.plan.name} raised {error!r}."
            raise InputError(workspace.without_secrets(message)) from error
        if not callable(function):
            raise InputError(
                f"{self._experiment.pipeline} must return a function of the question, not {function!r:.80}."
            )
        if self._experiment.search.method == "race":  # otherwise it is used once, and its index can go
            self._functions[trial] = function
        built: Callable[[str], Any] = function
        return built

    def output(self, trial: Trial, row: int, repeat: int) -> Output:
        return self._outputs[trial][row, repeat]

    def ranking(self, trial: Trial, row: int) -> tuple[Passage, ...]:
        return ()

    def observe(self, trial: Trial) -> Observed:
        count = len(self._inputs.cases)
        outputs = [self._outputs[trial].get((row, 0), Output()) for row in range(count)]
        matches, unmatchable = self._matcher.match([output.passages for output in outputs])
        failures = {row: output.failure for row, output in enumerate(outputs) if output.failure}
        # A file's timings were taken somewhere else, at some other time.
        stamp: Any = {"host": "", "date": ""} if self._inputs.finished else {}
        stated = _whole_number(trial.plan.given.get("k"))
        return Observed(
            matches,
            np.array([len(output.passages) if stated is None else stated for output in outputs]),
            pa.array([list(map(self._identify, output.passages)) for output in outputs], pa.list_(pa.string())),
            Latency.of(((row, Timed(output.latency, **stamp)) for row, output in enumerate(outputs)), count),
            np.full(count, np.nan),
            np.full(count, np.nan),
            answers={row: output.answer for row, output in enumerate(outputs) if output.answer is not None},
            failures=failures,
            unranked=unmatchable | failures,
            depth=stated,
        )

    def passages(self) -> list[tuple[str, Passage]]:
        return list(self._passages.items())

    def _identify(self, passage: Passage) -> str:
        name = f"{passage.doc_id or 'context'}:{digest(passage.text, passage.start, passage.page)[:10]}"
        self._passages[name] = passage
        return name


def _whole_number(value: Any) -> int | None:
    return int(str(value)) if str(value).isdecimal() else None


def _check_arguments(builder: Callable[..., Any], settings: dict[str, Any]) -> None:
    if not callable(builder):
        raise InputError("`pipeline` must name a function that takes the settings and returns the pipeline.")
    signature = inspect.signature(builder)
    try:
        signature.bind(**settings)
    except TypeError as error:
        hints = [suggest(name, signature.parameters) for name in settings if name not in signature.parameters]
        hint = hints[0] if hints and signature.parameters else ""
        raise InputError(f"The pipeline cannot be built from these settings: {error}. {hint}".strip()) from None


def _check_finished(outputs: Sequence[Output], metrics: Sequence[Metric]) -> None:
    """A missing column would otherwise score as if nothing had been retrieved."""
    passages = [passage for output in outputs for passage in output.passages]
    for metric in metrics:
        if "contexts" in metric.needs and not (passages if metric.ranked else any(each.text for each in passages)):
            raise InputError(
                f"{metric.name} needs the contexts, and no row has any. Name their column with --column contexts=NAME."
            )


def _stand_in(trial: Trial, key: tuple[int, int]) -> Output:
    """An output of a likely size, for an estimate: the user's pipeline may itself call models."""
    k, size = (_whole_number(trial.plan.given.get(name)) for name in ("k", "chunk_size"))
    texts = [
        f"{digest(trial.plan.name, key, rank)} ".ljust(min(size or 512, 100_000), "x")
        for rank in range(min(k or 5, 1000))
    ]
    return Output(stand_ins.reply(texts[0]).text, tuple(map(Passage, texts)))
