"""Where things live."""

import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dotenv import dotenv_values

from rag_lab.errors import InputError

_PACKAGE = Path(__file__).parent
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent
"""The packaged workspace: inside the wheel, or the repository itself in a clone."""


def root() -> Path:
    """RAG_LAB_HOME, else the nearest folder upward that holds experiments/, else the current one."""
    if home := os.environ.get("RAG_LAB_HOME"):
        return Path(home).expanduser().resolve()
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / "experiments").is_dir()), here)


def state(*parts: str) -> Path:
    """A path under the workspace's .rag_lab/, which is made if need be and kept out of git."""
    folder = root() / ".rag_lab"
    if not (folder / ".gitignore").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder.joinpath(*parts)


def variable(*names: str) -> str | None:
    """The first of `names` that is set in the environment, or else in the workspace's .env."""
    return next((value.strip() for source in _variables() for name in names if (value := source.get(name))), None)


def without_secrets(text: str) -> str:
    """Error messages quote keys and addresses with passwords, and are stored with runs."""
    for source in _variables():
        for name, value in source.items():
            if value and len(value) >= 8 and name.upper().endswith(("KEY", "TOKEN", "SECRET", "PASSWORD")):
                text = text.replace(value.strip(), f"[{name}]")
    return re.sub(r"(://[^/\s:@]+:)[^/\s]+@", r"\1[password]@", text)


def _variables() -> tuple[Mapping[str, str | None], ...]:
    return os.environ, dotenv_values(root() / ".env", encoding="utf-8-sig")


def find(path: str | Path) -> Path:
    """`path` from the current folder, else from the workspace's root, else the packaged copy."""
    given = Path(path).expanduser()
    return next((base / given for base in (Path.cwd(), root(), TEMPLATE) if (base / given).exists()), given)


def shipped(relative: str) -> Path:
    """The workspace's copy of a notebook or prompt, or else the packaged one."""
    own = root() / relative
    return own if own.exists() else TEMPLATE / relative


def output_folder(out: str | Path | None, name: str) -> Path:
    """`out`, or else a new place under .rag_lab/results/. It is checked now and made when first written to."""
    if not out:
        label = re.sub(r"[^\w.-]+", "-", name)[:60]
        return state("results", f"{label}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")
    folder = Path(out).expanduser().resolve()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write results to {out}: {nearest} is not a writable folder.")
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` on success, so a crash never leaves half a file."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        scratch = Path(folder) / path.name
        yield scratch
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)


def create(folder: Path) -> list[Path]:
    """Copy the packaged workspace into `folder`, overwriting nothing. Returns the files written."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the workspace.")
    sources = [(TEMPLATE / name, folder / name) for name in ("notebooks", "experiments", "data")]
    written = []
    for source, target in [*sources, (_PACKAGE / "scaffold", folder)]:
        for file in sorted(source.rglob("*")):
            copy = target / file.relative_to(source)
            if file.is_file() and not copy.exists() and not {"__pycache__", ".ipynb_checkpoints"} & set(file.parts):
                copy.parent.mkdir(parents=True, exist_ok=True)
                written.append(Path(shutil.copyfile(file, copy)))
    return written
