"""Loading a user's `module:name`."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

from rag_lab import workspace
from rag_lab.errors import InputError, suggest

_loaded_at: dict[str, tuple[Path, bytes]] = {}


def load(spec: str, beside: Path | None = None) -> Any:
    """The module may lie in `beside`, at the workspace's root, or anywhere that Python imports from."""
    module_name, _, attribute = spec.partition(":")
    module_name = module_name.removesuffix(".py")
    if not module_name or not attribute:
        raise InputError(f"Name '{spec}' as module:function.")
    folders = [folder for folder in (beside, workspace.root()) if folder]
    # They stay on the path: the module may import its neighbours later, inside a function.
    sys.path[:] = dict.fromkeys([*map(str, folders), *sys.path])
    _forget_if_changed(module_name, folders)
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise InputError(
            f"Cannot import '{module_name}' (looked in {' and '.join(dict.fromkeys(map(str, folders)))}): "
            + workspace.without_secrets(f"{type(error).__name__}: {error}")
        ) from error
    if not hasattr(module, attribute):
        names = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(f"The module '{module_name}' has no '{attribute}'. {suggest(attribute, names)}")
    return getattr(module, attribute)


def _forget_if_changed(module_name: str, folders: list[Path]) -> None:
    """In a notebook, an edited module must not go on running its old code."""
    importlib.invalidate_caches()
    files = (folder / f"{module_name.replace('.', '/')}.py" for folder in folders)
    if file := next(filter(Path.is_file, files), None):
        state = (file, file.read_bytes())
        if _loaded_at.get(module_name, state) != state:
            sys.modules.pop(module_name, None)
            Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)
        _loaded_at[module_name] = state
