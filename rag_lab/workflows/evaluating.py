"""Sweeping a grid, evaluating one pipeline, and scoring finished outputs."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from rag_lab import progress, workspace
from rag_lab.analysis.results import Results
from rag_lab.cache import Cache
from rag_lab.errors import MeasurementError
from rag_lab.experiment.config import Experiment, Overrides, keys_from_keywords, read_experiment
from rag_lab.experiment.estimate import Estimate
from rag_lab.experiment.outside import Outside
from rag_lab.experiment.plan import plan_runs
from rag_lab.experiment.runner import Runner
from rag_lab.metrics.lookup import MetricSpec
from rag_lab.models.cost import metering
from rag_lab.models.session import Models
from rag_lab.tracking.results import logging_results
from rag_lab.tracking.runs import RunWriter
from rag_lab.workflows.calibration.record import calibration_notes
from rag_lab.workflows.result import Result

Source = str | Path | Mapping[str, Any]


def sweep(
    experiment: Source, overrides: Overrides = None, *, out: str | Path | None = None, fresh: bool = False
) -> Result:
    """Run an experiment (a file, or a mapping with the same keys), and log it as a parent run with its children."""
    return run_experiment(read_experiment(experiment, overrides), out=out, fresh=fresh)


def evaluate(
    pipeline: Callable[[str], Any] | str | Path,
    questions: Any = None,
    metrics: Sequence[MetricSpec] | None = None,
    params: Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    fresh: bool = False,
    **options: Any,
) -> Result:
    """
    Evaluate one configuration, as one MLflow run.

    `pipeline` is your function from a question to {"answer": ..., "contexts": [...]}, and `params` describes it.
    Or it is an experiment file, whose grid `params` replaces. `options` are the keys of an experiment file.
    """
    keys = keys_from_keywords(options, questions=questions, metrics=metrics)
    if callable(pipeline):
        name = getattr(pipeline, "__name__", "evaluate").strip("<>")
        own = {"name": name, "pipeline": lambda **_: pipeline, "settings": params}
        return run_experiment(read_experiment(own | keys), out=out, fresh=fresh, as_sweep=False)
    found = read_experiment(pipeline, keys)
    first = next(iter(found.variants.values()), {axis: values[0] for axis, values in found.grid.items()})
    single = {"grid": {}, "variants": {}, "search": None, "settings": found.settings | first | dict(params or {})}
    return run_experiment(read_experiment(pipeline, keys | single), out=out, fresh=fresh, as_sweep=False)


def score(
    outputs: Any,
    metrics: Sequence[MetricSpec] | None = None,
    params: Mapping[str, Any] | None = None,
    *,
    overrides: Overrides = None,
    out: str | Path | None = None,
    fresh: bool = False,
    **options: Any,
) -> Result:
    """Score finished outputs (a file, a DataFrame or a list of dicts), as one MLflow run that `params` describes."""
    name = Path(outputs).stem if isinstance(outputs, str | Path) else "score"
    keys = {"name": name} | keys_from_keywords(options, outputs=outputs, metrics=metrics, settings=params)
    return run_experiment(read_experiment(keys, overrides), out=out, fresh=fresh, as_sweep=False)


def estimate(experiment: Source, overrides: Overrides = None, *, fresh: bool = False) -> Estimate:
    """The requests, tokens, dollars and minutes that a sweep would take, without a model call."""
    found = read_experiment(experiment, overrides)
    plans = plan_runs(found)
    read_only = Cache(fresh=fresh, writable=False)
    with Models(found.limits, found.prices, cache=read_only, rehearsing=True) as models, metering() as meter:
        runner = Runner(found, plans, models)
        runner.evaluate()
    return Estimate.of(meter, len(plans), len(runner.inputs.cases), found.limits)


def run_experiment(
    experiment: Experiment,
    *,
    out: str | Path | None = None,
    fresh: bool = False,
    fresh_timing: bool = False,
    as_sweep: bool = True,
    check: Callable[[Runner], None] = lambda _: None,
) -> Result:
    """`check` may refuse the plan before any model is called."""
    plans = plan_runs(experiment)
    folder = workspace.output_folder(out, experiment.name)

    @cache
    def writer() -> RunWriter:
        importlib.import_module("rag_lab.analysis.figures")  # while a command is still opening the store
        return RunWriter(experiment.name)

    limits, prices = experiment.limits, experiment.prices
    with Models(limits, prices, cache=Cache(fresh=fresh), executor=experiment.executor, first_check=writer) as models:
        runner = Runner(experiment, plans, models, fresh_timing=fresh_timing)
        check(runner)
        if experiment.pipeline:
            writer()
        for warning in runner.warnings():
            if warning.startswith("Warning"):
                progress.note(warning)
        try:
            results = runner.run()
        except BaseException:
            if isinstance(runner.system, Outside) and runner.system.salvage(folder):
                progress.note(f"Your pipeline's answers are saved in {folder}. `rag-lab score` takes each file there.")
            raise
    del runner
    notes = (*results.study.notes, *calibration_notes(results.study.metrics))
    results = Results(results.study.model_copy(update={"notes": notes}), results.cases, results.passages)
    try:
        return _publish(results, writer(), folder, as_sweep=as_sweep)
    except MeasurementError as error:
        results.save(folder)  # a user's own pipeline is not cached, so these may be the only copy
        raise MeasurementError(f"{error} The scores are in {folder}.") from None


def _publish(results: Results, writer: RunWriter, folder: Path, *, as_sweep: bool) -> Result:
    with logging_results(writer, results, as_sweep=as_sweep) as logged, ThreadPoolExecutor(1) as thread:
        result = Result.of(logged, folder)
        saving = thread.submit(result.save, folder)
        files = result.write_report(folder)
        saving.result()
        # A run that stands alone is being given its own study.json.
        writer.clerk.upload(str(result.run_id), folder, [*files, folder / "study.json"] if as_sweep else files)
    return result
