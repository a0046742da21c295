"""What a metric is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rag_lab.metrics.claims import is_refusal
from rag_lab.records import Case, Output, Passage
from rag_lab.text import is_japanese

if TYPE_CHECKING:
    from rag_lab.metrics.judges import Judge


@dataclass(frozen=True)
class Sample:
    case: Case
    output: Output
    judge: "Judge"
    ranking: tuple[Passage, ...] = ()
    """The passages, and some that follow them in the ranking, where those are known."""
    repeat: int = 0

    @property
    def question(self) -> str:
        return self.case.question

    @property
    def answer(self) -> str:
        return self.output.answer or ""

    @property
    def reference(self) -> str:
        return self.case.references[0] if self.case.references else ""

    @cached_property
    def contexts(self) -> list[str]:
        return self.output.contexts

    @cached_property
    def refused(self) -> bool:
        return is_refusal(self.answer, self.judge.config.refusals)

    @property
    def language_note(self) -> str:
        """Judges' prompts are English. English questions about a Japanese answer would embed far from its own."""
        if is_japanese(self.question + self.reference) or (not self.question.isascii() and is_japanese(self.answer)):
            return "Write every statement, claim, question and reason in Japanese.\n"
        return ""
