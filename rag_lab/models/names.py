"""How models are named. Hosted models retire within months, so the default names live here alone."""

from typing import NamedTuple, Self

from rag_lab.errors import InputError, suggest

EXTRACTIVE = "extractive"
PROVIDERS = ("gemini", "openai", "hf")
DEFAULT_EMBEDDERS = {
    "gemini": "gemini:gemini-embedding-2",
    "openai": "openai:text-embedding-3-small",
    "hf": "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


class ModelName(NamedTuple):
    provider: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        provider, colon, name = text.partition(":")
        if not colon or not name.strip():
            raise InputError(f"Name the model '{text}' with its provider: gemini:NAME, openai:NAME or hf:NAME.")
        if provider not in PROVIDERS:
            raise InputError(f"Unknown provider '{provider}' in '{text}'. {suggest(provider, PROVIDERS)}")
        return cls(provider, name.strip())

    @property
    def is_local(self) -> bool:
        return self.provider == "hf"

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"
