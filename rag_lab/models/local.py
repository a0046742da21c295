"""`hf:` models as the rest of the package calls them: batched, cached, and run by the executor."""

import asyncio
import importlib.util
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from rag_lab import progress
from rag_lab.cache import digest
from rag_lab.errors import InputError, ReplyError
from rag_lab.executor import install_hint
from rag_lab.models import hf, stand_ins, vectors
from rag_lab.models.messages import Form, Prompt, Purpose, Reply, Timed, Vectors, parse
from rag_lab.models.names import ModelName
from rag_lab.models.sharing import Batcher, Commons, Result
from rag_lab.records import Entailment

_MOST_UNREADABLE = 0.15
_ANSWER_TOKENS, _JUDGEMENT_TOKENS = 192, 1024


def revision(name: str) -> str:
    """What identifies the weights. A downloaded model is pinned, so a cached sweep needs no network."""
    if not all(map(importlib.util.find_spec, ("torch", "transformers", "sentence_transformers"))):
        raise InputError(f"hf:{name} runs here, which needs the extra `local`. {install_hint('local')}")
    if Path(name).is_dir():
        files = sorted(file for file in Path(name).rglob("*") if file.is_file())
        return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if not isinstance(config, str):
            progress.note(f"Downloading hf:{name}. This happens once.")
            config = hf_hub_download(name, "config.json")
        return Path(config).parent.name
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot download the model hf:{name}, and no folder has that name. "
            f"Check the name and the connection ({type(error).__name__})."
        ) from None


class LocalModel:
    def __init__(self, checkpoint: hf.Checkpoint, commons: Commons, executor: Executor) -> None:
        self.checkpoint, self._commons, self._executor = checkpoint, commons, executor
        self._batchers: dict[Any, Batcher[Any]] = {}

    def check(self, texts: Sequence[str]) -> None:
        """Refuse a model that cannot be loaded, or whose tokenizer drops text like `texts`."""
        if self._commons.rehearsing:
            return
        lost = self._commons.cache.remember(
            digest("unreadable", self.checkpoint, texts),
            lambda: self._executor.submit(hf.share_unreadable, self.checkpoint, texts).result(),
        )
        if lost > _MOST_UNREADABLE:
            raise InputError(
                f"The tokenizer of hf:{self.checkpoint.name} drops {lost:.0%} of the letters in your text. "
                "Choose a model that knows its language."
            )

    def _batcher(
        self, options: Any, work: Callable[..., list[Result]], stand_in: Callable[[Any], Result], most_items: int
    ) -> Batcher[Any]:
        async def run(items: list[Any]) -> list[Result]:
            self._commons.throttle.before_spending()
            return await asyncio.wrap_future(self._executor.submit(work, items))

        if options not in self._batchers:
            name = ModelName("hf", self.checkpoint.name)
            identity = (self.checkpoint, options)
            self._batchers[options] = Batcher(self._commons, name, identity, run, stand_in, most_items, 4096)
        return self._batchers[options]

    async def _time(self, work: Callable[[Any], Any], item: Any, sample: str) -> Timed:
        timer = self._batcher("timing", partial(hf.time_alone, self.checkpoint, work), lambda _: {}, 1)
        return Timed(**(await timer.get([(item, sample)]))[0])

    async def _classify(self, pairs: Sequence[tuple[str, str]]) -> list[Result]:
        stand_in = {"labels": {"entailment": 1.0}, "truncated": False}
        return await self._batcher("pairs", partial(hf.classify, self.checkpoint), lambda _: stand_in, 16).get(pairs)


class LocalChat(LocalModel):
    async def complete(
        self, prompt: Prompt, *, temperature: float | None = None, sample: str = "", timed: bool = False
    ) -> Reply:
        # A sampled answer runs alone too, so that its seed alone decides it.
        item = hf.Generation(prompt, temperature or 0, _ANSWER_TOKENS, sample)
        return await self._generate(item, alone=timed or bool(temperature))

    async def ask(
        self, prompt: str, form: type[Form], *, check: Callable[[Form], None] | None = None, sample: str = ""
    ) -> Form:
        schema = form.model_json_schema()
        if self._commons.rehearsing:
            return parse(stand_ins.reply(prompt, schema).text, form, None)
        request = Prompt(f"{prompt}\n\nReply with JSON alone, in this schema: {schema}")
        reply = await self._generate(hf.Generation(request, 0, _JUDGEMENT_TOKENS, sample), alone=False)
        return parse(reply.text, form, check)

    async def _generate(self, item: hf.Generation, *, alone: bool) -> Reply:
        batcher = self._batcher(
            (alone, item.most_tokens),
            partial(hf.generate, self.checkpoint),
            lambda each: asdict(stand_ins.reply(each.prompt.text)),
            1 if alone else 16,
        )
        return Reply(**(await batcher.get([item]))[0])


class LocalEmbedder(LocalModel):
    async def embed(self, texts: Sequence[str], purpose: Purpose) -> Vectors:
        batcher = self._batcher(purpose, partial(hf.embed, self.checkpoint, purpose), stand_ins.vector, 128)
        return await vectors.fetch(batcher, texts, self.checkpoint)

    async def time_query(self, text: str, sample: str = "") -> Timed:
        return await self._time(partial(hf.embed, self.checkpoint, "query"), [text], sample)


class Reranker(LocalModel):
    async def score(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, bool]]:
        """Each (question, passage) pair's relevance from 0 to 1, and whether it was cut."""
        return [(list(each["labels"].values())[-1], each["truncated"]) for each in await self._classify(pairs)]

    async def time_query(self, pairs: Sequence[tuple[str, str]], sample: str = "") -> Timed:
        return await self._time(partial(hf.classify, self.checkpoint), pairs, sample) if pairs else Timed(0)


class Entailer(LocalModel):
    async def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[Entailment]:
        """Probabilities for each (premise, hypothesis) pair."""
        found = [each["labels"] for each in await self._classify(pairs)]
        if any("entailment" not in labels for labels in found):
            raise ReplyError(f"hf:{self.checkpoint.name} has no label 'entailment'")
        return [Entailment(labels["entailment"], labels.get("contradiction", 0.0)) for labels in found]
