"""The scores that a calibration needs: those kept with a sheet, or else new ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from rag_lab.analysis.calibration.report import Check
from rag_lab.analysis.results import MetricInfo, Results
from rag_lab.cache import Cache
from rag_lab.datasets.testset import to_record
from rag_lab.errors import InputError
from rag_lab.experiment.config import Experiment, Selection
from rag_lab.experiment.plan import plan_runs
from rag_lab.experiment.runner import Runner
from rag_lab.metrics import lookup
from rag_lab.metrics.judges import Judge, JudgeConfig
from rag_lab.metrics.registry import Metric
from rag_lab.metrics.scorer import Scorer
from rag_lab.models.session import Models
from rag_lab.workflows.calibration import bias
from rag_lab.workflows.calibration.labelling import reasons_in
from rag_lab.workflows.calibration.labels import Labelled


@dataclass(frozen=True)
class Scored:
    metric: MetricInfo
    table: pd.DataFrame
    """score (NaN if absent), failed and reason, indexed by the answer's place in `Labelled`."""

    @classmethod
    def of(cls, results: Results, name: str, places: Sequence[int]) -> "Scored":
        cases = results.cases
        columns = {"score": cases[name], "failed": cases[f"{name}_failed"], "reason": reasons_in(cases, name)}
        return cls(results.metrics[name], pd.DataFrame(columns).set_axis(list(places)))

    @property
    def oriented(self) -> pd.Series:
        """With higher as better."""
        return -self.table["score"] if self.metric.higher_is_better is False else self.table["score"]

    @property
    def shares(self) -> pd.Series:
        """From 0 (worst) to 1 (best)."""
        scores = self.table["score"]
        low, high = self.metric.bounds or (scores.min(), scores.max())
        shares: pd.Series = (scores - low) / ((high - low) or 1)
        return 1 - shares if self.metric.higher_is_better is False else shares


@dataclass(frozen=True)
class Judging:
    """`experiment` gives the metric, the judge and the limits. Its outputs are taken from `data`."""

    experiment: Experiment
    data: Labelled
    fresh: bool

    @cached_property
    def metric(self) -> Metric:
        *parts, metric = lookup.resolve(self.experiment.metrics)
        if parts:
            raise InputError(f"Calibrate one metric of single answers at a time, such as {parts[0].name}.")
        return metric

    def kept(self) -> Scored | None:
        """The scores that a sheet was drawn with, unless another metric or judge is asked for."""
        draw = self.data.draw
        if not draw or self.fresh or self.experiment.metrics != [draw.metric]:
            return None
        scored = Scored.of(draw.results, draw.metric, range(len(self.data.answers)))
        return scored if "judge" not in self.experiment.model_fields_set or self._gave(scored) else None

    def score(self, places: Sequence[int], judge: JudgeConfig | None = None) -> Scored:
        name = self.metric.name
        outputs = [
            to_record(case)
            | {"draft": False, "contexts": list(output.passages), "failure": output.failure}
            | ({} if output.answer is None else {"answer": output.answer})
            for case, output in (self.data.answers[place] for place in places)
        ]
        keys: dict[str, Any] = {"outputs": outputs, "columns": {}, "sheet": None, "sample": None, "select": Selection()}
        experiment = self.experiment.model_copy(update=keys | {"judge": judge or self.experiment.judge})
        with self._models() as models:
            results = Runner(experiment, plan_runs(experiment), models).run()
        return Scored.of(results, name, places)

    def probe(self, places: Sequence[int], scored: Scored) -> list[Check]:
        if not self.metric.score:
            raise InputError(f"{self.metric.name} reads only the ranking, so it has no bias to check.")
        if self.data.draw and not self._gave(scored):
            raise InputError(
                f"The bias checks call the run's judge ({scored.metric.judge}) again. "
                "Name it with --judge-model, and --judge, --embedder or --rubric if the run had them."
            )
        with self._models() as models:
            scorer = Scorer([self.metric], self.experiment.judge, models, by_reference=self._by_reference)
            return bias.probe([self.data.answers[place] for place in places], scorer)

    @property
    def _by_reference(self) -> bool:
        return any(case.references for case, _ in self.data.answers)

    def _gave(self, scored: Scored) -> bool:
        with self._models() as models:
            judge = Judge(self.experiment.judge, models, by_reference=self._by_reference)
            return judge.identity(self.metric) == scored.metric.judge

    def _models(self) -> Models:
        found = self.experiment
        return Models(found.limits, found.prices, cache=Cache(fresh=self.fresh), executor=found.executor)
