"""Executing a notebook with Papermill, so that its output, its errors and its exit status reach the terminal."""

import gc
import logging
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rag_lab import workspace
from rag_lab.errors import InputError, MeasurementError, RagLabError
from rag_lab.tracking import relay


def execute(name: str, parameters: Mapping[str, Any], folder: Path) -> None:
    """
    Run notebooks/NAME.ipynb on this interpreter, in the current folder. The executed copy goes to `folder`.

    The terminal gets what it prints, as it comes, and the results of the cells that are tagged `terminal`.
    """
    # jsonschema would spend over a second building a parser of IRIs, which no notebook uses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    import papermill
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient.exceptions import DeadKernelError

    logging.getLogger("papermill").setLevel(logging.ERROR)
    source, executed = workspace.shipped(f"notebooks/{name}.ipynb"), folder / f"{name}.ipynb"
    unfinished = folder / f"{name}.unfinished.ipynb"  # so that a failure spares the notebook of earlier results
    if executed.resolve() == source.resolve():
        raise InputError(f"{folder} holds the notebook itself, which --out would overwrite. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)

    class OwnKernel(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            # With no folders to search, "python3" can only be this interpreter. Sockets in the file system
            # are closed to other users of the machine, as TCP ports are not.
            address = {"transport": "ipc", "ip": f"{sockets}/kernel"} if os.name == "posix" else {}
            super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **address)

    try:
        with tempfile.TemporaryDirectory() as sockets, relay.serving(executed):
            notebook = papermill.execute_notebook(
                _literal(source),
                _literal(unfinished),
                {key: str(value) if isinstance(value, Path) else value for key, value in parameters.items()},
                kernel_name="python3",
                kernel_manager_class=OwnKernel,
                extra_arguments=[f"--IPKernelApp.exec_lines=import gc; gc.set_threshold({gc.get_threshold()[0]})"],
                shutdown_kernel="immediate",
                progress_bar=False,
                stdout_file=sys.stdout,
                stderr_file=sys.stderr,
            )
            unfinished.replace(executed)
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            unfinished.unlink()
            raise InputError(error.evalue) from None
        if error.ename == MeasurementError.__name__:
            raise MeasurementError(error.evalue) from None
        raise RagLabError(f"{error.ename}: {error.evalue}\nThe traceback is in {unfinished}.") from None
    except (DeadKernelError, KeyboardInterrupt):
        raise MeasurementError(
            "Interrupted, or out of memory. Finished work is kept; the same command resumes."
        ) from None
    for cell in notebook.cells:
        for output in cell.outputs if "terminal" in cell.metadata.get("tags", ()) else ():
            if output.output_type == "execute_result":
                print(output.data["text/plain"], end="\n\n")


def _literal(path: Path) -> str:
    """Papermill treats a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")
