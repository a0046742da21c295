"""Embeddings as the cache holds them."""

import base64
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rag_lab.cache import digest
from rag_lab.errors import MeasurementError
from rag_lab.models.messages import Vectors
from rag_lab.models.sharing import Batcher, Result

_BLOCK = 20_000  # texts held in their cached form at one time


def pack(vector: ArrayLike, *, truncated: bool, input_tokens: int = 0) -> Result:
    encoded = base64.b64encode(np.asarray(vector, dtype="<f4").tobytes()).decode()
    return {"vector": encoded, "truncated": truncated, "input_tokens": input_tokens}


async def fetch(batcher: Batcher[str], texts: Sequence[str], model: object) -> Vectors:
    """`model` identifies what embeds them, whatever for. All its vectors must have one width."""
    values, truncated = np.zeros((len(texts), 0), np.float32), np.zeros(len(texts), bool)
    for start in range(0, len(texts), _BLOCK):
        for row, result in enumerate(await batcher.get(texts[start : start + _BLOCK]), start):
            vector = np.frombuffer(base64.b64decode(result["vector"]), "<f4")
            if not row:
                width = batcher.commons.cache.remember(digest("width", model), vector.__len__)
                values = np.zeros((len(texts), width), np.float32)
            if len(vector) != width and not batcher.commons.rehearsing:  # where stand-ins meet cached vectors
                raise MeasurementError(
                    f"{batcher.model} has given vectors of {width} and of {len(vector)} numbers, so another model "
                    "now answers to that name. Run again with --fresh."
                )
            values[row] = vector if len(vector) == width else np.resize(vector, width)
            truncated[row] = result["truncated"]
    return Vectors(values, truncated)
