"""`rag-lab data promote`: from production to the test set."""

from typing import Annotated

import typer
from typer import Option

from rag_lab.cli.data import Out


def promote(
    out: Out,
    name: Annotated[str, Option(help="The monitor's name.")] = "production",
    limit: Annotated[int, Option(help="The most drafts to add.")] = 20,
) -> None:
    """Add the questions that a monitor saw answered badly, as drafts."""
    from rag_lab.monitoring import promoting
    from rag_lab.monitoring.alerts import excerpt

    drafts = promoting.promote(out, name, limit=limit)
    for case in drafts:
        typer.echo(f"{case.id}  {excerpt(case.question)}")
    if drafts:
        typer.echo(f"Added to {out}. Give each draft a reference, then run `rag-lab data accept {out} ID...`.")
    else:
        typer.echo(f"No bad answer has a question that is new to {out}.")
