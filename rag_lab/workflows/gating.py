"""Passing or failing a change."""

from dataclasses import replace
from pathlib import Path

from rag_lab import progress, workspace
from rag_lab.analysis.gate.checks import Check, run_checks
from rag_lab.analysis.gate.report import GateReport
from rag_lab.analysis.goals import GateRules
from rag_lab.analysis.matching import judges_differ
from rag_lab.analysis.results import Results
from rag_lab.analysis.summary import MEASURES
from rag_lab.errors import InputError, MeasurementError, RagLabError, suggest
from rag_lab.experiment.config import Experiment, Overrides, parse_overrides, read_experiment
from rag_lab.experiment.runner import Runner
from rag_lab.metrics import lookup
from rag_lab.workflows.evaluating import Source, run_experiment
from rag_lab.workflows.result import Result


def gate(
    experiment: Source,
    overrides: Overrides = None,
    *,
    threshold: float | None = None,
    baseline: str | Path | None = None,
    save_baseline: str | Path | None = None,
    output: str | Path | None = None,
    out: str | Path | None = None,
    fresh: bool = False,
) -> GateReport:
    """
    Run an experiment and hold it to its `gate` section. In a test, write `rag_lab.gate(FILE).require()`.

    `threshold` is the floor on `overall`. `output` names the JSON report, which is written whatever happens, with a
    Markdown summary beside it. Bad input raises InputError; what could not be measured is reported, and is no pass.
    """

    def written(report: GateReport) -> GateReport:
        if output:
            report.save(Path(output).expanduser())
        return report

    if output and (Path(output).suffix == ".md" or Path(output).is_dir()):
        raise InputError(f"Cannot write the JSON report to {output}. Name a file such as eval_report.json.")
    written(GateReport(error="The gate did not finish."))  # so that an earlier pass never outlives a crash
    given = {"gate.at_least.overall": threshold, "gate.baseline": baseline}
    try:
        keys = parse_overrides(overrides) | {key: value for key, value in given.items() if value is not None}
        saving = workspace.output_folder(save_baseline, "baseline") if save_baseline else None
        return written(_run(read_experiment(experiment, keys), saving, out, fresh))
    except MeasurementError as error:
        return written(GateReport(error=str(error)))
    except RagLabError as error:
        written(GateReport(error=str(error), error_status=error.exit_status))
        raise


def _run(experiment: Experiment, saving: Path | None, out: str | Path | None, fresh: bool) -> GateReport:
    rules = experiment.gate
    if not (rules.at_least or rules.at_most or rules.baseline or saving):
        raise InputError("There is nothing to check. Add a `gate:` section, or give --threshold or --baseline.")
    if out and Path(out).expanduser().resolve() in (rules.baseline, saving):
        raise InputError(f"{out} is the baseline, which --out would overwrite. Name another folder.")
    if rules.max_drop is not None and not rules.baseline:
        progress.note("max_drop is not checked, since no baseline is named.")
    baseline = Results.read(rules.baseline) if rules.baseline and rules.baseline != saving else None
    result = run_experiment(
        _with_gated_metrics(experiment),
        out=out,
        fresh=fresh,
        fresh_timing=any(name.startswith("latency_p") for name in rules.at_most | rules.at_least),
        as_sweep=any(values[1:] for values in experiment.grid.values()) or len(experiment.variants) > 1,
        check=lambda runner: _check_rules(runner, rules, baseline),
    )
    checks = run_checks(result, rules, baseline)
    if saving:
        checks.append(_save_baseline(result, saving, checks))
    report = GateReport(tuple(checks), result)
    _log(report, result)
    return report


def _gated_names(rules: GateRules) -> list[str]:
    return [*rules.at_least, *rules.at_most, *(rules.max_drop if isinstance(rules.max_drop, dict) else ())]


def _with_gated_metrics(experiment: Experiment) -> Experiment:
    """A metric that a rule names is measured, whether or not `metrics` lists it. Nothing is held back."""
    known = [*(metric.name for metric in lookup.resolve(experiment.metrics, experiment.folder)), *MEASURES]
    extra = [name for name in dict.fromkeys(_gated_names(experiment.gate)) if name not in known]
    for name in extra:
        try:
            lookup.resolve([name], experiment.folder)
        except InputError as error:
            raise InputError(f"gate: {error} Beside metrics, a limit can be on {', '.join(MEASURES)}.") from None
    return experiment.model_copy(update={"metrics": [*experiment.metrics, *extra], "holdout": 0})


def _check_rules(runner: Runner, rules: GateRules, baseline: Results | None) -> None:
    """Before any model is called."""
    for name in (rules.at_least | rules.at_most).keys() - {*runner.infos, *MEASURES}:
        raise InputError(f"gate: '{name}' is not measured. {suggest(name, [*runner.infos, *MEASURES])}")
    directed = [name for name, info in runner.infos.items() if info.higher_is_better is not None]
    for name in rules.max_drop.keys() - set(directed) if isinstance(rules.max_drop, dict) else ():
        raise InputError(f"gate.max_drop: '{name}' is not a metric that can drop. {suggest(name, directed)}")
    for name in directed if baseline else ():
        if baseline and (reason := judges_differ(baseline.metrics, runner.infos, name)):
            raise InputError(f"Scores from different judges cannot be compared: {reason}. Save a new baseline.")


def _save_baseline(result: Result, folder: Path, checks: list[Check]) -> Check:
    """Without the passages and the judge's reasons, which are most of the bytes."""
    if (folder / "study.json").exists() and any(check.status != "passed" for check in checks):
        return Check("baseline", "baseline", "open", f"The baseline in {folder} was kept, as this is no pass.")
    if failing := [name for name in result.metrics if result.summary[f"{name}_failed"].any()]:
        return Check("baseline", "baseline", "open", f"No baseline was saved: scores failed in {', '.join(failing)}.")
    blanks = {f"{name}_{kind}": blank for name in result.metrics for kind, blank in (("reason", ""), ("claims", "[]"))}
    cases = result.cases.assign(**{column: blank for column, blank in blanks.items() if column in result.cases})
    replace(result, cases=cases, passages=result.passages.iloc[:0]).save(folder)
    return Check("baseline", "baseline", "passed", f"Saved the baseline in {folder}. Commit that folder.")


def _log(report: GateReport, result: Result) -> None:
    from rag_lab.tracking.store import Store

    store, run_id, contents = Store(), str(result.run_id), report.to_dict()
    with store.reporting_errors():
        store.client.set_tag(run_id, "gate", contents["status"])
        store.client.log_dict(run_id, contents, "eval_report.json")
