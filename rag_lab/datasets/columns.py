"""Which column holds what: the names that other tools and people use, best first."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice

from rag_lab.datasets.cells import is_blank, key
from rag_lab.datasets.tables import Table
from rag_lab.errors import InputError, suggest

_NAMES = {
    "id": "id case_id question_id query_id qid idx no 番号 質問ID 質問番号 項番 問題番号",
    "question": "question user_input query input questions question_text prompt q "
    "質問 質問文 質問内容 問題文 問題 設問 問い 問い合わせ 問い合わせ内容 クエリ",
    "reference": "reference reference_answer ground_truth ground_truths ground_truth_answer gold_answer gold_answers "
    "golden_answer golden_answers expected_output expected_answer expected_response generation_gt target_answer "
    "correct_answer ideal_answer truth expected answers "
    "正解 正答 模範解答 模範回答 正解回答 期待する回答 期待される回答 期待回答 想定回答 参照回答 解答",
    "answer": "answer response actual_output generated_answer model_answer predicted_answer prediction output a "
    "生成回答 システム回答 AI回答 回答 回答文 回答内容 答え 応答 出力",
    "contexts": "contexts retrieved_contexts retrieval_context retrieved_context retrieved_contents retrieved_chunks "
    "retrieved_documents source_documents passages context 検索結果 取得文書 コンテキスト 文脈",
    "context_ids": "context_ids retrieved_context_ids retrieved_ids retrieved_chunk_ids retrieved_doc_ids",
    "category": "category topic domain question_type evolution_type synthesizer_name "
    "カテゴリ カテゴリー 分類 分野 種別",
    "difficulty": "difficulty 難易度",
    "answerable": "answerable is_answerable 回答可能 回答可否",
    "unanswerable": "unanswerable is_impossible 回答不能",
    "evidence": "evidence",
    "doc_id": "doc_id doc_ids gold_chunk_ids gold_chunk_id gold_doc_ids relevant_doc_ids relevant_ids expected_doc_ids "
    "retrieval_gt reference_context_ids document_id corpus_id target_file_name source_file 文書ID 正解文書",
    "page": "page pages page_no page_number target_page_no ページ ページ番号 頁",
    "quote": "quote quotes reference_contexts ground_truth_context ground_truth_contexts gold_context gold_contexts "
    "evidence_text 引用 引用文 根拠文 根拠箇所",
    "start": "start start_index",
    "end": "end end_index",
    "grade": "grade",
    "latency": "latency latency_sec latency_s latency_seconds",
    "failure": "failure error",
    "source": "source",
    "created_at": "created_at 作成日 作成日時",
    "draft": "draft 下書き",
}
NAMES = {field: names.split() for field, names in _NAMES.items()}
FILE_NAME = re.compile(r"\.(pdf|docx?|md|markdown|txt|rst|html?)(#page=\d+)?\W*$", re.IGNORECASE)

_OF_OUTPUTS = ("answer", "contexts", "context_ids", "latency", "failure")
_MAYBE_GOLD = ("context", "passages", "コンテキスト", "文脈")
_MAYBE_FILES = (
    "file_name file document document_name source sources ファイル名 ファイル 文書名 文書 資料名 出典 参照元 根拠"
)
_MAYBE_QUOTES = "excerpt supporting_text 根拠 該当箇所 抜粋"


def match_columns(table: Table, chosen: Mapping[str, str], *, outputs: bool) -> dict[str, str]:
    """Each field's column. `chosen` comes first, and there an empty name switches a field off."""
    for field in chosen:
        if field not in NAMES:
            raise InputError(f"--column: unknown field '{field}'. {suggest(field, NAMES)}")
    found = {field: table.column(name) for field, name in chosen.items() if name}

    def take(field: str, names: Iterable[str], pattern: str | re.Pattern[str] = "") -> None:
        """Give `field` the first free column of these names whose cells look like `pattern`."""
        for name in names:
            for column in table.columns:
                if key(column) == key(name) and field not in {*found, *chosen} and column not in found.values():
                    cells = (row.get(column) for row in table.rows)
                    sample = islice((str(cell) for cell in cells if not is_blank(cell)), 20)
                    if not pattern or any(re.search(pattern, cell) for cell in sample):
                        found[field] = column

    for field, names in NAMES.items():
        if field != "source" and (outputs or field not in _OF_OUTPUTS):
            take(field, names)
    # These names mean different things to different people, so their cells decide.
    take("evidence", ["references"], r"^\[\s*\{")
    if "evidence" not in found:
        take("doc_id", _MAYBE_FILES.split(), "" if "page" in found else FILE_NAME)
        take("quote", _MAYBE_QUOTES.split(), re.compile(rf"(?s)^(?!.*{FILE_NAME.pattern})", re.IGNORECASE))
    retrieved = {key(name) for name in NAMES["contexts"] if name not in _MAYBE_GOLD} & {
        key(column) for column in table.columns
    }
    if not outputs and not retrieved:  # beside retrieved contexts, an answer is a system's and not the right one
        take("reference", ["answer", "output", "a", "回答", "回答文", "回答内容", "答え"])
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
