"""`gemini:` models, through langchain-google-genai."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

from rag_lab import workspace
from rag_lab.errors import InputError
from rag_lab.models.messages import Purpose, Reply
from rag_lab.models.provider import Completion, Fault


class Gemini:
    key_variable = "GOOGLE_API_KEY"

    def __init__(self, model: str, *, need_key: bool) -> None:
        self._model = model
        self._client: Any = None
        self.address = workspace.variable("GOOGLE_GEMINI_BASE_URL") or ""
        self.key = workspace.variable("GOOGLE_API_KEY", "GEMINI_API_KEY") or ""
        if need_key and not self.key:
            raise InputError(f"gemini:{model} needs a key. Set GOOGLE_API_KEY, in the environment or in .env.")

    def connect(self, *, embedding: bool) -> None:
        from langchain_google_genai import ChatGoogleGenerativeAI, GoogleGenerativeAIEmbeddings

        options: dict[str, Any] = {"model": self._model, "api_key": self.key, "base_url": self.address or None}
        if embedding:
            self._client = GoogleGenerativeAIEmbeddings(**options)
        else:
            # The client drops the temperature for models that fix it, which is what we want, and warns each time.
            warnings.filterwarnings("ignore", ".*uses fixed sampling defaults", module="langchain_google_genai")
            # On an HTTP error, langchain-core reads aiohttp's body as if it were not asynchronous.
            warnings.filterwarnings("ignore", "coroutine 'ClientResponse.json' was never awaited")
            # max_retries counts attempts. cache=False keeps out a global LangChain cache that the user has set.
            self._client = ChatGoogleGenerativeAI(**options, max_retries=1, cache=False)

    async def complete(self, prompt: str, schema: dict[str, Any] | None, temperature: float | None) -> Completion:
        from langsmith import tracing_context

        options: dict[str, Any] = {}
        if schema:
            options.update(response_mime_type="application/json", response_json_schema=schema)
        if temperature is not None:
            options["temperature"] = temperature
        with tracing_context(enabled=False):  # LANGSMITH_TRACING would send users' documents to LangSmith
            message = await self._client.ainvoke(prompt, **options)
        metadata, usage = message.response_metadata, message.usage_metadata or {}
        reply = Reply(
            text=str(message.text),
            version=metadata.get("model_name") or self._model,
            input_tokens=usage.get("input_tokens", 0),
            output_tokens=usage.get("output_tokens", 0),  # thinking included
        )
        # Neither a block nor a cut raises, and a blocked prompt has no finish reason at all.
        match metadata.get("finish_reason"):
            case "STOP":
                return Completion(reply)
            case "MAX_TOKENS":
                return Completion(reply, "the reply was cut off (MAX_TOKENS)")
            case reason:
                return Completion(reply, f"the reply was blocked ({reason or 'the prompt was refused'})")

    async def embed(self, texts: Sequence[str], purpose: Purpose) -> list[list[float]]:
        vectors: list[list[float]] = await self._client.aembed_documents(list(texts), task_type=f"retrieval_{purpose}")
        return vectors

    def diagnose(self, error: Exception) -> Fault:
        from google.genai.errors import APIError

        cause = next((each for each in (error.__cause__, error) if isinstance(each, APIError)), None)
        if cause is None:
            return Fault(None, f"{type(error).__name__}: {error}")
        details: Any = []
        match cause.details:  # a proxy's error has another shape
            case {"error": {"details": list(found)}} | {"details": list(found)}:
                details = found
        delay = next((float(each["retryDelay"].rstrip("s")) for each in details if "retryDelay" in each), None)
        # Only the quota's id tells a daily quota from one per minute: both come with a short delay.
        daily = " (a quota per day)" if "PerDay" in json.dumps(details) else ""
        return Fault(cause.code, f"{cause.message or cause.details}{daily}", delay)

    async def close(self) -> None:
        if self._client:
            await self._client.client.aio.aclose()
