"""`openai:` models: OpenAI, or any compatible server such as Ollama, vLLM or llama.cpp."""

from collections.abc import Sequence
from typing import Any

from rag_lab import workspace
from rag_lab.errors import InputError
from rag_lab.models.messages import Purpose, Reply, without_thinking
from rag_lab.models.provider import Completion, Fault
from rag_lab.text import estimate_tokens


class OpenAICompatible:
    key_variable = "OPENAI_API_KEY"

    def __init__(self, model: str, *, need_key: bool) -> None:
        self._model = model
        self._client: Any = None
        self._takes_temperature = True
        self.address = workspace.variable("OPENAI_BASE_URL") or ""
        self.key = workspace.variable("OPENAI_API_KEY") or ""
        if need_key and not (self.key or self.address):
            raise InputError(
                f"openai:{model} needs OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own, "
                "in the environment or in .env."
            )

    def connect(self, *, embedding: bool) -> None:
        from openai import AsyncOpenAI

        client = AsyncOpenAI(api_key=self.key or "unused", base_url=self.address or None, max_retries=0)
        _ = client.embeddings if embedding else client.chat.completions  # imported now, outside any timing
        self._client = client

    async def complete(self, prompt: str, schema: dict[str, Any] | None, temperature: float | None) -> Completion:
        from openai import BadRequestError

        options: dict[str, Any] = {}
        if schema:
            options["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        if temperature is not None and self._takes_temperature:
            options["temperature"] = temperature
        try:
            response = await self._client.chat.completions.create(
                model=self._model, messages=[{"role": "user", "content": prompt}], **options
            )
        except BadRequestError as error:
            if "temperature" not in options or error.param != "temperature":
                raise
            self._takes_temperature = False  # reasoning models refuse it
            return await self.complete(prompt, schema, None)
        if not response.choices:  # some gateways send their errors as a 200
            raise ValueError(f"the reply has no choices: {getattr(response, 'error', None) or response!s:.300}")
        choice, usage = response.choices[0], response.usage
        content: Any = choice.message.content
        text = "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""
        reply = Reply(
            text=without_thinking(text),
            version=response.model or self._model,
            input_tokens=getattr(usage, "prompt_tokens", None) or estimate_tokens(prompt),
            output_tokens=getattr(usage, "completion_tokens", None) or estimate_tokens(text),
        )
        if choice.finish_reason == "length":
            return Completion(reply, "the reply was cut off (length)")
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            return Completion(reply, "the reply was blocked (content filter)")
        return Completion(reply, "the reply has no text" if content is None else None)

    async def embed(self, texts: Sequence[str], purpose: Purpose) -> list[list[float]]:
        response = await self._client.embeddings.create(model=self._model, input=list(texts))
        return [item.embedding for item in sorted(response.data, key=lambda item: item.index)]

    def diagnose(self, error: Exception) -> Fault:
        from openai import APIStatusError

        if not isinstance(error, APIStatusError):
            return Fault(None, f"{type(error).__name__}: {error}")
        delay = error.response.headers.get("retry-after", "")
        return Fault(error.status_code, error.message, float(delay) if delay.replace(".", "", 1).isdigit() else None)

    async def close(self) -> None:
        if self._client:
            await self._client.close()
