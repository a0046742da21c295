"""The table of commands."""

import typer

from rag_lab.cli import calibrate, compare, data, evaluate, gate, workspace

app = typer.Typer(
    help="Sweep, score, compare and gate RAG pipelines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


app.command()(workspace.init)
app.command()(evaluate.sweep)
app.command()(evaluate.score)
app.command()(compare.compare)
app.command()(gate.gate)
app.command()(calibrate.label)
app.command()(calibrate.calibrate)
app.command()(workspace.ui)
app.add_typer(data.app, name="data")
