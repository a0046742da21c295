import itertools

import pytest

import rag_lab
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
