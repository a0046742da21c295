"""Options that several commands share."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

Out = Annotated[Path | None, Option(metavar="DIR", help="Where to write the results. Default: under .rag_lab/results.")]
Fresh = Annotated[bool, Option("--fresh", help="Do not read the cache.")]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a setting or key, such as k=[3,5] or judge.model=gemini:NAME."),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="FIELD=NAME", help="Read a column as a field, such as question=問題文."),
]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook to read.")]
JudgeMethod = Annotated[str | None, Option("--judge", metavar="METHOD", help="local, ragas or single_pass.")]
JudgeModel = Annotated[str | None, Option(metavar="MODEL", help="Such as gemini:NAME or openai:NAME.")]
Embedder = Annotated[str | None, Option(metavar="MODEL", help="The judge's embedding model.")]
Rubric = Annotated[Path | None, Option(metavar="FILE", help="Your own rubric, for judge_score.")]
RequestsPerMinute = Annotated[float | None, Option(help="Call the model no faster than this.")]
MaxCost = Annotated[float | None, Option(help="Stop before spending more than this.")]
Price = Annotated[
    tuple[float, float] | None,
    Option(metavar="IN OUT", help="The model's dollars per million tokens, where its price is not known."),
]


def prices(model: str | None, price: tuple[float, float] | None) -> dict[str, dict[str, float]]:
    return {model: {"input": price[0], "output": price[1]}} if model and price else {}


def overrides(sets: list[str] | None, columns: list[str] | None, sheet: str | None) -> list[str]:
    """--set, with --column and --sheet in the same form, quoted so that their text stays text."""
    named = {} if sheet is None else {"sheet": sheet}
    if columns:
        from rag_lab.datasets.columns import parse_options

        named |= {f"columns.{field}": name for field, name in parse_options(columns).items()}
    return [*(sets or []), *(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in named.items())]
