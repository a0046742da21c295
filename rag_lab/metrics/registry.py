"""One registry for our metrics and for users'."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from rag_lab.metrics.matches import Floats, Ints, Matches
from rag_lab.records import Score

if TYPE_CHECKING:
    from rag_lab.metrics.sample import Sample

Need = Literal["answer", "contexts", "reference", "evidence", "answerable", "judge", "judge model", "embedder"]
Scoring = TypeVar("Scoring", bound=Callable[["Sample"], Awaitable[Score]])
Ranked = Callable[[Matches, Ints], Floats]


@dataclass(frozen=True)
class Metric:
    name: str
    description: str
    needs: frozenset[Need] = frozenset()
    stage: Literal["retrieval", "answer"] = "answer"
    higher_is_better: bool | None = True
    bounds: tuple[float, float] | None = (0, 1)
    score: Callable[["Sample"], Awaitable[Score]] | None = None
    """Scores one case. A ranking metric has `ranked` instead, and `overall` has `parts`."""
    ranked: Ranked | None = None
    depth: int | None = None
    """A ranking metric's N; None follows the run's k."""
    characters: int | None = None
    parts: tuple[str, ...] = ()
    judge: Literal["method", "rubric", "ragas"] | None = None
    """What gives its scores their meaning."""


BUILT_IN: dict[str, Metric] = {}
CUSTOM: dict[str, Metric] = {}


def ranking_metric(function: Ranked) -> Ranked:
    """Register a family of metrics, NAME@N and NAME@k."""
    name = f"{function.__name__.rstrip('_')}@N"
    needs = frozenset[Need](("contexts", "evidence"))
    BUILT_IN[name] = Metric(name, function.__doc__ or "", needs, "retrieval", ranked=function)
    return function


def case_metric(*needs: Need, **traits: Any) -> Callable[[Scoring], Scoring]:
    """Register a metric that scores one case at a time."""

    def register(function: Scoring) -> Scoring:
        name = function.__name__
        BUILT_IN[name] = Metric(name, function.__doc__ or "", frozenset(needs), score=function, **traits)
        return function

    return register
