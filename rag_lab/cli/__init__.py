"""The `rag-lab` command. Each command imports what it needs, so that `--help` is instant."""

import atexit
import gc
import sys

import typer
from dotenv import load_dotenv

from rag_lab.errors import RagLabError
from rag_lab.workspace import root


def main() -> None:
    gc.set_threshold(100_000)  # the default spends a quarter of a short run collecting the libraries' imports
    atexit.register(gc.freeze)  # and collects them again at exit
    load_dotenv(root() / ".env", encoding="utf-8-sig")  # for MLflow's log-in and users' own pipelines too
    from rag_lab.cli.app import app

    try:
        app()
    except RagLabError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_status)
    except OSError as error:
        typer.echo(f"Error: {error}. Finished model calls are kept: mend this and run the command again.", err=True)
        sys.exit(2 if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError) else 3)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(3)  # Python's own status, 1, would read as a failed gate
