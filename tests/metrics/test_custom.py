import itertools

import pytest

import rag_lab
from rag_lab.analysis.comparison import Comparison
from rag_lab.analysis.gate.checks import run_checks
from rag_lab.analysis.goals import GateRules
from rag_lab.analysis.recommendation import recommend
from tests.samples import handbook, judged, measure


def test_a_decorated_function_is_a_metric_by_name_or_by_itself():
    @rag_lab.metric
    def cites_article(answer, contexts):
        return any(context in answer for context in contexts)

    assert cites_article("Article 5", ["Article 5"]) is True
    for spec in ("cites_article", cites_article):
        assert judged([spec], "See Article 5.", ["Article 5"])["cites_article"].value == 1


@pytest.mark.parametrize(
    ("give", "failed", "reason"),
    [
        (lambda: None, False, "not applicable"),
        (lambda: 1 / 0, True, "ZeroDivisionError"),
        (lambda: float("nan"), True, "nan"),
        (lambda: "high", True, "'high'"),
    ],
)
def test_what_is_not_a_number_is_never_a_score(give, failed, reason):
    def mine(answer):
        return give()

    score = judged([mine], "a", [])["mine"]
    assert score.value is None and score.failed == failed and reason in score.reason


def test_a_module_beside_the_experiment_is_swept_and_reread_after_an_edit(home):
    keys = handbook(sample=3, grid={"k": [1, 2]}, metrics=["counting:passages"], folder=home)
    for factor in (1, 3):
        (home / "counting.py").write_text(f"def passages(contexts):\n    return {factor} * len(contexts)\n")
        assert list(measure(keys).summary["passages"]) == [factor, 2 * factor]


def test_repeats_are_averaged_into_one_score_per_question():
    values = itertools.cycle([0, 1, 1, 1])

    def wavering(answer):
        return next(values)

    cases = measure({"outputs": [{"question": "Q?", "answer": "A."}], "metrics": [wavering], "repeats": 4}).cases
    assert list(cases["wavering"]) == [0.75]


@rag_lab.metric(higher_is_better=False)
def words(answer):
    return len(answer.split())


def saying(text):
    return lambda question: {"answer": text, "contexts": []}


QUESTIONS = [{"question": f"Question {n}?"} for n in range(30)]
ANSWER, REFUSAL = "Full-time staff get 25 days of leave.", "I don't know."


@pytest.mark.parametrize("search", [{}, {"method": "race", "objective": "words"}])
def test_refusing_does_not_win_on_a_metric_without_bounds(search):
    texts = [REFUSAL, "Unknown.", "N/A", ANSWER]
    keys = {"pipeline": saying, "questions": QUESTIONS, "metrics": [words], "grid": {"text": texts}, "search": search}
    best = recommend(measure(keys)).best
    assert (best.settings["text"], best.dropped) == (ANSWER, False)


def test_nor_in_a_comparison_or_a_gate():
    before, after = (
        measure({"pipeline": saying, "questions": QUESTIONS, "metrics": [words], "settings": {"text": text}})
        for text in (ANSWER, REFUSAL)
    )
    assert Comparison.of(before, after).changes[0].verdict == "unclear"
    assert [run_checks(each, GateRules(at_most={"words": 10}))[0].status for each in (before, after)] == [
        "passed",
        "failed",
    ]


def test_bounds_are_not_guessed_for_scores_that_failed():
    def errors(question):
        return 0 / (question != "Question 0?")

    results = measure({"pipeline": lambda: saying(ANSWER), "questions": QUESTIONS, "metrics": [errors]})
    assert run_checks(results, GateRules(at_most={"errors": 0.2}))[0].status == "open"


def test_a_systems_own_words_for_refusing():
    rows = [{"question": "Q?", "answer": text} for text in ("Let me open a ticket: #12.", ANSWER)]
    results = measure({"outputs": rows, "metrics": ["abstained"], "judge": {"refusals": ["let me open a ticket"]}})
    assert list(results.cases["abstained"]) == [1, 0]


def faithfulness(answer): ...
def latency(answer): ...
def typo(anwser): ...


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("faithfullness", "Did you mean 'faithfulness'"),
        ("recal@10", "Did you mean 'recall@10'"),
        ("recall@0", "Unknown metric"),
        ("nowhere:f", "Cannot import 'nowhere'"),
        (faithfulness, "name of a built-in"),
        (latency, "name of a column"),
        (typo, "Did you mean 'answer'"),
    ],
)
def test_a_bad_metric_is_refused_with_its_cause(spec, message):
    with pytest.raises(rag_lab.InputError, match=message):
        measure(handbook(settings={"model": "extractive"}, metrics=[spec]))
