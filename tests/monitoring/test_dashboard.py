import json

import papermill
import pytest
from typer.testing import CliRunner

import rag_lab
from rag_lab import workspace
from rag_lab.cli.app import app
from rag_lab.datasets.testset import read_set
from tests.monitoring.served import serving, until, verdict, webhook


@pytest.fixture
def traffic():
    with rag_lab.Monitor(1, metrics=["numeric_accuracy"], traces=False) as monitor:
        for request_id, question, answer in [
            ("good", "How much leave?", "27 days."),
            ("half", "<script>休暇</script>は何日？", "27 or 30 days."),
            ("bad", "Carry over?", "10 days."),
            ("again", "carry  over", "11 days."),
            ("disliked", "Can I sell leave?", "27 days."),
        ]:
            monitor.observe(question, answer, ["Staff get 27 days."], request_id)
        monitor.feedback("disliked", "thumbs_down", "<b>useless</b>")


def test_the_dashboard_shows_real_traffic_as_text(traffic):
    board = rag_lab.dashboard()
    assert not board.is_replay
    assert [record.request_id for record in board.worst] == ["again", "bad", "half", "disliked"]
    assert board.timeline[["observed", "judged", "n"]].sum().tolist() == [5, 5, 5]
    assert board.stats[0].mean == 0.5
    assert "&lt;script&gt;休暇" in board.html()
    assert "<b>useless" not in board.html()


def test_a_named_monitor_is_never_replaced_by_the_replay(traffic):
    with pytest.raises(rag_lab.InputError, match="Did you mean 'production'"):
        rag_lab.dashboard("prodution")
    rag_lab.Monitor(metrics=["numeric_accuracy"], name="idle", traces=False).close()
    assert "0 requests observed" in rag_lab.dashboard("idle").html()


def test_promotion_takes_the_worst_first_and_offers_each_once(traffic):
    rag_lab.add_question("set.jsonl", "Can I sell leave")
    (draft,) = rag_lab.promote("set.jsonl", limit=1)
    assert (draft.question, draft.draft, draft.references) == ("carry  over", True, ())
    assert draft.source == "monitor:production:again"
    rag_lab.reject_drafts("set.jsonl")
    assert [case.source for case in rag_lab.promote("set.jsonl")] == ["monitor:production:half"]
    assert rag_lab.promote("set.jsonl") == []
    assert len(rag_lab.promote("other.jsonl")) == 3


def test_the_notebook_runs_on_a_labelled_replay(home):
    notebook = workspace.shipped("notebooks/monitor.ipynb")
    papermill.execute_notebook(str(notebook), "ran.ipynb", {"promote_to": "set.jsonl"}, progress_bar=False)
    shown = json.dumps([cell.get("outputs") for cell in json.loads((home / "ran.ipynb").read_bytes())["cells"]])
    assert "This is a replay, not real traffic" in shown
    assert "numeric_accuracy has fallen" in shown
    assert {case.source.split(":")[1] for case in read_set("set.jsonl")} == {"handbook-replay"}
    assert not (home / "mlflow.db").exists()


def test_a_planted_fall_in_the_documented_server_ends_as_a_draft(api, home):
    api.configure(scripted=[("parking", verdict(0.3)), ("Grade", verdict(0.9))])
    with webhook() as (url, bodies), serving(home, {"SAMPLE_RATE": "1", "RAG_ALERT_WEBHOOK": url}) as (client, _):
        for n in range(50):
            request_id = client.post("/ask", json={"text": f"How much leave, {n}?"}).json()["request_id"]
        client.post("/feedback", json={"request_id": request_id, "signal": "thumbs_up"})
        until(lambda: client.get("/quality").json()["count"] == 50)
        assert not bodies
        for _ in range(10):
            client.post("/ask", json={"text": "Is there parking? Ring 020 7946 0958."})
        until(lambda: any("judge_score has fallen" in body["text"] for body in bodies))
        assert client.get("/quality").json()["approval"] == 1
    assert len(bodies) == 2
    assert "Traceback" not in (home / "server.log").read_text()
    result = CliRunner().invoke(app, ["data", "promote", "--out", "set.jsonl"])
    assert "0001  Is there parking? Ring [PHONE_A]." in result.output
    assert [case.draft for case in read_set("set.jsonl")] == [True]
