"""The tables that an evaluation produces, and their form on disk."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from rag_lab.analysis.goals import Objective
from rag_lab.errors import InputError, suggest
from rag_lab.workspace import replacing


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class MetricInfo(_Record):
    name: str
    stage: Literal["retrieval", "answer"]
    """What it grades. Context precision and recall grade retrieval, though a judge gives them."""
    higher_is_better: bool | None = True
    """None where neither direction is better, as for `abstained`."""
    bounds: tuple[float, float] | None = (0, 1)
    seen: tuple[float, float] = (0, 1)
    """For want of bounds: a range that holds every score of every run that this one is weighed against."""
    judge: str | None = None
    """Who scored it and how. Scores compare only where this is equal."""
    parts: tuple[str, ...] = ()
    """For `overall`: the metrics whose means it averages. It has no column in `cases`."""

    def having_seen(self, *scores: float) -> Self:
        return self.model_copy(update={"seen": (min(*self.seen, *scores), max(*self.seen, *scores))})

    @property
    def reach(self) -> tuple[float, float]:
        """The ends at which a refusal is put. Without bounds, they lie just beyond every score."""
        margin = (self.seen[1] - self.seen[0]) / 10
        return self.bounds or (self.seen[0] - margin, self.seen[1] + margin)


class Usage(_Record):
    """Tokens and dollars as if nothing were cached, and the part really paid. None is an unknown price."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0
    spent_usd: float | None = 0


class Run(_Record):
    run_id: str
    name: str
    """What sets it apart in its sweep, such as "chunk_size=200 k=3", or the variant's name."""
    settings: dict[str, Any]
    """Always holds chunk_size, k, prompt_version and model (None where one does not apply)."""
    tags: dict[str, str] = {}
    """judge, corpus_hash, testset_hash, prompt_hash, git_commit, model_version, judge_version,
    timing_host and timing_date. Several versions or hosts are joined by ", "."""
    answering: Usage | None = None
    """None for an outside pipeline, whose cost is not seen."""
    judging: Usage = Usage()
    chunks_truncated: float = 0
    """The share of chunks that were longer than the embedder's or reranker's window."""
    dropped: bool = False
    """Left a race early, so it has rows for only some of the questions."""


class Study(_Record):
    """Everything about an evaluation that is not a table."""

    format: Literal[1] = 1
    name: str
    run_id: str | None = None
    """The MLflow parent run of a sweep, or the run itself where it stands alone."""
    runs: tuple[Run, ...]
    metrics: tuple[MetricInfo, ...]
    axes: tuple[str, ...] = ()
    """The settings that differ between the runs."""
    variants: bool = False
    """The runs are named variants, the first being the baseline."""
    objective: Objective = Objective()
    notes: tuple[str, ...] = ()
    """What a reader must know: the sample, an extractive baseline, a judge that grades its own model."""


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """
    `cases` has a row per run and question:

    - run_id, case_id, question, reference, other_references (JSON), category, difficulty, answerable, held_back;
    - evidence: JSON, a list of {doc_id, quote, page, places: [[doc_id, start, end], ...]};
    - answer (null in a retrieval-only run), failure (why the pipeline gave nothing), passage_ids (those
      given to the generator, best first), context_chars, truncated (the prompt was cut to the window),
      latency (seconds; NaN where this question was not timed), search_latency (its part before generation),
      answer_cost_usd (NaN if unknown);
    - evidence_rank: the rank by which all the evidence was found, looking down to max(2k, k + 5); inf if it
      was not, NaN without evidence. evidence_split: a missed span was partly inside the first k passages;
    - for each metric NAME (NaN if absent), NAME_failed (else an absent score is not applicable) and
      NAME_reason. A judge of claims adds NAME_claims: JSON, a list of {text, supported, reason}.
      Wherever there are answers, `abstained` and `answered` are among the metrics.

    `passages` has passage_id, doc_id, start, end, page and text, each passage once.
    """

    study: Study
    cases: pd.DataFrame
    passages: pd.DataFrame

    @property
    def runs(self) -> tuple[Run, ...]:
        return self.study.runs

    @cached_property
    def metrics(self) -> dict[str, MetricInfo]:
        return {metric.name: metric for metric in self.study.metrics}

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per run: its settings, and each metric's mean with its interval and counts."""
        from rag_lab.analysis.summary import summarize

        return summarize(self)

    def run(self, name: str) -> Run:
        """By its id or its name."""
        known = {run.name: run for run in self.runs} | {run.run_id: run for run in self.runs}
        if name not in known:
            raise InputError(f"There is no run '{name}'. {suggest(str(name), (run.name for run in self.runs))}")
        return known[name]

    def rows(self, run_id: str, *, held_back: bool = False) -> pd.DataFrame:
        """One run's rows. Held-back questions stay out of everything but the final confirmation."""
        return self._rows.get((run_id, held_back), self.cases.iloc[:0])

    @cached_property
    def _rows(self) -> dict[Any, pd.DataFrame]:
        groups = self.cases.groupby(["run_id", "held_back"], observed=True, sort=False).indices
        # Slices share memory with the table, which can be large.
        return {
            key: self.cases.iloc[at[0] : at[-1] + 1] if at[-1] - at[0] + 1 == len(at) else self.cases.iloc[at]
            for key, at in groups.items()
        }

    def require_passages(self) -> None:
        if self.passages.empty and any(map(len, self.cases["passage_ids"])):
            raise InputError(
                f"These results of '{self.study.name}' were saved without their passages, as a gate's baseline is. "
                "Name that run by its --out folder or its MLflow id."
            )

    def only(self, run_id: str) -> "Results":
        """One run, with the passages that it used."""
        cases = pd.concat([self.rows(run_id), self.rows(run_id, held_back=True)], ignore_index=True)
        used = pc.unique(pc.list_flatten(pa.array(cases["passage_ids"], pa.list_(pa.string()))))
        kept = pc.is_in(pa.array(self.passages["passage_id"]), used).to_numpy(zero_copy_only=False)
        runs = tuple(run for run in self.runs if run.run_id == run_id)
        study = self.study.model_copy(update={"runs": runs, "run_id": run_id, "axes": (), "variants": False})
        return Results(study, cases, self.passages[kept])

    def relabelled(self, ids: Mapping[str, str], top_id: str, tags: Mapping[str, str]) -> "Results":
        """The same results under the ids that MLflow gave them, with more tags."""
        runs = tuple(
            run.model_copy(update={"run_id": ids[run.run_id], "tags": {**run.tags, **tags}}) for run in self.runs
        )
        positions = pc.index_in(pa.array(self.cases["run_id"]), pa.array(list(ids)))
        run_ids = pd.array(pa.array(list(ids.values()), pa.large_string()).take(positions), "str")
        study = self.study.model_copy(update={"runs": runs, "run_id": top_id})
        return Results(study, self.cases.assign(run_id=run_ids), self.passages)

    def save(self, folder: Path) -> None:
        for name, frame in (("cases", self.cases), ("passages", self.passages)):
            with replacing(folder / f"{name}.parquet") as path:
                frame.to_parquet(path, index=False)
        with replacing(folder / "study.json") as path:
            path.write_text(self.study.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        study = cls.read_study(folder / "study.json")
        with _reading(folder):
            return cls(study, pd.read_parquet(folder / "cases.parquet"), pd.read_parquet(folder / "passages.parquet"))

    @staticmethod
    def read_study(file: Path) -> Study:
        with _reading(file.parent):
            return Study.model_validate_json(file.read_bytes())


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{folder} holds no results: {Path(error.filename or str(error)).name} is missing.") from None
    except (ValueError, OSError) as error:
        raise InputError(f"The results in {folder} are damaged or from a newer rag-lab: {error}") from None


def references_in(rows: pd.DataFrame) -> list[tuple[str, ...]]:
    """All the references of each of these rows of `cases`."""
    cells = rows.reindex(columns=["reference", "other_references"]).astype("str").fillna("").to_numpy().tolist()
    return [(first, *json.loads(others or "[]")) if first else () for first, others in cells]


def decision_scores(rows: pd.DataFrame, metric: MetricInfo) -> pd.Series:
    """Scores for ranking, racing and gating, where refusing an answerable question earns the worst score."""
    scores = rows[metric.name]
    if metric.stage != "answer" or metric.higher_is_better is None or "answered" not in rows:
        return scores
    low, high = metric.reach
    answered = rows["answered"]  # a share, under `repeats`
    if metric.higher_is_better:
        capped = scores.clip(upper=low + answered * (high - low)).where(answered > 0, low)
    else:
        capped = scores.clip(lower=high - answered * (high - low)).where(answered > 0, high)
    return scores.mask(answered < 1, capped)
