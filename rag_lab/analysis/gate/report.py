"""The gate's outcome, as eval_report.json and as Markdown for a pull request."""

import json
import math
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rag_lab.analysis.gate.checks import Check
from rag_lab.analysis.html import show
from rag_lab.analysis.results import Results
from rag_lab.analysis.summary import MEASURES
from rag_lab.workspace import replacing

MOST_ROWS = 60
"""GitHub refuses a comment of over 65,536 characters."""
_HEADLINES = {0: "passed", 1: "failed", 2: "could not start", 3: "could not measure"}


@dataclass(frozen=True, repr=False)
class GateReport:
    """The checks and their outcome. It is true only if the gate passed."""

    checks: tuple[Check, ...] = ()
    results: Results | None = None
    error: str | None = None
    """What stopped the evaluation."""
    error_status: int = 3

    @property
    def exit_status(self) -> int:
        statuses = {check.status for check in self.checks}
        if self.error is not None:
            return self.error_status
        return 1 if "failed" in statuses else 0 if statuses == {"passed"} else 3

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    def __bool__(self) -> bool:
        return self.passed

    def require(self) -> None:
        """For a test: raise AssertionError, with every reason, unless the gate passed."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))

    def to_dict(self) -> dict[str, Any]:
        """With several runs, each mean at the top is that of the run which did worst on it."""
        means: dict[str, float] = {}
        runs, notes, count = [], [], 0
        if self.results:
            summary, notes = self.results.summary, list(self.results.study.notes)
            for name in (*self.results.metrics, *MEASURES):
                higher = name in self.results.metrics and self.results.metrics[name].higher_is_better
                means[name] = summary[name].min() if higher else summary[name].max()
            runs, count = summary.to_dict("records"), int(summary["questions"].max())
        head = {
            "passed": self.passed,
            "status": _HEADLINES[self.exit_status],
            "exit_status": self.exit_status,
            "overall_score": means.get("overall"),
            "sample_count": count,
            "error": self.error,
        }
        checks = [asdict(check) | {"passed": check.status == "passed"} for check in self.checks]
        tail = {"checks": checks, "runs": runs, "notes": notes}
        # The second `head` keeps a metric named "passed" from standing in for the verdict.
        return {key: _plain(value) for key, value in (head | means | head | tail).items()}

    def markdown(self) -> str:
        parts = [f"## RAG quality gate: {_HEADLINES[self.exit_status]}"]
        if self.error:
            parts.append(_literal(self.error))
        if self.checks:
            lines = [(check.status, self._describe(check)) for check in self._worst_first()]
            parts.append(_table(("Check", "Reason"), lines))
        if self.results:
            several = len(self.results.runs) > 1
            means = [
                (
                    f"{name} ({run['name']})" if several else name,
                    show(name, run[name]),
                    f"{show(name, run[f'{name}_low'])} to {show(name, run[f'{name}_high'])}",
                    f"{run[f'{name}_n']} of {run['questions']}",
                    str(run[f"{name}_failed"]),
                )
                for run in self.results.summary.to_dict("records")
                for name in self.results.metrics
            ]
            parts.append(_table(("Metric", "Mean", "95% interval", "Scored", "Failed"), means))
            parts.append("\n".join(f"- {_literal(note.replace('`', ''))}" for note in self.results.study.notes))
        return "\n\n".join(filter(None, parts)) + "\n"

    def save(self, path: Path) -> None:
        """Write the JSON to `path`, and the Markdown beside it."""
        text = json.dumps(self.to_dict(), indent=2, ensure_ascii=False, allow_nan=False) + "\n"
        for target, content in ((path, text), (path.with_suffix(".md"), self.markdown())):
            with replacing(target) as scratch:
                scratch.write_text(content, encoding="utf-8")

    def _worst_first(self) -> list[Check]:
        return sorted(self.checks, key=lambda check: ("failed", "open", "passed").index(check.status))

    def _describe(self, check: Check) -> str:
        return f"{check.run}: {check.reason}" if self.results and self.results.runs[1:] else check.reason

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def __repr__(self) -> str:
        lines = [f"  {check.status:6}  {self._describe(check)}" for check in self._worst_first()]
        return "\n".join(filter(None, [f"The gate {_HEADLINES[self.exit_status]}.", self.error, *lines]))


def _plain(value: Any) -> Any:
    """JSON has no NaN, no infinity and no NumPy."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _table(header: tuple[str, ...], lines: list[Any]) -> str:
    rows = [header, ["---"] * len(header), *([_literal(cell) for cell in line] for line in lines[:MOST_ROWS])]
    rest = f"\n\n{len(lines) - MOST_ROWS} more rows are in the JSON report." if len(lines) > MOST_ROWS else ""
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + rest


def _literal(text: str) -> str:
    """Text that makes no markup, and on GitHub no mention, reference or link."""
    text = re.sub(r"[\\`*\[\]<>|~$&!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split())[:700])
    return re.sub(r"(?<![A-Za-z0-9])@|#|:(?=//)|www(?=\.)", "\\g<0>\u200b", text)
