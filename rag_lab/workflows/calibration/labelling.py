"""Drawing answers into a sheet for people to label, and finding their run again."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from rag_lab import workspace
from rag_lab.analysis.results import Results, references_in
from rag_lab.cache import digest
from rag_lab.datasets.tables import write_table
from rag_lab.errors import InputError, suggest
from rag_lab.records import Case, Output, Passage
from rag_lab.workflows.result import load

SHEET_ID = "rag_lab_sheet"
_QUESTIONS = {
    "faithfulness": "Do the contexts support everything that the answer claims?",
    "answer_relevancy": "Does the answer address the question?",
    "context_precision": "Do the useful contexts come first?",
    "useful_contexts": "Do the contexts help to answer the question?",
    "context_recall": "Do the contexts hold everything that the reference says?",
    "numeric_accuracy": "Do the contexts support every number in the answer?",
    "citation_quality": "Does each citation support its sentence?",
}


@dataclass(frozen=True)
class Sheet:
    path: Path
    size: int
    question: str

    def __repr__(self) -> str:
        return (
            f"{self.size:,} answers are in {self.path}.\nFrom the top down, put yes or no (or 1 and 0, or ○ and ×) "
            f"under `label`: {self.question}\nThen run `rag-lab calibrate` on the file."
        )


@dataclass(frozen=True)
class Draw:
    """A run's answers in the random order of its sheet, which shows the first of them. The workspace keeps it."""

    results: Results
    metric: str

    def save(self) -> str:
        name = "sheet-" + digest(self.metric, self.results.cases[["run_id", "case_id"]].to_numpy().tolist())[:12]
        self.results.save(workspace.state("sheets", name))
        workspace.state("sheets", name, "metric.txt").write_text(self.metric, encoding="utf-8")
        return name

    @classmethod
    def find(cls, name: str, origin: str) -> Self:
        folders = {folder.name: folder for folder in workspace.state("sheets").glob("*")}
        if name not in folders:
            raise InputError(
                f"{origin} was not drawn in this workspace ({workspace.root()}), so its run is not known. "
                "Calibrate where it was drawn, or set RAG_LAB_HOME to that folder."
            )
        return cls(Results.read(folders[name]), (folders[name] / "metric.txt").read_text(encoding="utf-8"))


def label(
    source: Results | str | Path,
    out: str | Path = "labels.xlsx",
    *,
    metric: str | None = None,
    size: int = 50,
    run: str | None = None,
    people: int = 1,
    seed: int = 0,
) -> Sheet:
    """
    Draw a random sample of a run's scored answers into a sheet that shows neither scores nor settings.

    From a sweep, each question is taken from one run at random, unless `run` names one.
    """
    path = Path(out).expanduser()
    if path.exists():
        raise InputError(f"{path} exists, and may hold labels. Name another file.")
    if size < 2 or not 1 <= people <= 20 or seed < 0:
        raise InputError("A sheet needs a size of 2 or more, 1 to 20 people, and a seed of 0 or more.")
    results = load(source)
    results.require_passages()
    results = results[run] if run else results
    names = [name for name, each in results.metrics.items() if not each.parts]
    metric = metric or next((name for name in names if results.metrics[name].judge), names[0])
    if metric not in names:
        raise InputError(f"The run has no scores of '{metric}' for single answers. {suggest(metric, names)}")
    cases = results.cases[~results.cases["held_back"]].sample(frac=1, random_state=seed).drop_duplicates("case_id")
    cases = cases.sort_values(metric, key=pd.isna, kind="stable", ignore_index=True)
    if (size := min(size, int(cases[metric].count()))) < 2:
        raise InputError(f"Fewer than two answers have a score of {metric}, so there is nothing to label.")
    used = results.passages[results.passages["passage_id"].isin(cases["passage_ids"].explode().dropna().tolist())]
    name = Draw(Results(results.study, cases, used), metric).save()
    blanks = ["label"] if people == 1 else [f"label_{n}" for n in range(1, people + 1)]
    # A reference would tempt people to grade correctness where support is asked for.
    by_reference = metric not in ("faithfulness", "answer_relevancy", "numeric_accuracy", "citation_quality")
    rows = [
        {"item": item, "question": case.question, "contexts": numbered(output), "answer": output.answer}
        | ({"reference": "\n".join(case.references)} if by_reference else {})
        | dict.fromkeys([*blanks, "comment"])
        | {SHEET_ID: name}
        for item, (case, output) in enumerate(answers_in(cases.head(size), used), 1)
    ]
    write_table(rows, path)
    about = "Is this a good answer?" if results.metrics[metric].stage == "answer" else "Are these the right contexts?"
    sheet = Sheet(path, size, _QUESTIONS.get(metric, about))
    if path.suffix.lower() == ".xlsx":
        _ease(sheet, blanks)
    return sheet


def answers_in(rows: pd.DataFrame, passages: pd.DataFrame) -> list[tuple[Case, Output]]:
    """Rows of a result's `cases`, as a judge is given them."""
    given = {
        name: Passage(text, None if pd.isna(doc_id) else doc_id)
        for name, text, doc_id in zip(passages["passage_id"], passages["text"], passages["doc_id"], strict=True)
    }
    columns = ["case_id", "question", "answerable", "answer", "failure", "passage_ids"]
    cells = rows[columns].astype(object).replace({np.nan: None}).itertuples(index=False)
    return [
        (
            Case(case_id, question, references, answerable=answerable),
            Output(answer, tuple(given[name] for name in ids), failure=failure),
        )
        for (case_id, question, answerable, answer, failure, ids), references in zip(
            cells, references_in(rows), strict=True
        )
    ]


def numbered(output: Output) -> str:
    return "\n\n".join(f"[{rank}] {text}" for rank, text in enumerate(output.contexts, 1))


def reasons_in(rows: pd.DataFrame, metric: str) -> list[str]:
    """Each score's reason, with the claims that the judge found unsupported."""
    claims = rows.reindex(columns=[f"{metric}_claims"]).iloc[:, 0].astype("str").fillna("[]").map(json.loads)
    return [
        "\n".join([reason, *(f"× {each['text']} ({each['reason']})" for each in found if not each["supported"])])
        for reason, found in zip(rows[f"{metric}_reason"].astype("str").fillna(""), claims, strict=True)
    ]


def _ease(sheet: Sheet, blanks: list[str]) -> None:
    """Widths that fit a screen, and tinted label cells that offer yes and no and show the question."""
    import openpyxl
    from openpyxl.styles import Font, PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.load_workbook(sheet.path)
    page, widths = book.active, {"item": 6, "question": 28, "contexts": 80, "answer": 40, "reference": 24}
    choices = DataValidation("list", formula1='"yes,no"', prompt=sheet.question, showInputMessage=True)
    page.add_data_validation(choices)
    for header, *cells in page.columns:
        header.font = Font(bold=True)
        page.column_dimensions[header.column_letter].width = widths.get(
            header.value, 10 if header.value in blanks else 20
        )
        for cell in cells if header.value in blanks else ():
            cell.fill = PatternFill("solid", fgColor="FFF6D6")
            choices.add(cell)
    book.save(sheet.path)
