"""Versioned prompt files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rag_lab import workspace
from rag_lab.datasets.typed_files import read_text
from rag_lab.errors import InputError, suggest
from rag_lab.models.messages import Prompt
from rag_lab.records import Passage

_SEPARATOR = "\n\n"
_CONTEXT = re.compile(r"\{(?:numbered_)?context\}")


@dataclass(frozen=True)
class Template:
    text: str

    @classmethod
    def read(cls, version: str, beside: Path) -> Self:
        """From prompts/ beside the experiment file, else the workspace's, else the built-in ones."""
        folders = (workspace.TEMPLATE / "experiments", workspace.root() / "experiments", beside)
        # Only these endings, so that an editor's backup is never taken for the prompt.
        found = [file for folder in folders for ending in ("md", "txt") for file in folder.glob(f"prompts/*.{ending}")]
        files = {name: file for file in found for name in (file.name, file.stem)}
        if version not in files:
            known = {file.stem for file in files.values()}
            raise InputError(f"There is no prompt '{version}' in experiments/prompts/. {suggest(version, known)}")
        text = read_text(files[version]).strip()
        if len(_CONTEXT.findall(text)) != 1 or "{question}" not in text:
            raise InputError(f"{files[version]}: a prompt must hold {{context}} once, and {{question}}.")
        return cls(text)

    def fill(self, question: str, passages: Sequence[Passage]) -> Prompt:
        """One pass and no formatting, so braces in the prompt or in users' text stay as they are."""
        before, after = (part.replace("{question}", question) for part in _CONTEXT.split(self.text))
        context = _SEPARATOR.join(self._label(number) + each.text for number, each in enumerate(passages, 1))
        return Prompt(before, context, after)

    def passages_read(self, passages: Sequence[Passage], context_kept: int) -> tuple[Passage, ...]:
        """What is left of `passages` in a prompt whose context was cut to `context_kept` characters."""
        read = []
        for number, passage in enumerate(passages, 1):
            context_kept -= len(self._label(number))
            if text := passage.text[: max(context_kept, 0)]:
                end = None if passage.start is None else passage.start + len(text)
                read.append(replace(passage, text=text, end=end))
            context_kept -= len(passage.text) + len(_SEPARATOR)
        return tuple(read)

    def _label(self, number: int) -> str:
        """Only on request: small models take numbered passages for a multiple-choice question."""
        return f"[{number}] " if "{numbered_context}" in self.text else ""
