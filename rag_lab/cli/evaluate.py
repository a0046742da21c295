"""`sweep` and `score`."""

import csv
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from rag_lab.cli import options
from rag_lab.errors import MeasurementError


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An experiment file.")],
    out: options.Out = None,
    sets: options.Sets = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Estimate requests, tokens, dollars and minutes.")] = False,
    fresh: options.Fresh = False,
) -> None:
    """Run an experiment's grid, log each run to MLflow and write a report."""
    overrides = options.overrides(sets, columns, sheet)
    if dry_run:
        from rag_lab.workflows.evaluating import estimate

        typer.echo(estimate(file, overrides, fresh=fresh))
    else:
        _run("sweep", {"experiment": file, "overrides": overrides, "fresh": fresh}, out, file.stem)


def score(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Questions with their answers and contexts.")],
    metrics: Annotated[str | None, typer.Option(metavar="A,B", help="Such as faithfulness,answer_f1.")] = None,
    judge: options.JudgeMethod = None,
    judge_model: options.JudgeModel = None,
    embedder: options.Embedder = None,
    rubric: options.Rubric = None,
    corpus: Annotated[Path | None, typer.Option(help="The documents, to match contexts to evidence exactly.")] = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    sets: options.Sets = None,
    out: options.Out = None,
    fresh: options.Fresh = False,
) -> None:
    """Score outputs that you already have, as one MLflow run. Describe it with --set, as in --set chunk_size=512."""
    given = {"judge": judge, "judge_model": judge_model, "embedder": embedder, "rubric": rubric, "corpus": corpus}
    overrides = options.overrides(sets, columns, sheet)
    parameters = {"outputs": file, "metrics": metrics, "overrides": overrides, "fresh": fresh, **given}
    _run("score", parameters, out, file.stem)


def _run(notebook: str, parameters: Mapping[str, Any], out: Path | None, name: str) -> None:
    from rag_lab import workspace
    from rag_lab.cli.notebook import execute

    folder = workspace.output_folder(out, name)
    execute(notebook, {**parameters, "out": folder}, folder)
    study = json.loads((folder / "study.json").read_bytes())
    typer.echo(f"Report: {folder / 'report.html'}\nMLflow: run `rag-lab ui` and open the experiment '{study['name']}'.")
    with (folder / "summary.csv").open(encoding="utf-8-sig", newline="") as summary:
        runs = list(csv.DictReader(summary))
    for metric in (each["name"] for each in study["metrics"]):
        if any(run[f"{metric}_n"] == "0" and run[f"{metric}_failed"] != "0" for run in runs):
            raise MeasurementError(
                f"{metric} could not be measured: in some run every score failed. The causes are above."
            )
