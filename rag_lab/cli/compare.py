"""`compare`."""

from typing import Annotated

import typer

from rag_lab import workspace
from rag_lab.cli import options


def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help="A run or sweep: its id, name or --out folder.")],
    after: Annotated[
        str | None, typer.Argument(metavar="AFTER", help="Another. Without it, BEFORE's runs meet its first.")
    ] = None,
    metrics: Annotated[str | None, typer.Option(metavar="A,B", help="Compare only these metrics.")] = None,
    judge_model: Annotated[str | None, typer.Option(metavar="MODEL", help="Add this judge's win rate.")] = None,
    requests_per_minute: options.RequestsPerMinute = None,
    max_cost_usd: options.MaxCost = None,
    price: options.Price = None,
    out: options.Out = None,
) -> None:
    """Compare two runs, or two sweeps, question by question."""
    from rag_lab.cli.notebook import execute

    folder = workspace.output_folder(out, "compare")
    parameters = {"before": before, "after": after, "metrics": metrics, "judge_model": judge_model, "out": folder}
    limits = {"requests_per_minute": requests_per_minute, "max_cost_usd": max_cost_usd}
    execute("compare", {**parameters, "limits": limits, "prices": options.prices(judge_model, price)}, folder)
    typer.echo(f"\nReport: {folder / 'report.html'}")
