"""What a monitor may be told, and what follows from it."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, field_validator

from rag_lab.metrics.judges import JudgeConfig
from rag_lab.metrics.lookup import MetricSpec
from rag_lab.models.cost import Price
from rag_lab.models.throttle import Limits
from rag_lab.schema import Section

DEFAULT_NAME = "production"


class Settings(Section):
    """docs/monitor.md describes each."""

    name: str = DEFAULT_NAME
    sample_rate: float = Field(ge=0, le=1)
    alert_threshold: float = Field(ge=0, le=1)
    metrics: list[MetricSpec] = []
    judge: JudgeConfig = JudgeConfig()
    limits: Limits = Limits(concurrency=4, timeout=60)
    prices: dict[str, Price] = {}
    daily_budget_usd: NonNegativeFloat | None = 5
    baseline: float | None = Field(None, gt=0, le=1)
    on_alert: Callable[[Any], Any] | None = None
    webhook_url: SecretStr | None = None
    alert_interval: NonNegativeFloat = 600
    mask: list[Callable[[str], str] | re.Pattern[str]] = []
    retention_days: PositiveFloat = 30
    queue_size: PositiveInt = 1000
    recent_size: PositiveInt = 10_000
    memory_mb: PositiveFloat = 64
    traces: bool = True

    @field_validator("metrics", "mask", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    @field_validator("limits")
    @classmethod
    def _one_budget(cls, limits: Limits) -> Limits:
        if limits.max_cost_usd is not None:
            raise ValueError("a monitor's budget is daily_budget_usd, not max_cost_usd")
        return limits

    @field_validator("webhook_url")
    @classmethod
    def _is_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/]\S*", url.get_secret_value()):
            raise ValueError("give an address that starts with https://")
        return url


class Watch(Section):
    """What is measured. It is kept with the records, so that a dashboard needs no settings."""

    judges: dict[str, str | None]
    """Each metric, the main one first, with the identity of its judge."""
    alerting: list[str]
    """The metrics for which higher is better, and to which the threshold applies."""
    threshold: float

    @property
    def main(self) -> str:
        return self.alerting[0]
