"""Users' own metrics: a plain function, or any metric of RAGAS."""

import asyncio
import inspect
import math
import numbers
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, overload

import numpy as np

from rag_lab import workspace
from rag_lab.errors import InputError, RagLabError, ReplyError, suggest
from rag_lab.metrics.registry import CUSTOM, Metric, Need
from rag_lab.metrics.sample import Sample
from rag_lab.records import Score

Function = TypeVar("Function", bound=Callable[..., Any])
Bounds = tuple[float, float] | None

# What a function may ask for by name: where it is in a sample, and what it needs.
_ARGUMENTS: dict[str, tuple[str, Need | None]] = {
    "question": ("question", None),
    "answer": ("answer", "answer"),
    "contexts": ("output.contexts", "contexts"),
    "passages": ("output.passages", "contexts"),
    "reference": ("reference", "reference"),
    "references": ("case.references", "reference"),
    "case": ("case", None),
}
_RAGAS_NEEDS: dict[str, Need] = {
    "llm": "judge model",
    "embeddings": "embedder",
    "response": "answer",
    "retrieved_contexts": "contexts",
    "reference": "reference",
    "reference_contexts": "evidence",
}


@overload
def metric(function: Function, /) -> Function: ...
@overload
def metric(
    *, name: str | None = None, higher_is_better: bool | None = True, bounds: Bounds = None
) -> Callable[[Function], Function]: ...
def metric(
    function: Any = None, /, *, name: str | None = None, higher_is_better: bool | None = True, bounds: Bounds = None
) -> Any:
    """
    Register a function as a metric, under its name.

    It takes any of question, answer, contexts, passages, reference, references and case, and returns a number,
    a bool, a Score, or None where it does not apply. An exception fails that one score.
    """
    if function is None:
        return partial(metric, name=name, higher_is_better=higher_is_better, bounds=bounds)
    made = of_function(function, name, higher_is_better, bounds)
    function.rag_lab_metric = CUSTOM[made.name] = made
    return function


def of_function(
    function: Callable[..., Any], name: str | None = None, higher_is_better: bool | None = True, bounds: Bounds = None
) -> Metric:
    name = _checked_name(name or getattr(function, "__name__", ""))
    parameters = inspect.signature(function).parameters
    for each in parameters.values():
        if each.name not in _ARGUMENTS and each.default is each.empty and each.kind is not each.VAR_KEYWORD:
            raise InputError(
                f"The metric {name} takes '{each.name}', which is not given. {suggest(each.name, _ARGUMENTS)}"
            )
    asked = [argument for argument in parameters if argument in _ARGUMENTS]
    required = [argument for argument in asked if parameters[argument].default is inspect.Parameter.empty]
    needs = frozenset(need for argument in required if (need := _ARGUMENTS[argument][1]))
    thread = ThreadPoolExecutor(1)  # it may block, and may not be safe to call twice at once

    async def score(sample: Sample) -> Score:
        call = partial(function, **{argument: attrgetter(_ARGUMENTS[argument][0])(sample) for argument in asked})
        try:
            value = await (
                call() if inspect.iscoroutinefunction(function) else asyncio.wrap_future(thread.submit(call))
            )
        except Exception as error:
            return _failure(name, error)
        return _to_score(value, bounds)

    stage: Any = "answer" if "answer" in asked else "retrieval"
    return Metric(name, function.__doc__ or "", needs, stage, higher_is_better, bounds, score)


def ragas_metric(
    kind: Any, *, name: str | None = None, higher_is_better: bool = True, bounds: Bounds = None, **options: Any
) -> str:
    """Register a class of ragas.metrics.collections, or its name. The judge scores it. Returns the metric's name."""
    from rag_lab.metrics import ragas_bridge

    kind = ragas_bridge.find(kind) if isinstance(kind, str) else kind
    name = _checked_name(name or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind.__name__).lower())
    taken = ragas_bridge.parameters(kind) + ragas_bridge.parameters(kind.ascore)
    needs = frozenset(_RAGAS_NEEDS[each] for each in taken if each in _RAGAS_NEEDS)

    async def score(sample: Sample) -> Score:
        try:
            return _to_score((await ragas_bridge.run(kind, sample, options))[0], bounds)
        except (ReplyError, RagLabError):
            raise
        except Exception as error:
            return _failure(name, error)

    stage: Any = "answer" if "answer" in needs else "retrieval"
    judge: Any = "ragas" if needs & {"judge model", "embedder"} else None
    CUSTOM[name] = Metric(name, f"RAGAS's {kind.__name__}.", needs, stage, higher_is_better, bounds, score, judge=judge)
    return name


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"\w{1,100}", name):
        raise InputError(f"'{name}' cannot name a metric. Use letters, digits and _, as in @rag_lab.metric(name=...).")
    return name


def _failure(name: str, error: Exception) -> Score:
    return Score.failure(workspace.without_secrets(f"{name} raised {type(error).__name__}: {error}")[:1000])


def _to_score(returned: Any, bounds: Bounds) -> Score:
    value = returned.value if isinstance(returned, Score) else returned
    if value is None:
        return returned or Score.not_applicable("the metric gave no value")
    if not isinstance(value, numbers.Real | np.bool_) or not math.isfinite(value):
        return Score.failure(f"the metric returned {value!r:.80}, not a finite number")
    if bounds and not bounds[0] <= float(value) <= bounds[1]:
        return Score.failure(f"the metric returned {value}, outside its bounds {bounds}")
    return returned if isinstance(returned, Score) else Score(float(value))
