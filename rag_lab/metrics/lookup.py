"""From the way a user names metrics to the metrics themselves."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rag_lab import plugins
from rag_lab.errors import InputError, suggest
from rag_lab.metrics import answers, custom, retrieval  # noqa: F401  (importing them fills the registry)
from rag_lab.metrics.registry import BUILT_IN, CUSTOM, Metric
from rag_lab.pipeline.settings import MOST_PASSAGES

MetricSpec = str | Callable[..., Any]

_MOST_CHARACTERS = 1_000_000
_LOWER_IS_BETTER_IN_RAGAS = ("NoiseSensitivity",)


def resolve(specs: Iterable[MetricSpec], beside: Path | None = None) -> list[Metric]:
    """Each metric once, in order, after the parts that it rests on. `beside` is searched for users' modules."""
    found: dict[str, Metric] = {}
    for spec in [specs] if isinstance(specs, str) else specs:
        metric = _resolve_one(spec, beside)
        if metric.name in BUILT_IN and metric is not BUILT_IN[metric.name]:
            raise InputError(f"'{metric.name}' is the name of a built-in metric. Give yours another.")
        for each in (*(BUILT_IN[part] for part in metric.parts), metric):
            found.setdefault(each.name, each)
    return list(found.values())


def _resolve_one(spec: MetricSpec, beside: Path | None) -> Metric:
    if callable(spec):
        return getattr(spec, "rag_lab_metric", None) or custom.of_function(spec)
    name = spec.strip()
    if name.startswith("ragas:"):
        kind = name.removeprefix("ragas:")
        return CUSTOM[custom.ragas_metric(kind, higher_is_better=kind not in _LOWER_IS_BETTER_IN_RAGAS)]
    if ":" in name:
        return _resolve_one(plugins.load(name, beside), beside)
    if ranked := re.fullmatch(r"(\w+)@(k|[1-9]\d*)(chars)?", name.lower()):
        return _ranking_metric(*ranked.groups())
    if "@" not in name and (metric := CUSTOM.get(name) or BUILT_IN.get(name.lower())):
        return metric
    raise _unknown(name)


def _ranking_metric(family: str, depth: str, characters: str | None) -> Metric:
    name, metric = f"{family}@{depth}{characters or ''}", BUILT_IN.get(f"{family}@N")
    if not metric or (characters and (family != "recall" or depth == "k")):
        raise _unknown(name)
    if depth == "k":
        return replace(metric, name=name)
    if int(depth) > (limit := _MOST_CHARACTERS if characters else MOST_PASSAGES):
        raise InputError(f"{name} looks deeper than the limit of {limit:,}.")
    return (
        replace(metric, name=name, characters=int(depth))
        if characters
        else replace(metric, name=name, depth=int(depth))
    )


def _unknown(name: str) -> InputError:
    depth = re.search(r"[1-9]\d*", name)
    known = [each.replace("@N", f"@{depth.group() if depth else 5}") for each in (*BUILT_IN, *CUSTOM)]
    return InputError(f"Unknown metric '{name}'. {suggest(name, known)}")
