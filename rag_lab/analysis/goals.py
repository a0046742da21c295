"""What users ask of their runs: the `objective` and `gate` sections of an experiment file."""

from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat, model_validator

from rag_lab.schema import Section


class Objective(Section):
    metric: str | None = None
    at_most: dict[str, float] = {}
    """Ceilings on summary columns, such as latency_p95, cost_per_answer_usd and context_chars."""
    at_least: dict[str, float] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_metric_name(cls, data: Any) -> Any:
        return {"metric": data} if isinstance(data, str) else data


class GateRules(Section):
    at_least: dict[str, float] = {}
    at_most: dict[str, float] = {}
    baseline: Path | None = None
    max_drop: NonNegativeFloat | dict[str, NonNegativeFloat] | None = None
