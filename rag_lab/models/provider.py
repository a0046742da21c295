"""What a hosted provider supplies. It sends one request and never retries: `endpoint.py` does the rest."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from rag_lab.models.messages import Purpose, Reply


class Completion(NamedTuple):
    reply: Reply
    problem: str | None = None
    """Why the reply cannot be used: blocked or cut off."""


class Fault(NamedTuple):
    status: int | None
    """The HTTP status; None where no reply came."""
    message: str
    retry_after: float | None = None


class Provider(Protocol):
    address: str
    key_variable: str

    def connect(self, *, embedding: bool) -> None:
        """Import and build the client. Work that the cache serves never pays for this."""

    async def complete(self, prompt: str, schema: dict[str, Any] | None, temperature: float | None) -> Completion: ...

    async def embed(self, texts: Sequence[str], purpose: Purpose) -> list[list[float]]: ...

    def diagnose(self, error: Exception) -> Fault: ...

    async def close(self) -> None: ...
