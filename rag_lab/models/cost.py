"""Prices, and who used how many tokens."""

import importlib.util
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import NonNegativeFloat

from rag_lab.models.names import ModelName
from rag_lab.schema import Section


class Price(Section):
    """Dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat = 0


@cache
def _catalogue(provider: str) -> dict[str, Any]:
    """MLflow's catalogue, read from its files: importing MLflow takes seconds."""
    spec = importlib.util.find_spec("mlflow")
    assert spec and spec.origin
    file = Path(spec.origin).parent / "utils" / "model_catalog" / f"{provider}.json"
    models: dict[str, Any] = json.loads(file.read_bytes())["models"]
    return models


def listing(model: ModelName) -> dict[str, Any]:
    entry: dict[str, Any] = _catalogue(model.provider).get(model.name.removeprefix("models/"), {})
    return entry


class Prices:
    def __init__(self, overrides: Mapping[str, Price]) -> None:
        self._overrides = overrides

    def cost(self, model: ModelName, input_tokens: int, output_tokens: int, version: str = "") -> float | None:
        """None where the price is unknown. A rerouted name is priced as the model that answered."""
        if price := self._overrides.get(str(model)):
            return (input_tokens * price.input + output_tokens * price.output) / 1e6
        if model.is_local:
            return 0.0
        listed = (listing(model._replace(name=version)) or listing(model)).get("pricing", {})
        if "input_per_million_tokens" not in listed:
            return None
        dollars = input_tokens * listed["input_per_million_tokens"]
        return float(dollars + output_tokens * listed.get("output_per_million_tokens", 0)) / 1e6


class Charge(NamedTuple):
    model: ModelName
    version: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    paid: bool
    """False where the cache, or the same request from another run, supplied it."""
    embedding: bool = False


def dollars(charges: Iterable[Charge]) -> float | None:
    """The total, or None if any price is unknown."""
    costs = [charge.cost_usd for charge in charges]
    return None if None in costs else math.fsum(filter(None, costs))


@dataclass
class Meter:
    """The distinct model work that some task rested on, by cache key."""

    charges: dict[str, Charge] = field(default_factory=dict)

    def add(self, key: str, charge: Charge) -> None:
        if charge.paid or key not in self.charges:
            self.charges[key] = charge

    def share(self, other: "Meter") -> None:
        """Add work that several runs rest on. Only the first of them pays for it."""
        for key, charge in other.charges.items():
            self.add(key, charge)
            other.charges[key] = charge._replace(paid=False)

    @property
    def cost_usd(self) -> float | None:
        return dollars(self.charges.values())

    @property
    def spent_usd(self) -> float | None:
        return dollars(charge for charge in self.charges.values() if charge.paid)

    @property
    def versions(self) -> list[str]:
        """The versions that wrote the replies."""
        return sorted({charge.version for charge in self.charges.values() if charge.version and not charge.embedding})


_meters: ContextVar[tuple[Meter, ...]] = ContextVar("meters", default=())


@contextmanager
def metering(meter: Meter | None = None) -> Iterator[Meter]:
    """Count the model work of this task and of those that it starts. Meters nest."""
    meter = meter or Meter()
    token = _meters.set((*_meters.get(), meter))
    try:
        yield meter
    finally:
        _meters.reset(token)


def record(key: str, charge: Charge) -> None:
    for meter in _meters.get():
        meter.add(key, charge)
