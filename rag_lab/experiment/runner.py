"""Running an experiment: check everything, then answer, judge and tabulate."""

import random
import uuid
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from rag_lab import background
from rag_lab.analysis.recommendation import check_objective
from rag_lab.analysis.results import MetricInfo, Results, Run, Study, Usage
from rag_lab.analysis.scores import Scores, mean_of_means
from rag_lab.experiment import tables
from rag_lab.experiment.built_in import BuiltIn
from rag_lab.experiment.config import Experiment
from rag_lab.experiment.inputs import Inputs
from rag_lab.experiment.outside import Outside
from rag_lab.experiment.plan import PlannedRun, axes_of, plan_metrics
from rag_lab.experiment.racing import race
from rag_lab.experiment.trials import Observed, System, Trial
from rag_lab.metrics.scorer import Scorer, average
from rag_lab.models.cost import Meter, metering
from rag_lab.models.names import EXTRACTIVE
from rag_lab.models.session import Models


class Runner:
    """Building one reads and checks the data, the metrics, the prompts and the keys, and calls no model."""

    def __init__(
        self, experiment: Experiment, plans: Sequence[PlannedRun], models: Models, *, fresh_timing: bool = False
    ) -> None:
        self._experiment, self._models = experiment, models
        self.trials = [Trial(plan) for plan in plans]
        self.inputs = inputs = Inputs.read(experiment, models.executor)
        self._metrics = plan_metrics(experiment, inputs.cases, answers=self._has_answers())
        tables.check_names(self._metrics)
        judge = experiment.judge
        judge = judge.model_copy(
            update=experiment.with_local_folders({"model": judge.model, "embedder": judge.embedder})
        )
        self._scorer = Scorer(self._metrics, judge, models, by_reference=any(case.references for case in inputs.cases))
        self.infos = {
            each.name: MetricInfo(
                name=each.name,
                stage=each.stage,
                higher_is_better=each.higher_is_better,
                bounds=each.bounds,
                judge=self._scorer.judge.identity(each),
                parts=each.parts,
            )
            for each in self._metrics
        }
        self._objective = experiment.objective.model_copy(
            update={"metric": experiment.objective.metric or experiment.search.objective}
        )
        for metric in (self._objective.metric, experiment.search.objective):
            check_objective(self._objective.model_copy(update={"metric": metric}), self.infos.values())
        self.system: System = (
            BuiltIn(experiment, self.trials, inputs, self._metrics, models, uuid.uuid4().hex if fresh_timing else "")
            if experiment.is_built_in
            else Outside(experiment, self.trials, inputs, self._metrics, rehearsing=models.rehearsing)
        )
        for texts in inputs.excerpts():
            models.check(texts)

    def _has_answers(self) -> bool | None:
        if self._experiment.is_built_in:
            return any(trial.plan.shown["model"] for trial in self.trials)
        return any(each.answer is not None for each in self.inputs.finished) if self.inputs.finished else None

    def run(self) -> Results:
        """The runs' ids are stand-ins until they are logged."""
        self.evaluate()
        runs, parts = [], []
        for index, trial in enumerate(self.trials):
            seen = self.system.observe(trial)
            runs.append(self._describe(str(index), trial, seen))
            parts.append(self._rows(str(index), trial, seen))
        cases = tables.to_frame(parts)
        experiment = self._experiment
        study = Study(
            name=experiment.name,
            runs=tuple(runs),
            metrics=tuple(_with_evident_bounds(info, cases) for info in self.infos.values()),
            axes=axes_of(experiment, [trial.plan for trial in self.trials]),
            variants=bool(experiment.variants),
            objective=self._objective,
            notes=(*self.inputs.notes, *self.warnings()),
        )
        return Results(study, cases, tables.passage_frame(self.system.passages()))

    def evaluate(self) -> None:
        rows, search, held = range(len(self.inputs.cases)), self._experiment.search, self.inputs.held_back
        if search.method == "grid":
            self._advance(self.trials, rows)
            return
        tuning = [row for row in rows if not held[row]]
        random.Random(self._experiment.seed).shuffle(tuning)
        finalists = race(self.trials, tuning, search.budget, self._advance, self._standing)
        for trial in self.trials:
            trial.dropped = trial not in finalists
        self._advance(finalists, [row for row in rows if held[row]])

    def warnings(self) -> list[str]:
        found, models = [], {trial.plan.shown["model"] for trial in self.trials}
        if EXTRACTIVE in models:
            found.append(
                "`extractive` is a baseline, not a model: its answer is the best retrieved sentence, "
                "so it is faithful by construction."
            )
        used = [trial.plan.settings.in_effect() for trial in self.trials if trial.plan.settings]
        found += [
            f"Warning: `{axis}` has no effect with this chunker, retriever, reranker and model. Its runs are all alike."
            for axis in axes_of(self._experiment, [trial.plan for trial in self.trials])
            if used and all(each[axis] is None for each in used)
        ]
        judge = self._experiment.judge.model
        if (
            judge
            and models & {judge, judge.partition(":")[2]}
            and any(judge in (i.judge or "") for i in self.infos.values())
        ):
            found.append(
                f"Warning: {judge} judges its own answers, and models tend to favour their own. Use another judge."
            )
        lacking = int((self.inputs.targets.items_per_question == 0).sum())
        if lacking and any(metric.ranked for metric in self._metrics):
            found.append(
                f"Retrieval metrics leave out questions without evidence: {lacking:,} of {len(self.inputs.cases):,}."
            )
        return found

    def _advance(self, trials: Sequence[Trial], rows: Sequence[int]) -> None:
        """Answer first and judge after, so that judging never slows an answer that is being timed."""
        self.system.answer(trials, rows)
        if self._scorer.metrics:
            jobs = [(trial, row) for row in rows for trial in trials]
            at_once = max(512, 8 * self._experiment.limits.concurrency)
            background.run(background.each(self._judge, jobs, "Judging", at_once))
        for trial in trials:
            trial.rows += rows

    async def _judge(self, job: tuple[Trial, int]) -> None:
        trial, row = job
        ranking = self.system.ranking(trial, row) if self._experiment.judge.method == "single_pass" else ()
        with metering(trial.judging):
            repeats = [
                await self._scorer.score(
                    self.inputs.cases[row], self.system.output(trial, row, n), ranking=ranking, repeat=n
                )
                for n in range(self._experiment.repeats)
            ]
        trial.scores[row] = {name: average([scores[name] for scores in repeats]) for name in repeats[0]}

    def _standing(self, trial: Trial) -> tuple[float, ...]:
        """Failed scores and refusals count against a run. Ties go to the cheaper."""
        name = self._experiment.search.objective or self._objective.metric or ""
        rows = tables.to_frame([self._rows("", trial, self.system.observe(trial))])
        info = self.infos[name]
        if not info.bounds:
            scores = (each[name].value for rival in self.trials for each in rival.scores.values())
            info = info.having_seen(*filter(None, scores))
        lower_wins = info.higher_is_better is False
        mean = mean_of_means(Scores.of(rows, name, self.infos | {name: info}, deciding=True).filled(high=lower_wins))
        keys = (round(mean if lower_wins else -mean, 9), rows["answer_cost_usd"].mean(), rows["context_chars"].mean())
        return tuple(np.nan_to_num(keys, nan=np.inf))

    def _rows(self, run_id: str, trial: Trial, seen: Observed) -> pa.Table:
        return tables.case_rows(run_id, trial, seen, self.inputs, self._metrics)

    def _describe(self, run_id: str, trial: Trial, seen: Observed) -> Run:
        judges = dict.fromkeys(", ".join(info.judge.split(", ")[:2]) for info in self.infos.values() if info.judge)
        tags = {
            "judge": "; ".join(judges) or "none",
            "judge_method": self._experiment.judge.method if judges else "none",
            "corpus_hash": self.inputs.corpus_hash,
            "testset_hash": self.inputs.testset_hash,
            "prompt_hash": "none",
            "judge_version": ", ".join(trial.judging.versions),
            "timing_host": ", ".join(sorted({host for host, _ in seen.latency.stamps})),
            "timing_date": ", ".join(sorted({date for _, date in seen.latency.stamps})),
        } | seen.tags
        if any("without references" in (info.judge or "") for info in self.infos.values()):
            tags["context_precision_form"] = "without references"
        settings = trial.plan.shown | (
            {"precision": tags.pop("precision")}
            if trial.plan.shown.get("precision") == "auto" and "precision" in tags
            else {}
        )
        return Run(
            run_id=run_id,
            name=trial.plan.name,
            settings=settings,
            tags={key: value for key, value in tags.items() if value},
            answering=seen.answering and _usage(seen.answering),
            judging=_usage(trial.judging),
            chunks_truncated=seen.chunks_truncated,
            dropped=trial.dropped,
        )


def _usage(meter: Meter) -> Usage:
    charges = meter.charges.values()
    return Usage(
        input_tokens=sum(charge.input_tokens for charge in charges),
        output_tokens=sum(charge.output_tokens for charge in charges),
        cost_usd=meter.cost_usd,
        spent_usd=meter.spent_usd,
    )


def _with_evident_bounds(info: MetricInfo, cases: pd.DataFrame) -> MetricInfo:
    """A user's metric whose scores all lie from 0 to 1 is a share. A failed score might have been anything."""
    if info.bounds or (scores := cases[info.name].dropna()).empty:
        return info
    if scores.between(0, 1).all() and not cases[f"{info.name}_failed"].any():
        return info.model_copy(update={"bounds": (0, 1)})
    return info.having_seen(float(scores.min()), float(scores.max()))
