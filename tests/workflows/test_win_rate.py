import pytest

import rag_lab
from rag_lab.datasets.tables import read_table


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
