"""The `judge` section, and the judge that it describes."""

import importlib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import StringConstraints, model_validator

from rag_lab.errors import InputError
from rag_lab.metrics import local_judge
from rag_lab.metrics.ragas_judge import RagasJudge
from rag_lab.metrics.registry import Metric
from rag_lab.metrics.rubric import Rubric
from rag_lab.metrics.sample import Sample
from rag_lab.metrics.single_pass import SinglePassJudge
from rag_lab.models.messages import Chat, Embedder
from rag_lab.models.names import DEFAULT_EMBEDDERS, ModelName
from rag_lab.models.session import Models
from rag_lab.records import Score
from rag_lab.schema import Section


class JudgeConfig(Section):
    method: Literal["ragas", "single_pass", "local"] = "local"
    model: str | None = None
    embedder: str | None = None
    rubric: Path | None = None
    refusals: tuple[Annotated[str, StringConstraints(pattern=r"\w")], ...] = ()
    """The fixed replies with which a system declines, beside the usual wordings."""

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, data: Any) -> Any:
        if isinstance(data, str):
            data = {"model": data} if ":" in data else {"method": data}
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None}
        if model := given.get("model"):
            return {"method": "ragas", "embedder": DEFAULT_EMBEDDERS[ModelName.parse(str(model)).provider]} | given
        return given

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.method != "local" and not self.model:
            raise ValueError(f"the {self.method} judge needs a model, such as gemini:NAME")
        return self


class LocalJudge:
    def __init__(self, models: Models) -> None:
        self._entail = models.entailer(local_judge.ENTAILMENT_MODEL)

    async def faithfulness(self, sample: Sample) -> Score:
        return await local_judge.faithfulness(sample.question, sample.answer, sample.contexts, self._entail)


class Judge:
    """Each part is opened when a metric first needs it."""

    def __init__(self, config: JudgeConfig, models: Models, *, by_reference: bool) -> None:
        self.config, self._models = config, models
        self.by_reference = by_reference
        """Whether passages are judged against references. A set without any is judged against its answers."""

    def prepare(self, metric: Metric) -> None:
        """Refuse a metric that this judge cannot supply, and check the keys of those that it can."""
        local = self.config.method == "local"
        if (local and "judge" in metric.needs and metric.name != "faithfulness") or (
            "judge model" in metric.needs and not self.config.model
        ):
            naming = "Name one: --judge-model gemini:NAME, or judge: {model: gemini:NAME} in an experiment."
            mend = "Set judge.method to ragas." if self.config.model else naming
            raise InputError(f"The local judge gives only faithfulness; {metric.name} needs a judge model. {mend}")
        if "judge" in metric.needs:
            _ = self.method
        if "judge model" in metric.needs:
            _ = self.chat, self.rubric
        if "embedder" in metric.needs:
            _ = self.embedder

    def identity(self, metric: Metric) -> str | None:
        """Everything about the judge that gives this metric's scores their meaning."""
        config = self.config
        if metric.judge is None:
            return None
        if metric.judge == "rubric":
            return f"rubric {self.rubric.fingerprint}, {config.model}"
        if metric.judge == "method" and config.method == "local":
            return f"local v{local_judge.VERSION}"
        words = [config.method if metric.judge == "method" else "ragas", config.model]
        if "embedder" in metric.needs or metric.parts:
            words.append(config.embedder)
        if not self.by_reference and (metric.parts or metric.name in ("context_precision", "useful_contexts")):
            words.append("without references")
        return ", ".join(map(str, words))

    @cached_property
    def method(self) -> LocalJudge | RagasJudge:
        return LocalJudge(self._models) if self.config.method == "local" else self.model_method

    @cached_property
    def model_method(self) -> RagasJudge:
        _ = self.chat
        if self.config.method == "single_pass":
            return SinglePassJudge()
        importlib.import_module("rag_lab.metrics.ragas_bridge")  # now, while no request is waiting on it
        return RagasJudge()

    @cached_property
    def chat(self) -> Chat:
        return self._models.chat(self.config.model or "")

    @cached_property
    def embedder(self) -> Embedder:
        return self._models.embedder(self.config.embedder or "")

    @cached_property
    def rubric(self) -> Rubric:
        return Rubric.read(self.config.rubric) if self.config.rubric else Rubric()
