"""What goes to a model and what comes back, whichever provider serves it."""

import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from rag_lab.errors import ReplyError
from rag_lab.schema import describe

Form = TypeVar("Form", bound=BaseModel)
Purpose = Literal["query", "document"]


class Prompt(NamedTuple):
    """Only `context` may be cut to fit a model's window, so the question always survives."""

    before: str
    context: str = ""
    after: str = ""

    @property
    def text(self) -> str:
        return self.before + self.context + self.after


@dataclass(frozen=True)
class Timed:
    """How long work took when it really ran, with where and when. No seconds: it ran in a batch."""

    seconds: float | None = None
    host: str = field(default_factory=platform.node)
    date: str = field(default_factory=lambda: datetime.now(UTC).date().isoformat())


@dataclass(frozen=True)
class Reply(Timed):
    text: str = ""
    version: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    context_kept: int | None = None
    """Set if the prompt was cut: the characters of its context that the model read."""


class Vectors(NamedTuple):
    values: NDArray[np.float32]
    truncated: NDArray[np.bool_]


class Chat(Protocol):
    """`sample` tells apart independent answers to one prompt. A bad reply raises ReplyError."""

    async def complete(
        self, prompt: Prompt, *, temperature: float | None = None, sample: str = "", timed: bool = False
    ) -> Reply: ...

    async def ask(
        self, prompt: str, form: type[Form], *, check: Callable[[Form], None] | None = None, sample: str = ""
    ) -> Form:
        """A reply that fits `form` and passes `check`, which raises ReplyError to reject it."""


class Embedder(Protocol):
    async def embed(self, texts: Sequence[str], purpose: Purpose) -> Vectors: ...

    async def time_query(self, text: str, sample: str = "") -> Timed:
        """Embed one query alone, as production would."""


def without_thinking(text: str) -> str:
    """Open reasoning models, and servers that do not parse them, put their thoughts before the reply."""
    return re.sub(r"(?s)^\s*<think>.*?</think>\s*", "", text)


def parse(text: str, form: type[Form], check: Callable[[Form], Any] | None) -> Form:
    """Validate strictly. Some compatible servers wrap their JSON in a code fence."""
    bare = text.strip().removeprefix("```json").strip("`")
    try:
        parsed = form.model_validate_json(bare, strict=True)
    except ValidationError as error:
        invalid = error.errors()[0]["type"] == "json_invalid"
        raise ReplyError("the reply is not JSON" if invalid else f"the reply is malformed: {describe(error)}") from None
    if check:
        check(parsed)
    return parsed
