"""Which column holds what: the names that other tools and people use, best first."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, product

from rag_lab.datasets.cells import is_blank, key
from rag_lab.datasets.tables import Table
from rag_lab.errors import InputError, suggest

_NAMES = {
    "id": "id case_id question_id query_id qid idx no question_no question_number q_no example_id "
    "番号 質問ID 質問番号 項番 問題番号",
    "question": "question user_input query input questions question_text input_question prompt q request "
    "質問 質問文 質問内容 問題文 問題 設問 問い 問い合わせ 問い合わせ内容 クエリ 想定質問",
    "reference": "reference reference_answer ground_truth ground_truths ground_truth_answer gold_answer gold_answers "
    "golden_answer golden_answers expected_output expected_answer expected_response generation_gt target_answer "
    "reference_response reference_outputs.answer expected_output.answer "
    "correct_answer ideal_answer truth expected answers "
    "正解 正答 模範解答 模範回答 正解回答 期待する回答 期待される回答 期待回答 想定回答 参照回答 解答",
    "answer": "answer response actual_output generated_answer model_answer predicted_answer prediction "
    "rag_answer llm_answer output outputs output_answer a "
    "生成回答 システム回答 AI回答 AIの回答 RAG回答 RAGの回答 回答 回答文 回答内容 答え 応答 出力",
    "contexts": "contexts retrieved_contexts retrieval_context retrieved_context retrieved_contents retrieved_chunks "
    "retrieved_documents source_documents retriever_resources passages context "
    "検索結果 取得文書 コンテキスト 文脈",
    "context_ids": "context_ids retrieved_context_ids retrieved_ids retrieved_chunk_ids retrieved_doc_ids",
    "category": "category topic domain question_type evolution_type synthesizer_name "
    "カテゴリ カテゴリー 分類 大分類 分野 種別",
    "difficulty": "difficulty 難易度",
    "answerable": "answerable is_answerable 回答可能 回答可否",
    "unanswerable": "unanswerable is_impossible 回答不能",
    "evidence": "evidence",
    "doc_id": "doc_id doc_ids gold_chunk_ids gold_chunk_id gold_doc_ids relevant_doc_ids relevant_ids expected_doc_ids "
    "retrieval_gt reference_context_ids document_id corpus_id target_file_name source_file 文書ID 正解文書",
    "page": "page pages page_no page_number target_page_no ページ ページ番号 該当ページ 参照ページ 頁",
    "quote": "quote quotes reference_contexts ground_truth_context ground_truth_contexts gold_context gold_contexts "
    "evidence_text 引用 引用文 根拠文 根拠箇所",
    "start": "start start_index",
    "end": "end end_index",
    "grade": "grade",
    "latency": "latency latency_sec latency_s latency_seconds execution_time",
    "failure": "failure error",
    "source": "source",
    "created_at": "created_at 作成日 作成日時",
    "draft": "draft 下書き",
}
NAMES = {field: names.split() for field, names in _NAMES.items()}
HEADERS = [name for names in NAMES.values() for name in names if name not in ("q", "a", "no")]  # which cells say too
PAGE_AFTER_NAME = r"(?:#page=|(?<=\.pdf)\W*(?:p\.?|page|(?=\d+ ?(?:ページ|頁)))) ?(\d+) ?(?:ページ|頁)?\W*$"
FILE_NAME = re.compile(rf"\.(pdf|docx?|md|markdown|txt|rst|html?)(\W*$|{PAGE_AFTER_NAME})", re.IGNORECASE)

_OF_OUTPUTS = ("answer", "contexts", "context_ids", "latency", "failure")
_MAYBE_GOLD = ("context", "passages", "コンテキスト", "文脈")
_ANYONES_ANSWER = ("answer", "output", "outputs", "output_answer", "a", "回答", "回答文", "回答内容", "答え")
_MAYBE_FILES = (
    "file_name file document document_name doc_name source_document source sources "
    "ファイル名 ファイル 文書名 文書 資料名 出典 参照元 参照文書 参照ドキュメント 根拠"
)
_MAYBE_QUOTES = "excerpt supporting_text 根拠 該当箇所 抜粋"
_GROUPS = ("input", "inputs", "vars", "outputs", "response", "expectations", "expectedoutput", "referenceoutputs")
_GROUP = re.compile(r"^(?:inputs?|vars|outputs|response|expectations)\.")


def ungroup(table: Table) -> Table:
    """LangSmith, MLflow and others group a row's fields. {"inputs": {"question": ...}} gives inputs.question."""
    groups = [column for column in table.columns if key(column) in _GROUPS]
    if not groups or "question" in table.columns:
        return table
    rows = [dict(row) for row in table.rows]
    for row, group in product(rows, groups):
        with suppress(ValueError):  # text that only starts like JSON
            cell = json.loads(row[group]) if str(row.get(group)).startswith('{"') else row.get(group)
            if isinstance(cell, Mapping):
                del row[group]
                row.update({f"{group}.{name}": value for name, value in cell.items()})
    return replace(table, columns=tuple(dict.fromkeys(map(str, chain.from_iterable(rows)))), rows=rows)


def match_columns(table: Table, chosen: Mapping[str, str], *, outputs: bool) -> dict[str, str]:
    """Each field's column. `chosen` comes first, and there an empty name switches a field off."""
    for field in chosen:
        if field not in NAMES:
            raise InputError(f"--column: unknown field '{field}'. {suggest(field, NAMES)}")
    found = {field: table.column(name) for field, name in chosen.items() if name}

    outputs_first = sorted(table.columns, key=lambda column: not column.startswith("outputs."))
    keys = {column: key(_GROUP.sub("", column)) for column in outputs_first}

    def has(names: Iterable[str]) -> bool:
        return any(key(name) in keys.values() for name in names)

    def take(
        field: str, names: Iterable[str], pattern: str | re.Pattern[str] = "", enough: Callable[..., bool] = any
    ) -> None:
        """Give `field` the first free column of these names whose cells look like `pattern`."""
        for name in names:
            for column in keys:
                if keys[column] == key(name) and field not in {*found, *chosen} and column not in found.values():
                    cells = (row.get(column) for row in table.rows)
                    sample = islice((str(cell) for cell in cells if not is_blank(cell)), 20)
                    if not pattern or enough([re.search(pattern, cell) for cell in sample] or [None]):
                        found[field] = column

    if has(_ANYONES_ANSWER):  # an FAQ's "Reference" says where its answer is from
        take("doc_id", ["reference"], FILE_NAME, all)
        take("source", ["reference"], rf"^https?://\S+$|{FILE_NAME.pattern}", all)
    if keys.keys() >= {"query", "result"} and not has(set(NAMES["answer"]) - {"answer"}):  # LangChain's QA chains
        take("answer", ["result"] if outputs else [])
        take("reference", [*NAMES["reference"], "answer"])
    for field, names in NAMES.items():
        if field != "source" and (outputs or field not in _OF_OUTPUTS):
            take(field, names)
        if field == "reference" and has(set(NAMES["answer"]) - set(_ANYONES_ANSWER)):
            take(field, _ANYONES_ANSWER)  # beside a system's answer, it is the right one
    # These names mean different things to different people, so their cells decide.
    take("evidence", ["references"], r"^\[\s*\{")
    if "evidence" not in found:
        take("doc_id", _MAYBE_FILES.split(), "" if "page" in found else FILE_NAME)
        take("quote", _MAYBE_QUOTES.split(), re.compile(rf"(?s)^(?!.*{FILE_NAME.pattern})", re.IGNORECASE))
    retrieved = has(set(NAMES["contexts"]) - set(_MAYBE_GOLD))
    if not outputs and not retrieved:  # beside retrieved contexts, an answer is a system's and not the right one
        take("reference", _ANYONES_ANSWER)
    if not any(re.search(r"://|\.pdf", str(row.get("references", ""))) for row in table.rows[:20]):
        take("reference", ["references"])
    take("source", NAMES["source"])
    if found.keys().isdisjoint(("doc_id", "quote", "evidence")):
        found = {field: column for field, column in found.items() if field not in ("page", "start", "end", "grade")}
    if "question" not in found:
        raise InputError(
            f"{table.origin} has no question column (it has: {', '.join(table.columns[:30]):.400}). Name it with "
            "--column question=NAME, or `columns: {question: NAME}` in the experiment file."
        )
    return found


def describe(table: Table, found: Mapping[str, str]) -> str | None:
    """Which column was read as what, unless every column has our own name."""
    unread = [column for column in table.columns if column not in found.values()]
    if not unread and all(field == column for field, column in found.items()):
        return None
    read = ", ".join(field if field == column else f"{column} as {field}" for field, column in found.items())
    return f"{table.origin}: read {read}." + (f" Not read: {', '.join(unread):.400}." if unread else "")


def parse_options(options: Iterable[str]) -> dict[str, str]:
    """The values of --column, each FIELD=NAME."""
    chosen = {}
    for option in options:
        field, equals, name = option.partition("=")
        if not equals:
            raise InputError(f"--column {option}: write FIELD=NAME, such as question=問題文.")
        chosen[field.strip()] = name.strip()
    return chosen
