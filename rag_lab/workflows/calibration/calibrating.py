"""Judging the judge: against people's labels, or against another method of judging."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from rag_lab import workspace
from rag_lab.analysis.calibration.agreement import agreement, between_people, verdict_despite_failures
from rag_lab.analysis.calibration.corrected import Corrected, corrected_mean
from rag_lab.analysis.calibration.report import Calibration
from rag_lab.analysis.paired import paired
from rag_lab.errors import InputError, MeasurementError
from rag_lab.experiment.config import Overrides, keys_from_keywords, read_experiment
from rag_lab.experiment.plan import FOUR_TAGS, plan_runs
from rag_lab.metrics.judges import JudgeConfig
from rag_lab.metrics.lookup import MetricSpec
from rag_lab.tracking.runs import RunWriter
from rag_lab.workflows.calibration.bias import self_preference
from rag_lab.workflows.calibration.labelling import numbered
from rag_lab.workflows.calibration.labels import Labelled
from rag_lab.workflows.calibration.record import remember
from rag_lab.workflows.calibration.scores import Judging, Scored
from rag_lab.workflows.publishing import publish

_SOURCES = {"people": "people", "model": "a model", "simulation": "a simulation"}
_JUDGE_PASS_MARK = 0.75
_FEWEST_TO_CORRECT = 30


class _Labels(NamedTuple):
    """Indexed by the answer's place in `Labelled`. Values run from 0 to 1."""

    source: str
    marks: pd.DataFrame
    """A column for each labeller."""
    pass_mark: float
    notes: list[str]


def calibrate(
    labels: Any,
    label: str | Sequence[str] | None = None,
    metric: MetricSpec | None = None,
    *,
    scale: str | None = None,
    good_at: float | None = None,
    labelled_by: Literal["people", "model", "simulation"] = "people",
    random_sample: bool = False,
    bias: bool = False,
    against: str | None = None,
    params: Mapping[str, Any] | None = None,
    overrides: Overrides = None,
    out: str | Path | None = None,
    fresh: bool = False,
    **options: Any,
) -> Calibration:
    """
    Measure how well `metric` agrees with the `label` columns of a table of outputs, and log that to MLflow.

    A sheet from `label` brings its metric, its scores and the rest of its run. `against` names a method of judging to
    stand in for the labels. `random_sample` says that the labelled rows of another table were drawn at random from it,
    so that the mean can be corrected. `options` are those of `score`.
    """
    if labelled_by not in _SOURCES:
        raise InputError(f"Labels are by {', '.join(_SOURCES)}, and not by '{labelled_by}'.")
    if against and label:
        raise InputError("Give --label or --against: the second judge stands in for the labels.")
    experiment = read_experiment(keys_from_keywords(options, outputs=labels, settings=params), overrides)
    folder = workspace.output_folder(out, "calibration")
    names = [] if against else [label] if isinstance(label, str) else label or None
    data = Labelled.read(labels, names, experiment.columns, experiment.sheet)
    if not (metric := metric or (data.draw.metric if data.draw else None)):
        raise InputError("Name the metric to calibrate, as in --metric faithfulness.")
    judging = Judging(experiment.model_copy(update={"metrics": [metric]}), data, fresh)
    given = None if against else _from_cells(data, scale, good_at, _SOURCES[labelled_by])
    writer = RunWriter("calibration")
    given = given or _from_judge(judging, str(against), good_at)
    is_random = not against and (random_sample or data.draw is not None)
    places = list(given.marks.index)
    scored = (not against and judging.kept()) or judging.score(
        data.population if is_random and random_sample else places
    )
    found = _measure(data, given, scored, folder, is_random=is_random)
    if against:
        found = replace(found, notes=(*found.notes, _gap(given, scored)))
    if bias:
        found = replace(found, checks=(*judging.probe(places, scored), *found.checks))
    found = _publish(found, writer, _settings(judging))
    if found.labelled_by == "people" and found.metric.judge:
        remember(found)
    return found


def _from_cells(data: Labelled, scale: str | None, good_at: float | None, source: str) -> _Labels:
    low, high = data.scale(scale)
    if good_at is not None and not low < good_at <= high:
        raise InputError(f"--good-at {good_at:g} does not divide labels that run from {low:g} to {high:g}.")
    marks = ((pd.DataFrame(data.marks) - low) / (high - low)).dropna(how="all")
    rule = f"over {(low + high) / 2:g}" if good_at is None else f"{good_at:g} or more"
    whose = "mean label" if marks.shape[1] > 1 else "label"
    notes = [f"Labels run from {low:g} to {high:g}, and an answer is good if its {whose} is {rule}."]
    if not scale and (low, high) != (0, 1):
        notes[0] += " The scale is read from the labels: `--scale` states it, and `--good-at` the pass mark."
    if data.draw and (skipped := marks.index.max() + 1 - len(marks)):
        notes.append(f"Rows skipped: {skipped:,}. If they were the hard ones, every figure here flatters the judge.")
    if source != "people":
        notes.append(f"The labels come from {source}, so this says nothing of how the judge agrees with people.")
    return _Labels(source, marks, 0.5 + 2e-9 if good_at is None else (good_at - low) / (high - low), notes)


def _from_judge(judging: Judging, method: str, good_at: float | None) -> _Labels:
    experiment, total = judging.experiment, len(judging.data.answers)
    other = JudgeConfig.parse(experiment.judge.model_dump() | {"method": method}, "--against")
    if judging.metric.judge != "method" or other == experiment.judge:
        raise InputError(
            "--against compares two methods on a metric that both give, as in "
            "--metric faithfulness --judge single_pass --against ragas."
        )
    places = sorted(random.Random(experiment.seed).sample(range(total), min(total, experiment.sample or total)))
    scored, pass_mark = judging.score(places, other), _JUDGE_PASS_MARK if good_at is None else good_at
    if scored.shares.isna().all():
        raise MeasurementError(f"The {method} judge gave no score to compare with: {scored.table['reason'].iloc[0]}.")
    notes = [
        f"The labels are another judge's scores ({scored.metric.judge}), good from {pass_mark:g}. "
        "Two judges can agree and both be wrong.",
        *_absences(scored.table, f"Of the {method} judge's scores"),
    ]
    return _Labels(f"the {method} judge", scored.shares.dropna().to_frame(), pass_mark, notes)


def _measure(data: Labelled, given: _Labels, scored: Scored, folder: Path, *, is_random: bool) -> Calibration:
    answers, labels = [data.answers[place] for place in given.marks.index], given.marks.mean(axis=1)
    texts = [(case.id, case.question, output.answer or "", numbered(output)) for case, output in answers]
    rows = pd.DataFrame(texts, labels.index, ["case_id", "question", "answer", "contexts"])
    rows = rows.assign(label=labels, good=labels >= given.pass_mark - 1e-9).join(scored.table)
    valued, tried = rows["score"].notna(), rows["score"].notna() | rows["failed"]
    if valued.sum() < 2:
        problem = MeasurementError if rows["failed"].any() else InputError
        why = "".join(f" The first without one: {reason}." for reason in rows.loc[~valued, "reason"][:1])
        raise problem(f"Fewer than two labelled answers in {data.origin} have a score of {scored.metric.name}.{why}")

    def arrays(chosen: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        part = rows[chosen]
        return part["label"].to_numpy(), part["good"].to_numpy(), scored.oriented[part.index].to_numpy()

    found = agreement(*arrays(valued))
    corrected, caveats = _correct(rows.loc[valued, "label"], scored, is_random=is_random)
    if corrected and data.draw and len(data.draw.results.runs) > 1:
        caveats.append("The means are over all the runs of the sweep. For one run's, draw the sheet with `--run`.")
    votes = (given.marks >= given.pass_mark - 1e-9).astype(float).where(given.marks.notna())
    judge_model = "".join((scored.metric.judge or "").split(", ")[1:2])
    authors, (marks, _, scores) = [data.models[place] for place in rows.index[valued]], arrays(valued)
    return Calibration(
        scored.metric,
        given.source,
        rows,
        found,
        verdict_despite_failures(found, *arrays(tried)),
        between_people(votes.to_numpy()),
        corrected,
        (self_preference(judge_model, authors, marks, scores),) if judge_model else (),
        (*given.notes, *_absences(rows, "Of the labelled answers' scores"), *caveats),
        folder,
    )


def _correct(labels: pd.Series, scored: Scored, *, is_random: bool) -> tuple[Corrected | None, list[str]]:
    shares, others = scored.shares.dropna(), scored.table.drop(labels.index)
    rest = shares.drop(labels.index)
    if not is_random or rest.empty:
        return None, []
    found = corrected_mean(labels.to_numpy(), shares[labels.index].to_numpy(), rest.to_numpy())
    notes = _absences(others, "Of the other scores, which the corrected mean would rest on")
    if failed := int(scored.table["failed"].sum()):
        share = failed / (failed + len(shares))
        low = found.mean.value * (1 - share)
        notes.append(f"With the answers that failed, the corrected mean could lie from {low:.2f} to {low + share:.2f}.")
    if len(labels) < _FEWEST_TO_CORRECT:
        notes.append(f"On fewer than {_FEWEST_TO_CORRECT} labels, the corrected interval may be too narrow.")
    return found, notes


def _absences(table: pd.DataFrame, opening: str) -> list[str]:
    failed = int(table["failed"].sum())
    inapplicable = int(table["score"].isna().sum()) - failed
    text = f"{opening}, {failed:,} failed and {inapplicable:,} did not apply. They are left out."
    return [text] if failed or inapplicable else []


def _gap(given: _Labels, scored: Scored) -> str:
    found = paired(given.marks.to_numpy()[:, 0], scored.shares[given.marks.index].to_numpy(), (0, 1))
    return f"This judge's mean minus {given.source}'s is {found.estimate}."


def _settings(judging: Judging) -> dict[str, Any]:
    """What the answers' runs have in common, under what the user stated."""
    runs = [run.settings for run in judging.data.draw.results.runs] if judging.data.draw else [{}]
    shared = {name: value for name, value in runs[0].items() if all(run.get(name) == value for run in runs)}
    models = set(judging.data.models)
    stated = {name: value for name, value in plan_runs(judging.experiment)[0].shown.items() if value is not None}
    return dict.fromkeys(FOUR_TAGS) | shared | ({"model": models.pop()} if len(models) == 1 else {}) | stated


def _publish(found: Calibration, writer: RunWriter, settings: Mapping[str, Any]) -> Calibration:
    files = {
        "agreement.json": found.json(),
        "agreement.png": found.plot().png,
        "judged.csv": found.rows.to_dict("records"),
        "report.html": found.html(),
    }
    tags = {**settings, **found.about, "verdict": found.verdict}
    run_id = publish(writer, found.metric.name, "calibration", tags, found.numbers, files, found.folder)
    found = replace(found, run_id=run_id)
    (found.folder / "agreement.json").write_text(found.json(), encoding="utf-8")
    return found
