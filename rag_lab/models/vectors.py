"""Embeddings as the cache holds them."""

import base64
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rag_lab.models.messages import Vectors
from rag_lab.models.sharing import Batcher, Result

_BLOCK = 20_000  # texts held in their cached form at one time


def pack(vector: ArrayLike, *, truncated: bool, input_tokens: int = 0) -> Result:
    encoded = base64.b64encode(np.asarray(vector, dtype="<f4").tobytes()).decode()
    return {"vector": encoded, "truncated": truncated, "input_tokens": input_tokens}


async def fetch(batcher: Batcher[str], texts: Sequence[str]) -> Vectors:
    values, truncated = np.zeros((len(texts), 0), np.float32), np.zeros(len(texts), bool)
    for start in range(0, len(texts), _BLOCK):
        for row, result in enumerate(await batcher.get(texts[start : start + _BLOCK]), start):
            vector = np.frombuffer(base64.b64decode(result["vector"]), "<f4")
            if not row:
                values = np.zeros((len(texts), len(vector)), np.float32)
            # Widths differ only in a rehearsal, where stand-ins meet cached vectors.
            values[row] = vector if len(vector) == values.shape[1] else np.resize(vector, values.shape[1])
            truncated[row] = result["truncated"]
    return Vectors(values, truncated)
