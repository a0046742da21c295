"""What an evaluation returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rag_lab import workspace
from rag_lab.analysis import display, recommendation
from rag_lab.analysis.diagnosis import Diagnosis, diagnose
from rag_lab.analysis.goals import Objective
from rag_lab.analysis.report import render_report
from rag_lab.analysis.results import Results
from rag_lab.datasets.tables import write_table

if TYPE_CHECKING:
    from rag_lab.analysis.style import Chart


@dataclass(frozen=True, repr=False, eq=False)
class Result(Results):
    """`summary` has a row per run, `cases` a row per run and question, and `passages` each passage once."""

    folder: Path | None = None
    """Where its files and report are."""

    @classmethod
    def of(cls, results: Results, folder: Path | None = None) -> "Result":
        return cls(results.study, results.cases, results.passages, folder)

    @property
    def run_id(self) -> str | None:
        """In MLflow: the parent run of a sweep, or the run itself."""
        return self.study.run_id

    @cached_property
    def figures(self) -> dict[str, "Chart"]:
        from rag_lab.analysis.figures import charts

        return charts(self)

    def plot(self, kind: str | None = None, **choices: str) -> "Chart":
        """tradeoff(x, y, color), heatmap(metric, rows, columns), context(metric) or scores(metric)."""
        from rag_lab.analysis.figures import chart

        kind = kind or ("tradeoff" if choices else next(iter(self.figures), "scores"))
        return self.figures[kind] if not choices and kind in self.figures else chart(self, kind, **choices)

    def recommend(self, objective: str | None = None, **limits: Any) -> recommendation.Recommendation:
        """For the experiment's objective, or for another: recommend("answer_f1", at_most={"latency_p95": 2})."""
        if objective is None and not limits:
            return self._recommendation
        return recommendation.recommend(self, Objective.parse({"metric": objective} | limits, "recommend"))

    def diagnose(self) -> Diagnosis:
        return diagnose(self)

    def __getitem__(self, run: str) -> "Result":
        """One run of a sweep, by its name or id."""
        return Result.of(self.only(self.run(run).run_id))

    def write_report(self, folder: Path) -> list[Path]:
        """Write summary.csv, the figures and report.html."""
        from rag_lab.analysis.figures.kinds import KINDS

        write_table(self.summary.to_dict("records"), folder / "summary.csv")  # type: ignore[arg-type]
        files = {f"figures/{name}.png": chart.png for name, chart in self.figures.items()}
        files["report.html"] = render_report(self, self.figures, self._recommendation).encode()
        for kind in KINDS.keys() - self.figures.keys():  # left by earlier results in this folder
            (folder / f"figures/{kind}.png").unlink(missing_ok=True)
        for name, content in files.items():
            with workspace.replacing(folder / name) as path:
                path.write_bytes(content)
        return [folder / name for name in ("summary.csv", *files)]

    @cached_property
    def _recommendation(self) -> recommendation.Recommendation:
        return recommendation.recommend(self)

    def __repr__(self) -> str:
        return display.summary_text(self)

    def _repr_html_(self) -> str:
        return display.summary_html(self)


def load(source: Results | str | Path) -> Result:
    """A result by its `--out` folder, or by the id or name of its MLflow run or sweep."""
    if isinstance(source, Results):
        return source if isinstance(source, Result) else Result.of(source)
    folder = workspace.find(source)
    if (folder / "study.json").exists() or isinstance(source, Path):
        return Result.of(Results.read(folder), folder)
    from rag_lab.tracking.fetching import fetch

    return Result.of(fetch(source))
