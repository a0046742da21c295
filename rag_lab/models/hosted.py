"""Chat and embedding models behind an API: cached, shared, checked and charged."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from pydantic import BaseModel

from rag_lab.cache import digest
from rag_lab.errors import ReplyError
from rag_lab.models import cost, stand_ins, vectors
from rag_lab.models.endpoint import Endpoint
from rag_lab.models.messages import Form, Prompt, Purpose, Reply, Timed, Vectors, parse
from rag_lab.models.sharing import Batcher, Commons, Result
from rag_lab.text import estimate_tokens

_ASKINGS = 3


@lru_cache(maxsize=256)
def _schema(form: type[BaseModel]) -> dict[str, Any]:
    return form.model_json_schema()


class _Hosted:
    def __init__(self, endpoint: Endpoint, commons: Commons) -> None:
        self._endpoint, self._commons, self._throttle = endpoint, commons, commons.throttle
        self._model, self._provider = endpoint.model, endpoint.provider
        self._identity = (self._model, self._provider.address)

    def _price(self, input_tokens: int, output_tokens: int = 0, version: str = "") -> float:
        return self._commons.prices.cost(self._model, input_tokens, output_tokens, version) or 0.0


class HostedChat(_Hosted):
    def __init__(self, endpoint: Endpoint, commons: Commons) -> None:
        super().__init__(endpoint, commons)
        self._in_flight: dict[str, asyncio.Task[Result]] = {}

    async def complete(
        self, prompt: Prompt, *, temperature: float | None = None, sample: str = "", timed: bool = False
    ) -> Reply:
        return await self._shared(prompt.text, None, temperature, sample, lambda _: None)

    async def ask(
        self, prompt: str, form: type[Form], *, check: Callable[[Form], None] | None = None, sample: str = ""
    ) -> Form:
        reply = await self._shared(prompt, _schema(form), 0, sample, partial(parse, form=form, check=check))
        return parse(reply.text, form, None)

    async def _shared(
        self,
        prompt: str,
        schema: dict[str, Any] | None,
        temperature: float | None,
        sample: str,
        check: Callable[[str], Any],
    ) -> Reply:
        key = digest(self._identity, prompt, schema, temperature, sample)
        result, paid = self._commons.cache.get_many([key]).get(key), False
        if result is None and self._commons.rehearsing:
            result, paid = asdict(stand_ins.reply(prompt, schema, sample)), True
        if result is None:
            if paid := key not in self._in_flight:
                self._in_flight[key] = self._commons.start(self._request(key, prompt, schema, temperature, check))
                self._in_flight[key].add_done_callback(lambda _: self._in_flight.pop(key))
            result = await asyncio.shield(self._in_flight[key])
        self._commons.charge(self._model, key, result, paid=paid)
        return Reply(**result)

    async def _request(
        self,
        key: str,
        prompt: str,
        schema: dict[str, Any] | None,
        temperature: float | None,
        check: Callable[[str], Any],
    ) -> Result:
        """Ask until the reply is usable. Only a usable one is cached."""
        estimate, preface = self._price(estimate_tokens(prompt), 500), ""
        for _ in range(_ASKINGS):
            request = partial(self._provider.complete, preface + prompt, schema, temperature)
            (reply, problem), seconds = await self._endpoint.send(request, estimate)
            self._throttle.spent_usd += self._price(reply.input_tokens, reply.output_tokens, reply.version)
            result = asdict(replace(reply, seconds=seconds))
            if not problem:
                try:
                    check(reply.text)
                except ReplyError as error:
                    problem = str(error)
                else:
                    self._commons.cache.put_many({key: result})
                    return result
            self._commons.charge(self._model, uuid.uuid4().hex, result, paid=True)
            if schema:  # the same words would get the same reply from a judge at temperature 0
                preface = f"(An earlier attempt was rejected: {problem}. Follow the format exactly.)\n\n"
        raise ReplyError(f"{problem}, {_ASKINGS} times")


class HostedEmbedder(_Hosted):
    def __init__(self, endpoint: Endpoint, commons: Commons) -> None:
        super().__init__(endpoint, commons)
        self._window = cost.listing(self._model).get("context_window", {}).get("max_input", float("inf"))
        purposes: tuple[Purpose, ...] = ("query", "document")
        self._batchers = {
            purpose: Batcher(
                commons,
                self._model,
                (self._identity, purpose),
                partial(self._embed_batch, purpose),
                stand_ins.vector,
                most_items=100,  # Gemini's limit
                most_tokens=8_000,
                gathering_seconds=0.25,  # a judge's texts trickle in, one reply at a time
            )
            for purpose in purposes
        }
        self._timer: Batcher[tuple[str, str]] = Batcher(
            commons, self._model, (self._identity, "timing"), self._time, lambda _: {}, 1, 1
        )

    async def embed(self, texts: Sequence[str], purpose: Purpose) -> Vectors:
        return await vectors.fetch(self._batchers[purpose], texts, self._identity)

    async def time_query(self, text: str, sample: str = "") -> Timed:
        return Timed(**(await self._timer.get([(text, sample)]))[0])

    async def _send(self, purpose: Purpose, texts: list[str]) -> tuple[list[list[float]], float]:
        price = self._price(sum(map(estimate_tokens, texts)))  # Gemini reports no count for embeddings
        outcome = await self._endpoint.send(partial(self._provider.embed, texts, purpose), price)
        self._throttle.spent_usd += price
        if len(outcome[0]) != len(texts):
            raise ReplyError(f"{len(outcome[0])} embeddings came back for {len(texts)} texts")
        lengths = np.array([np.linalg.norm(np.array(vector, float)) for vector in outcome[0]])
        if not np.isfinite(lengths).all() or (len(texts) > 1 and not lengths.any()):
            raise self._throttle.stop(f"{self._model} gave embeddings that are zero or not numbers. Check its server.")
        return outcome

    async def _embed_batch(self, purpose: Purpose, texts: list[str]) -> list[Result]:
        found, _ = await self._send(purpose, texts)
        return [
            vectors.pack(vector, truncated=tokens > self._window, input_tokens=tokens)
            for vector, tokens in zip(found, map(estimate_tokens, texts), strict=True)
        ]

    async def _time(self, items: list[tuple[str, str]]) -> list[Result]:
        _, seconds = await self._send("query", [items[0][0]])
        return [asdict(Timed(seconds))]
