"""Replies of a typical size that no model wrote, so that `--dry-run` can follow the real plan."""

import json
from typing import Any

import numpy as np

from rag_lab.cache import digest
from rag_lab.models.messages import Reply
from rag_lab.models.sharing import Result
from rag_lab.models.vectors import pack
from rag_lab.text import estimate_tokens

_CLAIMS = 3


def reply(prompt: str, schema: dict[str, Any] | None = None, sample: str = "") -> Reply:
    # Real replies differ whenever their prompts do, so the requests that follow from them are not shared.
    sentence = f"This sentence {digest(prompt, sample)[:8]} stands in for one that a model would write."
    text = json.dumps(_instance(schema, schema, sentence)) if schema else " ".join([sentence] * _CLAIMS)
    return Reply(text=text, input_tokens=estimate_tokens(prompt), output_tokens=estimate_tokens(text))


def vector(text: str) -> Result:
    values = np.random.default_rng(int(digest(text), 16)).random(16)
    return pack(values, truncated=False, input_tokens=estimate_tokens(text))


def _instance(part: dict[str, Any], schema: dict[str, Any], sentence: str) -> Any:
    if "$ref" in part:
        return _instance(schema["$defs"][part["$ref"].rpartition("/")[2]], schema, sentence)
    if "anyOf" in part:
        return _instance(part["anyOf"][0], schema, sentence)
    if "enum" in part:
        return part["enum"][-1]
    match part.get("type"):
        case "object":
            return {name: _instance(each, schema, sentence) for name, each in part.get("properties", {}).items()}
        case "array":
            return [_instance(part["items"], schema, sentence)] * int(part.get("maxItems", _CLAIMS))
        case "integer" | "number":
            return part.get("maximum", 1)
        case "boolean":
            return True
    return sentence
