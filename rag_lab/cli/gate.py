"""`gate`."""

from pathlib import Path
from typing import Annotated

import typer

from rag_lab.cli import options


def gate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An experiment file, with a `gate` section.")],
    threshold: Annotated[float | None, typer.Option(metavar="X", help="The floor on `overall`.")] = None,
    baseline: Annotated[Path | None, typer.Option(metavar="DIR", help="Saved results not to fall behind.")] = None,
    save_baseline: Annotated[Path | None, typer.Option(metavar="DIR", help="Save this run as a baseline.")] = None,
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="The JSON report. A Markdown summary is written beside it.")
    ] = Path("eval_report.json"),
    sets: options.Sets = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    out: options.Out = None,
    fresh: options.Fresh = False,
) -> None:
    """Pass or fail a change. Exits with 0 if it passed, 1 if it failed and 3 if it could not be measured."""
    from rag_lab.workflows import gating

    report = gating.gate(
        file,
        options.overrides(sets, columns, sheet),
        threshold=threshold,
        baseline=baseline,
        save_baseline=save_baseline,
        output=output,
        out=out,
        fresh=fresh,
    )
    typer.echo(f"{report}\n\nReport: {output} and {output.with_suffix('.md')}")
    if report.exit_status == 1 and (folder := getattr(report.results, "folder", None)):
        typer.echo(f"What went wrong, question by question: {folder / 'report.html'}")
    raise typer.Exit(report.exit_status)
