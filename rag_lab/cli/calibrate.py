"""`label` and `calibrate`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rag_lab.cli import options


def label(
    source: Annotated[str, Argument(metavar="RUN", help="A run or sweep: its id, name or --out folder.")],
    out: Annotated[Path, Option(metavar="FILE", help="A new .xlsx or .csv file.")] = Path("labels.xlsx"),
    metric: Annotated[str | None, Option(metavar="NAME", help="Default: the first judged metric.")] = None,
    size: Annotated[int, Option(help="How many answers to draw.")] = 50,
    run: Annotated[str | None, Option(metavar="NAME", help="Draw from this run of a sweep, not from all.")] = None,
    people: Annotated[int, Option(help="How many columns of labels.")] = 1,
    seed: int = 0,
) -> None:
    """Draw a random sample of answers into a spreadsheet to label, with the scores hidden."""
    from rag_lab.workflows.calibration import labelling

    typer.echo(labelling.label(source, out, metric=metric, size=size, run=run, people=people, seed=seed))


def calibrate(
    file: Annotated[Path, Argument(metavar="FILE", help="A sheet from `label`, or any outputs with labels.")],
    label: Annotated[list[str] | None, Option(metavar="COLUMN", help="The labels; repeat for each person.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="Such as faithfulness. A sheet knows its own.")] = None,
    scale: Annotated[str | None, Option(metavar="1-5", help="The worst and best label.")] = None,
    good_at: Annotated[float | None, Option(help="The least good label. Default: over the middle.")] = None,
    labelled_by: Annotated[str, Option(metavar="WHO", help="people, model or simulation.")] = "people",
    random_sample: Annotated[
        bool, Option("--random-sample", help="The labelled rows are random: score the rest, and correct the mean.")
    ] = False,
    bias: Annotated[bool, Option("--bias", help="Check length, position and repeats, with more judge calls.")] = False,
    against: Annotated[str | None, Option(metavar="METHOD", help="Compare with this judge, without labels.")] = None,
    judge: options.JudgeMethod = None,
    judge_model: options.JudgeModel = None,
    embedder: options.Embedder = None,
    rubric: options.Rubric = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    sets: options.Sets = None,
    out: options.Out = None,
    fresh: options.Fresh = False,
) -> None:
    """Judge the judge: how well a metric agrees with people's labels."""
    from rag_lab import workspace
    from rag_lab.cli.notebook import execute

    folder = workspace.output_folder(out, "calibration")
    parameters: dict[str, Any] = {"labels": file, "label": label, "metric": metric, "scale": scale, "good_at": good_at}
    parameters |= {"labelled_by": labelled_by, "random_sample": random_sample, "bias": bias, "against": against}
    parameters |= {"judge": judge, "judge_model": judge_model, "embedder": embedder, "rubric": rubric}
    parameters |= {"overrides": options.overrides(sets, columns, sheet), "out": folder, "fresh": fresh}
    execute("calibrate", parameters, folder)
    typer.echo(f"\nReport: {folder / 'report.html'}")
