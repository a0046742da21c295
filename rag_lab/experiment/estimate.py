"""What a sweep would cost, from following its plan with stand-in replies."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from rag_lab.analysis.html import dollars
from rag_lab.models import cost
from rag_lab.models.throttle import Limits

_SECONDS_PER_REQUEST = 2
_TEXTS_PER_EMBEDDING_REQUEST = 50


@dataclass(frozen=True)
class ModelEstimate:
    model: str
    requests: int
    """For a local model, the inputs that it would process."""
    cached: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


@dataclass(frozen=True)
class Estimate:
    runs: int
    questions: int
    models: tuple[ModelEstimate, ...]
    limits: Limits

    @classmethod
    def of(cls, meter: cost.Meter, runs: int, questions: int, limits: Limits) -> Self:
        by_model = defaultdict(list)
        for charge in meter.charges.values():
            by_model[charge.model].append(charge)
        lines = []
        for model, charges in by_model.items():
            new = [charge for charge in charges if charge.paid]
            texts = 0 if model.is_local else sum(charge.embedding for charge in new)
            requests = len(new) - texts + math.ceil(texts / _TEXTS_PER_EMBEDDING_REQUEST)
            tokens = (sum(charge.input_tokens for charge in new), sum(charge.output_tokens for charge in new))
            lines.append(ModelEstimate(str(model), requests, len(charges) - len(new), *tokens, cost.dollars(new)))
        return cls(runs, questions, tuple(lines), limits)

    @property
    def requests(self) -> int:
        """To APIs."""
        return sum(line.requests for line in self.models if not line.model.startswith("hf:"))

    @property
    def cost_usd(self) -> float | None:
        costs = [line.cost_usd for line in self.models]
        return None if None in costs else sum(filter(None, costs))

    @property
    def minutes(self) -> float:
        by_concurrency = self.requests * _SECONDS_PER_REQUEST / self.limits.concurrency / 60
        return max(by_concurrency, self.requests / (self.limits.requests_per_minute or math.inf))

    def __repr__(self) -> str:
        lines = [f"Dry run: {self.runs:,} runs x {self.questions:,} questions. No model was called."]
        for each in self.models:
            work = (
                f"{each.requests:,} inputs, run here"
                if each.model.startswith("hf:")
                else (
                    f"{each.requests:,} requests, {each.input_tokens:,} tokens in and {each.output_tokens:,} out, "
                    + dollars(each.cost_usd)
                )
            )
            lines.append(f"  {each.model}: {work}; {each.cached:,} already cached")
        lines.append(
            f"About {self.requests:,} API requests, {self.minutes:.1f} minutes, cost {dollars(self.cost_usd)}."
        )
        if self.requests:
            lines.append(
                f"This assumes answers of three sentences, no thinking tokens and {_SECONDS_PER_REQUEST} s a request. "
                "Local models and your own pipeline add their time."
            )
        return "\n".join(lines)
