"""The models of one piece of work, with the cache, limits, prices and executor that they share."""

import asyncio
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Literal, Self, TypeVar, cast

from rag_lab import background
from rag_lab.cache import Cache, digest
from rag_lab.errors import InputError
from rag_lab.executor import ExecutorConfig, open_executor
from rag_lab.models import hf, local
from rag_lab.models.cost import Price, Prices
from rag_lab.models.endpoint import Endpoint
from rag_lab.models.gemini import Gemini
from rag_lab.models.hosted import HostedChat, HostedEmbedder
from rag_lab.models.messages import Chat, Embedder
from rag_lab.models.names import ModelName
from rag_lab.models.openai_compatible import OpenAICompatible
from rag_lab.models.sharing import Commons
from rag_lab.models.throttle import Limits, Throttle
from rag_lab.schema import Section

PrecisionChoice = hf.Precision | Literal["auto"]
Local = TypeVar("Local", bound=local.LocalModel)
Hosted = TypeVar("Hosted", HostedChat, HostedEmbedder)

_PROVIDERS: dict[str, type[Gemini | OpenAICompatible]] = {"gemini": Gemini, "openai": OpenAICompatible}
_GRACE_SECONDS = 10


class Models:
    """
    Naming a model checks its key and price, and calls nothing. Await the models through `background.run`.

    Once a request raises MeasurementError, every later one does: open a new session to try again.
    `first_check` is called before the first model call, and may refuse it.
    """

    def __init__(
        self,
        limits: Limits | None = None,
        prices: Mapping[str, Price] | None = None,
        *,
        cache: Cache | None = None,
        executor: ExecutorConfig | None = None,
        rehearsing: bool = False,
        first_check: Callable[[], object] = lambda: None,
    ) -> None:
        self._resources = ExitStack()
        self.cache = self._resources.enter_context(cache or Cache(writable=not rehearsing))
        self._executor_config = executor or ExecutorConfig()
        self.executor = self._resources.enter_context(open_executor(self._executor_config))
        self._throttle = Throttle(limits or Limits(), first_check)
        self._commons = Commons(self.cache, Prices(prices or {}), self._throttle, rehearsing)
        self.rehearsing = rehearsing
        self._opened: dict[Any, Any] = {}
        self._endpoints: list[Endpoint] = []

    @property
    def spent_usd(self) -> float:
        """What this session has paid at known prices."""
        return self._throttle.spent_usd

    def chat(self, name: str, precision: PrecisionChoice = "auto") -> Chat:
        model = ModelName.parse(name)
        if model.is_local:
            return self._local(local.LocalChat, "generator", model, precision)
        return self._hosted(HostedChat, model)

    def embedder(self, name: str, precision: PrecisionChoice = "auto") -> Embedder:
        model = ModelName.parse(name)
        if model.is_local:
            return self._local(local.LocalEmbedder, "embedder", model, precision)
        return self._hosted(HostedEmbedder, model)

    def reranker(self, name: str, precision: PrecisionChoice = "auto") -> local.Reranker:
        return self._local(local.Reranker, "reranker", _local_name(name), precision)

    def entailer(self, name: str, precision: PrecisionChoice = "auto") -> local.Entailer:
        return self._local(local.Entailer, "entailer", _local_name(name), precision)

    def tokenizer(self, name: str) -> Any:
        model = _local_name(name).name
        return hf.counting_tokenizer(model, local.revision(model))

    def check(self, texts: Sequence[str]) -> None:
        """Load each local model named so far, and see that it can read text like `texts`."""
        for model in self._opened.values():
            if isinstance(model, local.LocalModel):
                model.check(texts)

    def resolve(self, precision: PrecisionChoice) -> hf.Precision:
        return self._best_precision if precision == "auto" else precision

    @cached_property
    def _best_precision(self) -> hf.Precision:
        # Remembered, because asking imports PyTorch, which a cached sweep does not otherwise need.
        key = digest("precision", platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), self._executor_config)
        return self.cache.remember(key, lambda: self.executor.submit(hf.best_precision).result())

    def _local(self, kind: type[Local], role: hf.Role, model: ModelName, precision: PrecisionChoice) -> Local:
        revision = local.revision(model.name)
        checkpoint = hf.Checkpoint(model.name, revision, self.resolve(precision), role)
        return cast(Local, self._opened.setdefault(checkpoint, kind(checkpoint, self._commons, self.executor)))

    def _hosted(self, kind: type[Hosted], model: ModelName) -> Hosted:
        if (kind, model) not in self._opened:
            if self._throttle.limits.max_cost_usd is not None and self._commons.prices.cost(model, 1, 1) is None:
                raise InputError(
                    f"max_cost_usd cannot be kept, as the price of {model} is unknown. Give it in dollars per "
                    f'million tokens: prices: {{"{model}": {{input: 0.1, output: 0.4}}}}, or --price 0.1 0.4.'
                )
            provider = _PROVIDERS[model.provider](model.name, need_key=not self.rehearsing)
            self._endpoints.append(Endpoint(model, provider, self._throttle, embedding=kind is HostedEmbedder))
            self._opened[kind, model] = kind(self._endpoints[-1], self._commons)
        return cast(Hosted, self._opened[kind, model])

    async def aclose(self) -> None:
        """Send nothing more, but let the requests in flight reach the cache: they are paid for."""
        self._throttle.stop("The work was interrupted.")
        for _ in range(_GRACE_SECONDS * 20):
            if not self._throttle.in_flight:
                break
            await asyncio.sleep(0.05)
        await asyncio.sleep(0)
        for task in self._commons.tasks:
            task.cancel()
        await asyncio.gather(*self._commons.tasks, return_exceptions=True)
        for endpoint in self._endpoints:
            await endpoint.provider.close()
        await asyncio.to_thread(self._resources.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        background.run(self.aclose())


class _Spending(Section):
    limits: Limits
    prices: dict[str, Price]


def open_models(limits: Mapping[str, Any] | None, prices: Mapping[str, Any] | None, origin: str) -> Models:
    """For a task with no experiment file, under `limits` and `prices` as they would stand in one."""
    spending = _Spending.parse({"limits": limits or {}, "prices": prices or {}}, origin)
    return Models(spending.limits, spending.prices)


def _local_name(name: str) -> ModelName:
    """Rerankers, entailment models and tokenizers are always local, so their `hf:` may be left out."""
    model = ModelName.parse(name if name.partition(":")[0] in _PROVIDERS else f"hf:{name.removeprefix('hf:')}")
    if not model.is_local:
        raise InputError(f"'{name}' cannot serve here: rerankers and tokenizers are hf: models.")
    return model
