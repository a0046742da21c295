"""A notebook's parameters. Papermill only warns of an unknown one, so a typo would run the defaults."""

import ast
import itertools
import sys
from typing import Any

from rag_lab.datasets.typed_files import parse_yaml
from rag_lab.errors import InputError, suggest


def check_parameters() -> None:
    """Call it in the cell after the parameters. It also reads the texts that `-p` leaves as such: false, [1, 2]."""
    namespace = sys._getframe(1).f_globals
    cells = namespace.get("In", [])
    for declaring, injected in itertools.pairwise(cells):
        if not injected.startswith("# Parameters\n"):  # how Papermill begins the cell that it adds
            continue
        defaults = _assignments(declaring)
        for name, value in _assignments(injected).items():
            if name not in defaults:
                raise InputError(f"This notebook has no parameter '{name}'. {suggest(name, defaults)}")
            if isinstance(value, str) and isinstance(defaults[name], bool | list | dict):
                namespace[name] = parse_yaml(value, name)


def _assignments(source: str) -> dict[str, Any]:
    """Each name that a cell assigns, with its value if that is a literal."""
    found = {}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            try:
                found[ast.unparse(target)] = ast.literal_eval(statement.value)
            except ValueError:
                found[ast.unparse(target)] = None
    return found
