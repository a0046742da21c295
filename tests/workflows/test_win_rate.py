import pytest

import rag_lab
from rag_lab.datasets.tables import read_table
from tests.samples import command


def test_compare_adds_a_win_rate_and_counts_the_pairs_that_failed(api, home, mlflow_client):
    before, after = (
        rag_lab.score([{"question": f"Box {n}?", "answer": answer, "reference": "x"} for n in range(12)], "answer_f1")
        for answer in ("Old.", "New.")
    )
    replies = {'"first": {"answer": "New': "first", '"first": {"answer": "Old': "second"}
    scripted = [(text, {"reasoning": "why", "winner": winner}) for text, winner in replies.items()]
    api.configure(scripted=[("Box 3?", "prose"), *scripted])
    note = rag_lab.compare(before, after, judge_model="openai:judge", out="out").notes[-1]
    assert "1.00 (0.72 to 1.00), after is preferred (11 won, 0 tied, 0 lost; 1 failed" in note
    assert "changed its verdict on 0 pairs" in note
    assert sorted(row["after_wins"] for row in read_table(home / "out/win_rate.csv").rows) == ["", *["1.0"] * 11]

    api.configure(fault="prose")
    with pytest.raises(rag_lab.MeasurementError, match="could not be measured"):
        rag_lab.compare(before, after, judge_model="openai:another")


def test_one_budget_covers_all_the_pairs_of_runs(api, home, mlflow_client):
    def build(style):
        return lambda question: {"answer": f"It is {style}.", "contexts": []}

    study = {"pipeline": build, "questions": [{"question": "Box?", "reference": "x"}], "metrics": "answer_f1"}
    rag_lab.sweep(study | {"grid": {"style": [f"style {n}" for n in range(8)]}}, out="styles")
    api.configure(scripted=[("Box?", {"reasoning": "why", "winner": "tie"})])
    # A pair of runs takes two requests, of 0.1 to 0.4 dollars each.
    spending = {"limits": {"max_cost_usd": 1}, "prices": {"openai:judge": {"input": 1000}}}
    with pytest.raises(rag_lab.MeasurementError, match="Stopped at the budget"):
        rag_lab.compare("styles", judge_model="openai:judge", **spending)
    assert 2 <= api.requests() <= 10

    api.configure()
    arguments = ["compare", "styles", "--judge-model", "openai:judge", "--max-cost-usd", "1"]
    done = command(*arguments)
    assert (done.returncode, api.requests()) == (2, 0)
    assert "the price of openai:judge is unknown" in done.stderr
    priced = command(*arguments, "--price", 1e6, 0)
    assert (priced.returncode, api.requests()) == (3, 0) and "Stopped at the budget" in priced.stderr


def test_a_refusal_in_a_systems_own_words_loses_without_a_request(api, home, mlflow_client):
    before, after = (
        rag_lab.score([{"question": "Box?", "answer": answer}], "answered", judge={"refusals": ["Ask the desk"]})
        for answer in ("In the attic.", "Ask the desk.")
    )
    assert "0 won, 0 tied, 1 lost" in rag_lab.compare(before, after, judge_model="openai:judge").notes[-1]
    assert api.requests() == 0
