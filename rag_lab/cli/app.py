"""The table of commands."""

import typer

from rag_lab.cli import data

app = typer.Typer(
    help="Sweep, score, compare and gate RAG pipelines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _group() -> None:
    pass


app.add_typer(data.app, name="data")
