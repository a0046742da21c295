"""The SQuAD, BEIR and LlamaIndex layouts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rag_lab.datasets.cells import as_number, as_text
from rag_lab.datasets.tables import Notify, read_table
from rag_lab.errors import InputError
from rag_lab.records import Case, Document, Evidence

_PARAGRAPH_END = "\n\n"


def unique(names: Iterable[str]) -> list[str]:
    """The second `a` becomes `a#2`."""
    given = list(names)
    taken = set(given)
    if len(taken) < len(given):
        seen: Counter[str] = Counter()
        for index, name in enumerate(given):
            seen[name] += 1
            if seen[name] > 1:
                while f"{name}#{seen[name]}" in taken:
                    seen[name] += 1
                given[index] = f"{name}#{seen[name]}"
    return given


def squad_articles(values: list[Any]) -> list[Any] | None:
    """The articles, if these JSON values are a SQuAD file."""
    articles = values[0].get("data") if len(values) == 1 and isinstance(values[0], dict) else None
    if isinstance(articles, list) and articles and isinstance(articles[0], dict) and "paragraphs" in articles[0]:
        return articles
    return None


def squad_documents(articles: list[Any], path: Path) -> list[Document]:
    with _squad_layout(path):
        return [
            Document(title, "".join(paragraph["context"] + _PARAGRAPH_END for paragraph in article["paragraphs"]))
            for title, article in zip(_titles(articles), articles, strict=True)
        ]


def squad_cases(articles: list[Any], path: Path) -> list[Case]:
    cases = []
    with _squad_layout(path):
        for title, article in zip(_titles(articles), articles, strict=True):
            offset = 0
            for paragraph in article["paragraphs"]:
                cases += [_squad_case(qa, title, offset) for qa in paragraph.get("qas", ())]
                offset += len(paragraph["context"]) + len(_PARAGRAPH_END)
    return cases


def _squad_case(qa: Any, title: str, offset: int) -> Case:
    name, question = str(qa.get("id", "")), qa["question"].strip()
    if qa.get("is_impossible") or not (answers := qa["answers"]):
        return Case(name, question, answerable=False)
    quote, start = answers[0]["text"], offset + int(answers[0]["answer_start"])
    references = tuple({answer["text"]: None for answer in answers})
    return Case(name, question, references, evidence=(Evidence(title, start, start + len(quote), quote),))


def _titles(articles: list[Any]) -> list[str]:
    return unique(str(article.get("title") or f"article-{number}") for number, article in enumerate(articles, 1))


@contextmanager
def _squad_layout(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} starts as a SQuAD file, but {cause}. Give every entry SQuAD's fields.") from None


def llama_index_rows(values: list[Any], part: str) -> list[Any]:
    """These JSON values; or, if they are LlamaIndex's maps by id, the rows of its "queries" or "corpus"."""
    maps = values[0] if len(values) == 1 and isinstance(values[0], dict) else {}
    if not all(isinstance(maps.get(name), dict) for name in ("queries", "corpus", "relevant_docs")):
        return values
    if part == "corpus":
        return [[{"id": name, "text": text} for name, text in maps[part].items()]]
    return [[{"id": name, "question": q, "doc_id": maps["relevant_docs"].get(name)} for name, q in maps[part].items()]]


def beir_corpus(folder: Path) -> Path | None:
    return min(folder.glob("corpus*.jsonl"), default=None) if (folder / "queries.jsonl").is_file() else None


def beir_files(path: Path) -> tuple[Path, Path] | None:
    """The queries and judgments, if `path` is a BEIR folder, its queries, or the judgments of one split."""
    if path.suffix == ".tsv" and (path.parent.name == "qrels" or path.stem == "qrels"):
        queries = (path.parent if path.stem == "qrels" else path.parent.parent) / "queries.jsonl"
        return (queries, path) if queries.is_file() else None
    queries = path / "queries.jsonl" if path.is_dir() else path
    splits = (queries.parent / name for name in ("qrels/test.tsv", "qrels/dev.tsv", "qrels.tsv", "qrels/train.tsv"))
    judgments = next(filter(Path.is_file, splits), None) if queries.name == "queries.jsonl" else None
    return (queries, judgments) if judgments else None


def beir_cases(queries: Path, judgments: Path, notify: Notify) -> list[Case]:
    """The judged queries only: the file holds those of every split."""
    table, evidence = read_table(judgments, headers=["query-id"]), defaultdict(list)
    query, document, score = map(table.column, ("query-id", "corpus-id", "score"))
    for number, row in table:
        try:
            evidence[as_text(row.get(query))].append(
                Evidence(as_text(row.get(document)), grade=as_number(row.get(score)) or 0)
            )
        except ValueError as error:
            raise InputError(f"{table.where(number)}: {error}.") from None
    table = read_table(queries)
    id_column, text_column = table.column("_id"), table.column("text")
    asked = ((str(row.get(id_column)), str(row.get(text_column))) for row in table.rows)
    cases = [Case(name, text, evidence=tuple(evidence[name])) for name, text in asked if name in evidence]
    notify(f"{queries.name}: read the {len(cases):,} of {len(table.rows):,} queries that {judgments.name} judges.")
    return cases
