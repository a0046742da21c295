"""The settings of the built-in pipeline."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from rag_lab.models.names import DEFAULT_EMBEDDERS, EXTRACTIVE, ModelName
from rag_lab.schema import Section

MOST_PASSAGES = 1000
MODEL_SETTINGS = ("model", "rewriter", "embedder", "reranker", "tokenizer")


class Settings(Section):
    chunker: Literal["recursive", "fixed", "markdown", "none"] = "recursive"
    chunk_size: PositiveInt = 512
    chunk_overlap: NonNegativeInt = 0
    chunk_unit: Literal["characters", "tokens"] = "characters"
    tokenizer: str | None = None
    retriever: Literal["bm25", "dense", "hybrid"] = "bm25"
    embedder: str = DEFAULT_EMBEDDERS["hf"]
    reranker: str | None = None
    rerank_depth: int = Field(20, ge=1, le=MOST_PASSAGES)
    min_score: float | None = None
    rewriter: str | None = None
    k: int = Field(5, ge=1, le=MOST_PASSAGES)
    prompt_version: str = "grounded-v2"
    model: str | None = None
    temperature: float = Field(0, ge=0, le=2)
    precision: Literal["auto", "fp32", "bf16"] = "auto"

    @field_validator("tokenizer", "reranker", "min_score", "rewriter", "model", mode="before")
    @classmethod
    def _none_is_absent(cls, value: Any) -> Any:
        """MLflow and the tables show an absent setting as `none`, so users type it too."""
        return None if str(value).lower() == "none" else value

    @field_validator("chunker", mode="before")
    @classmethod
    def _null_is_none(cls, value: Any) -> Any:
        return "none" if value is None else value

    @field_validator("chunk_size", "chunk_overlap", "rerank_depth", "k", mode="before")
    @classmethod
    def _refuse_booleans(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError(f"must be a whole number, not {value}")
        return value

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.chunker != "none" and self.chunk_overlap >= self.chunk_size:
            raise ValueError(f"chunk_overlap ({self.chunk_overlap}) must be below chunk_size ({self.chunk_size})")
        if self.chunk_unit == "tokens" and not self.tokenizer:
            raise ValueError("chunk_unit: tokens needs `tokenizer`, the model whose tokens are counted")
        if self.reranker and self.k > self.rerank_depth:
            raise ValueError(f"k ({self.k}) is above rerank_depth ({self.rerank_depth}): raise rerank_depth")
        for name in (self.embedder, self.rewriter, self.generator):
            if name:
                ModelName.parse(name)
        return self

    @property
    def generator(self) -> str | None:
        """The model that is prompted, if one is."""
        return None if self.model == EXTRACTIVE else self.model

    @property
    def uses_local_models(self) -> bool:
        names = (self.generator, self.rewriter, self.embedder if self.retriever != "bm25" else None)
        return bool(self.reranker) or any(name and ModelName.parse(name).is_local for name in names)

    def in_effect(self) -> dict[str, Any]:
        """Every setting, with None for those that have no bearing on this run."""
        bearing = {
            ("chunk_size", "chunk_overlap", "chunk_unit"): self.chunker != "none",
            ("tokenizer",): self.chunker != "none" and self.chunk_unit == "tokens",
            ("embedder",): self.retriever != "bm25",
            ("rerank_depth",): self.reranker,
            ("prompt_version", "temperature"): self.generator,
            ("precision",): self.uses_local_models,
        }
        return self.model_dump() | {name: None for names, used in bearing.items() if not used for name in names}

    def stage_key(self, stage: Literal["chunking", "first pass", "ranking"]) -> tuple[Any, ...]:
        """Runs with equal keys share the stage's work."""
        names = ["chunker", "chunk_size", "chunk_overlap", "chunk_unit", "tokenizer"]
        if stage != "chunking":
            names += ["retriever", "embedder", "rewriter", "precision"]
        if stage == "ranking":
            names += ["reranker", "rerank_depth"]
        settings = self.in_effect()
        return tuple(settings[name] for name in names)
