"""The experiment file."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from rag_lab import workspace
from rag_lab.analysis.goals import GateRules, Objective
from rag_lab.datasets.typed_files import parse_yaml, read_yaml
from rag_lab.errors import InputError, suggest
from rag_lab.executor import ExecutorConfig
from rag_lab.metrics.judges import JudgeConfig
from rag_lab.models.cost import Price
from rag_lab.models.names import ModelName
from rag_lab.models.throttle import Limits
from rag_lab.pipeline.settings import MODEL_SETTINGS, Settings
from rag_lab.schema import Section

Overrides = Mapping[str, Any] | Iterable[str] | str | None

_MERGED = ("judge", "limits", "gate", "objective", "search", "select", "prices", "columns")
_PATHS = ("corpus", "questions", "outputs", "judge.rubric", "gate.baseline")


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


class Selection(Section):
    category: list[str] = []
    difficulty: list[str] = []

    _lists = field_validator("category", "difficulty", mode="before")(_as_list)


class Search(Section):
    method: Literal["grid", "race"] = "grid"
    objective: str | None = None
    budget: float = Field(1 / 3, gt=0, le=1)
    """A race's share of the evaluations that the whole grid would take."""


class Experiment(Section):
    name: str = Field("rag-lab", min_length=1, max_length=200)
    corpus: Any = None
    questions: Any = None
    outputs: Any = None
    """Finished outputs to score, in place of questions and a pipeline."""
    columns: dict[str, str] = {}
    sheet: str | None = None
    select: Selection = Selection()
    sample: PositiveInt | None = None
    holdout: float = Field(0, ge=0, lt=1)
    seed: NonNegativeInt = 0
    pipeline: str | Callable[..., Any] | None = None
    settings: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}
    variants: dict[str, dict[str, Any]] = {}
    search: Search = Search()
    repeats: int = Field(1, ge=1, le=100)
    metrics: list[Any] = []
    judge: JudgeConfig = JudgeConfig()
    objective: Objective = Objective()
    gate: GateRules = GateRules()
    limits: Limits = Limits()
    prices: dict[str, Price] = {}
    executor: ExecutorConfig = ExecutorConfig()
    folder: Path = Field(default_factory=Path.cwd)
    """Where the file lies: prompts, modules and model folders are looked for there."""

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise ValueError("an experiment is a set of keys such as `name:`, `corpus:` and `questions:`")
        for key in data.keys() & Settings.model_fields.keys():
            raise ValueError(f"'{key}' belongs under `settings:` or `grid:`")
        return {key: value for key, value in data.items() if value is not None}

    @field_validator("grid", mode="before")
    @classmethod
    def _axes_are_lists(cls, grid: Any) -> Any:
        return {name: _as_list(values) for name, values in grid.items()} if isinstance(grid, Mapping) else grid

    @field_validator("variants", mode="before")
    @classmethod
    def _variants_by_name(cls, variants: Any) -> Any:
        """A mapping of names to settings, or a list of settings that each hold a `name`."""
        if isinstance(variants, list):
            names = [each.get("name") if isinstance(each, Mapping) else None for each in variants]
            if None in names or len(set(map(str, names))) < len(names):
                raise ValueError("each variant needs a `name` of its own")
            flat = ({**each.get("settings", {}), **each} for each in variants)
            return {each["name"]: {k: v for k, v in each.items() if k not in ("name", "settings")} for each in flat}
        return {name: each or {} for name, each in variants.items()} if isinstance(variants, Mapping) else variants

    @field_validator("metrics", mode="before")
    @classmethod
    def _split_metrics(cls, metrics: Any) -> Any:
        specs = [each for each in metrics.split(",") if each.strip()] if isinstance(metrics, str) else _as_list(metrics)
        for spec in specs:
            if not isinstance(spec, str) and not callable(spec):
                raise ValueError(f"{spec!r} is not the name of a metric")
        return specs

    @field_validator("prices")
    @classmethod
    def _prices_name_models(cls, prices: dict[str, Price]) -> dict[str, Price]:
        return {str(ModelName.parse(name)): price for name, price in prices.items()}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.questions is None) == (self.outputs is None):
            raise ValueError("give `questions` (or `outputs`, a file of finished answers, in its place)")
        if self.is_built_in and self.corpus is None:
            raise ValueError("give a `corpus`, or a `pipeline` of your own")
        if self.grid and self.variants:
            raise ValueError("give `grid` or `variants`, not both")
        if self.outputs is not None and (self.grid or self.variants or self.pipeline):
            raise ValueError("finished `outputs` are one run: they take no `grid`, `variants` or `pipeline`")
        for name, values in self.grid.items():
            if not values:
                raise ValueError(f"grid.{name} has no values")
        if self.search.method == "race" and not (self.search.objective or self.objective.metric):
            raise ValueError("a race needs `search.objective`, the metric that it ranks by")
        return self

    @property
    def is_built_in(self) -> bool:
        return self.pipeline is None and self.outputs is None

    def local_name(self, name: Any) -> Any:
        """A model's name, with an hf: folder beside the file made absolute."""
        folder = self.folder / str(name).removeprefix("hf:")
        return f"hf:{folder.resolve()}" if str(name).startswith("hf:") and folder.is_dir() else name

    def with_local_folders(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.local_name(value) if key in MODEL_SETTINGS else value for key, value in settings.items()}


def read_experiment(source: str | Path | Mapping[str, Any], overrides: Overrides = None) -> Experiment:
    """Paths in a file are relative to it; those in a mapping or an override, to the current folder."""
    if isinstance(source, Mapping):
        return _build(dict(source), Path.cwd(), "The experiment", overrides)
    path = workspace.find(source)
    data = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"{source} is not an experiment: it should hold keys such as `corpus:` and `questions:`.")
    return _build({"name": path.stem} | data, path.resolve().parent, str(source), overrides)


def keys_from_keywords(options: dict[str, Any], **given: Any) -> dict[str, Any]:
    """The keys of an experiment. The judge's model and embedder may be named alone, as for the commands."""
    judge = options.pop("judge", None) or {}
    if isinstance(judge, str):
        judge = {"model" if ":" in judge else "method": judge}
    if not isinstance(judge, Mapping):
        raise InputError("`judge` is a method, a model, or a mapping with method, model, embedder and rubric.")
    named = {
        key: options.pop(name, None)
        for key, name in (("model", "judge_model"), ("embedder", "embedder"), ("rubric", "rubric"))
    }
    judge = {**judge, **{key: value for key, value in named.items() if value}}
    return {key: value for key, value in (options | given | {"judge": judge or None}).items() if value is not None}


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
    """From a mapping, or from KEY=VALUE texts whose values are YAML."""
    if overrides is None or isinstance(overrides, Mapping):
        return dict(overrides or {})
    parsed = {}
    for text in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"Write '{text}' as KEY=VALUE, such as k=5 or k=[3,5].")
        parsed[key.strip()] = parse_yaml(value, text)
    return parsed


def _build(data: dict[str, Any], folder: Path, origin: str, overrides: Overrides) -> Experiment:
    for key in _PATHS:
        section, _, name = key.rpartition(".")
        holder = data.get(section) if section else data
        if isinstance(holder, Mapping) and holder.get(name) is not None:
            _put(data, key, _absolute(holder[name], folder))
    for key, value in parse_overrides(overrides).items():
        _override(data, key, _absolute(value, Path.cwd()) if key in _PATHS else value)
    return Experiment.parse({"folder": folder} | data, origin)


def _absolute(path: Any, folder: Path) -> Any:
    if isinstance(path, str | Path):
        return (folder / Path(str(path).replace("\\", "/")).expanduser()).resolve()
    return path


def _override(data: dict[str, Any], key: str, value: Any) -> None:
    """A setting given one value is fixed, and leaves the grid; given a list, it becomes an axis."""
    section, _, name = key.partition(".")
    if section in _MERGED and isinstance(data.get(section), str):  # a short form, which must not be lost
        data[section] = {
            "metric" if section == "objective" else "model" if ":" in data[section] else "method": data[section]
        }
    if key in _MERGED and isinstance(value, Mapping):  # one limit more must not drop the file's budget
        data[key] = {**(data[key] if isinstance(data.get(key), Mapping) else {}), **value}
        return
    if section in Experiment.model_fields and not (section == "settings" and name):
        _put(data, key, value)
        return
    name = name if section == "settings" else key
    any_name = (data.get("pipeline") or data.get("outputs") is not None) and "." not in name
    if name not in Settings.model_fields and (not any_name or key in ("max_cost_usd", "requests_per_minute")):
        known = [*Settings.model_fields, *Experiment.model_fields, *(f"limits.{each}" for each in Limits.model_fields)]
        raise InputError(f"Unknown key '{key}'. {suggest(key, known)}")
    if isinstance(grid := data.get("grid"), Mapping) and not isinstance(value, list):
        data["grid"] = {axis: values for axis, values in grid.items() if axis != name}
    if data.get("variants") and isinstance(data["variants"], Mapping | list):
        for variant in data["variants"].values() if isinstance(data["variants"], Mapping) else data["variants"]:
            if isinstance(variant, Mapping) and name in {**variant, **variant.get("settings", {})}:
                raise InputError(f"'{name}' is set by the variants, so it cannot be overridden. Edit them instead.")
    _put(data, f"{'grid' if isinstance(value, list) else 'settings'}.{name}", value)


def _put(data: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key, copying each section on the way: the caller's own mappings stay as they were."""
    section, dot, rest = key.partition(".")
    # Model names hold dots.
    if dot and not section.startswith(("gemini:", "openai:", "hf:")):
        data[section] = dict(data[section]) if isinstance(data.get(section), Mapping) else {}
        _put(data[section], rest, value)
    else:
        data[key] = value
