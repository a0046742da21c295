"""`rag-lab data ...`: keep a test set."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rag_lab.cli.options import Columns, MaxCost, Price, RequestsPerMinute, Sheet, prices
from rag_lab.errors import InputError

app = typer.Typer(help="Build and keep a test set.", no_args_is_help=True, rich_markup_mode=None)

Questions = Annotated[Path, Argument(metavar="FILE", help="Questions: CSV, TSV, xlsx, JSON, JSON Lines or Parquet.")]
KeptSet = Annotated[Path, Argument(metavar="SET.jsonl", help="The test set.")]
Out = Annotated[Path, Option(metavar="SET.jsonl", help="The set to add to. It is made if need be.")]
Corpus = Annotated[Path | None, Option(help="Check the evidence against these documents.")]
Ids = Annotated[list[str] | None, Argument(metavar="[ID]...", help="The drafts' ids.")]
Everything = Annotated[bool, Option("--all", help="Every draft.")]


def _reading(columns: list[str] | None, sheet: str | None) -> dict[str, Any]:
    from rag_lab.datasets.columns import parse_options

    return {"columns": parse_options(columns or ()), "sheet": sheet}


@app.command("import")
def import_(
    file: Questions,
    out: Out,
    column: Columns = None,
    sheet: Sheet = None,
    corpus: Corpus = None,
    drop_lost: Annotated[bool, Option("--drop-lost", help="Drop evidence that is not in the corpus.")] = False,
) -> None:
    """Add every row of a file to a set."""
    from rag_lab.datasets.testset import import_questions

    added = import_questions(file, out, corpus=corpus, drop_lost=drop_lost, **_reading(column, sheet))
    typer.echo(f"Added {_count(added, 'question')} to {out}.")


@app.command()
def add(
    file: KeptSet,
    question: Annotated[str, Option(help="As a user would ask it.")],
    reference: Annotated[list[str] | None, Option(help="The right answer. Repeat it for other accepted forms.")] = None,
    category: str | None = None,
    difficulty: str | None = None,
    evidence: Annotated[
        list[str] | None, Option(help="A quote, FILE, FILE#page=N or a JSON object. Repeat it for each item.")
    ] = None,
    unanswerable: Annotated[bool, Option("--unanswerable", help="The corpus does not answer it.")] = False,
    corpus: Corpus = None,
) -> None:
    """Add one question to a set."""
    from rag_lab.datasets.testset import add_question

    case = add_question(
        file,
        question,
        reference=reference,
        category=category,
        difficulty=difficulty,
        evidence=evidence or (),
        answerable=not unanswerable,
        corpus=corpus,
    )
    typer.echo(f"Added question {case.id} to {file}.")


@app.command()
def summary(file: Questions, column: Columns = None, sheet: Sheet = None) -> None:
    """Count the questions by category, difficulty and source."""
    from rag_lab.datasets.checking import summarize_questions

    typer.echo(summarize_questions(file, **_reading(column, sheet)))


@app.command()
def check(
    file: Questions,
    corpus: Corpus = None,
    column: Columns = None,
    sheet: Sheet = None,
    everything: Annotated[bool, Option("--all", help="List every finding, not ten of each kind.")] = False,
    strict: Annotated[bool, Option("--strict", help="Exit with 2 for warnings too.")] = False,
) -> None:
    """Find duplicates, lost evidence, copied wording and gaps. Exits with 2 if there are errors."""
    from rag_lab.datasets.checking import check_questions

    checkup = check_questions(file, corpus, **_reading(column, sheet))
    typer.echo(checkup.text(None if everything else 10))
    if checkup.errors or (strict and checkup.findings):
        raise typer.Exit(InputError.exit_status)


@app.command()
def export(file: Questions, out: Annotated[Path, Option(help="An .xlsx, .csv or .tsv file.")]) -> None:
    """Write a set as a spreadsheet, for review."""
    from rag_lab.datasets.testset import export_questions

    typer.echo(f"Wrote {_count(export_questions(file, out), 'question')} to {out}.")


@app.command()
def synthesize(
    corpus: Annotated[Path, Argument(help="The documents to ask about.")],
    out: Out,
    model: Annotated[str, Option(help="gemini:NAME, openai:NAME or hf:NAME.")],
    count: Annotated[int, Option(help="How many drafts to write.")] = 20,
    two_documents: Annotated[float, Option(help="The share that need two documents.")] = 0.2,
    unanswerable: Annotated[float, Option(help="The share that the corpus does not answer.")] = 0.15,
    seed: int = 0,
    requests_per_minute: RequestsPerMinute = None,
    max_cost_usd: MaxCost = None,
    price: Price = None,
) -> None:
    """Have a model draft questions. They stay out of evaluations until you accept them."""
    from rag_lab.workflows.synthesizing import synthesize

    drafts = synthesize(
        corpus,
        out,
        model=model,
        count=count,
        two_documents=two_documents,
        unanswerable=unanswerable,
        seed=seed,
        limits={"requests_per_minute": requests_per_minute, "max_cost_usd": max_cost_usd},
        prices=prices(model, price),
    )
    for case in drafts:
        typer.echo(f"{case.id}  {case.question}  ->  {case.references[0] if case.references else '(unanswerable)'}")
    typer.echo(f"Added {_count(drafts, 'draft')} to {out}. Review them, then run `rag-lab data accept {out} ID...`.")


@app.command()
def promote(
    out: Out,
    name: Annotated[str, Option(help="The monitor's name.")] = "production",
    limit: Annotated[int, Option(help="The most drafts to add.")] = 20,
) -> None:
    """Add the questions that a monitor saw answered badly, as drafts."""
    from rag_lab.monitoring import promoting
    from rag_lab.monitoring.alerts import excerpt

    drafts = promoting.promote(out, name, limit=limit)
    for case in drafts:
        typer.echo(f"{case.id}  {excerpt(case.question)}")
    if drafts:
        typer.echo(f"Added to {out}. Give each draft a reference, then run `rag-lab data accept {out} ID...`.")
    else:
        typer.echo(f"No bad answer has a question that is new to {out}.")


@app.command()
def accept(file: KeptSet, ids: Ids = None, everything: Everything = False) -> None:
    """Let drafts that you have reviewed into evaluations."""
    from rag_lab.datasets.testset import accept_drafts

    typer.echo(f"Accepted {_count(accept_drafts(file, _chosen(ids, everything)), 'draft')}.")


@app.command()
def reject(file: KeptSet, ids: Ids = None, everything: Everything = False) -> None:
    """Delete drafts."""
    from rag_lab.datasets.testset import reject_drafts

    typer.echo(f"Deleted {_count(reject_drafts(file, _chosen(ids, everything)), 'draft')}.")


def _chosen(ids: list[str] | None, everything: bool) -> list[str] | None:
    if bool(ids) == everything:
        raise InputError("Name the drafts by id, or give --all.")
    return ids or None


def _count(items: list[Any], noun: str) -> str:
    return f"{len(items):,} {noun}{'' if len(items) == 1 else 's'}"
