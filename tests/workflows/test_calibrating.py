import json
import shutil
import subprocess
import sys

import openpyxl
import papermill
import pytest

import rag_lab
from rag_lab import InputError, MeasurementError, workspace
from rag_lab.analysis.results import MetricInfo
from rag_lab.datasets.tables import read_table, write_table
from rag_lab.tracking.store import Store
from rag_lab.workflows.calibration.record import calibration_notes

JUDGE = "openai:judge"
pytestmark = pytest.mark.usefixtures("mlflow_client")


def outputs(count, **extra):
    """Every third answer is wrong. `extra` gives more columns, from whether the answer is right."""
    return [
        {
            "id": f"{n:04}",
            "question": f"=Where is box {n}?",
            "answer": "In the attic." if n % 3 else "On the moon.",
            "reference": "In the attic.",
            "contexts": [f"Box {n} is in the attic.", "=1+1"],
        }
        | {name: cell(n % 3 > 0) for name, cell in extra.items()}
        for n in range(count)
    ]


def graded(score, reasoning="because"):
    return {"reasoning": reasoning, "issues": [], "score": score}


def test_a_sheet_hides_the_scores_and_finds_them_again_without_a_model_call(api, home):
    api.configure(scripted=[("box 7?", "prose"), ("moon", graded(0.5)), ("attic", graded(1))])
    settings = {"chunk_size": 512, "k": 2}
    run = rag_lab.score(outputs(120), ["judge_score"], settings, judge_model=JUDGE)
    assert any(note.startswith("Not calibrated") for note in run.study.notes)
    sheet = rag_lab.label(run.folder, "labels.xlsx", size=45)
    book = openpyxl.load_workbook(sheet.path)
    header = [cell.value for cell in book.active[1]]
    assert header == ["item", "question", "contexts", "answer", "reference", "label", "comment", "rag_lab_sheet"]
    assert book.active["B2"].data_type == "s"
    for row in book.active.iter_rows(min_row=2, max_row=41):
        row[5].value = "○" if "attic" in row[3].value else "×"
    book.save(sheet.path)

    api.configure()
    found = rag_lab.calibrate(sheet.path, out="out")
    assert api.requests() == 0
    numbers = json.loads((home / "out/agreement.json").read_text())
    assert [numbers[key] for key in ("n", "auroc", "balanced_accuracy", "kappa")] == pytest.approx([40, 1, 1, 1])
    assert (found.verdict, found.threshold, found.corrected.unlabelled) == ("trusted", 0.75, 79)
    assert numbers["raw_mean"] == pytest.approx((79 + 40 * 0.5) / 119)
    assert numbers["corrected_mean_low"] < 79 / 119 < numbers["corrected_mean_high"] < numbers["raw_mean"]
    assert "1 failed and 0 did not apply" in repr(found)
    logged = Store().client.get_run(found.run_id).data
    four = {"chunk_size": "512", "k": "2", "prompt_version": "none", "model": "none"}
    assert four.items() <= logged.tags.items() and four.items() <= logged.params.items()
    assert logged.metrics["auroc"] == pytest.approx(1)
    assert rag_lab.calibrate(sheet.path, judge_model=JUDGE).corrected == found.corrected

    again = rag_lab.score(outputs(3), ["judge_score"], judge_model=JUDGE)
    assert "can be trusted on answers like these (40 answers" in (again.folder / "report.html").read_text()
    assert "Not calibrated" in calibration_notes([found.metric.model_copy(update={"judge": "another"})])[0]
    (record,) = workspace.state("calibrations").iterdir()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"day": "2020-01-01"}))
    assert "check it again" in calibration_notes([found.metric])[0]


def test_a_sheet_survives_sorting_but_not_mixing_up(home):
    run = rag_lab.score(outputs(30), ["exact_match"])
    rows = read_table(rag_lab.label(run, "a.csv", size=12, people=2).path).rows
    longer = read_table(rag_lab.label(run, "b.csv", size=20, people=2).path).rows
    assert longer[:12] == rows
    with pytest.raises(InputError, match="may hold labels"):
        rag_lab.label(run, "a.csv")
    with pytest.raises(InputError, match="no labels yet"):
        rag_lab.calibrate("a.csv")
    rows = [row | dict.fromkeys(["label_1", "label_2"], "attic" in row["answer"]) for row in rows]
    found = rag_lab.calibrate(rows[:0:-1])
    assert (found.agreement.n, found.agreement.auroc.value, found.between_people[1].value) == pytest.approx((11, 1, 1))
    assert "Rows skipped: 1." in repr(found)
    with pytest.raises(InputError, match="not those that were drawn"):
        rag_lab.calibrate([rows[0] | {"item": 2}, *rows[2:]])
    shutil.rmtree(workspace.state("sheets"))
    with pytest.raises(InputError, match="not drawn in this workspace"):
        rag_lab.calibrate(rows)


@pytest.mark.parametrize(
    ("yes", "no"), [("Yes", "no"), (1, 0), ("〇", "✕"), ("はい", "いいえ"), ("５", "1"), ([4, 3, 4], [1, 3])]
)
def test_labels_are_read_as_people_write_them(yes, no):
    found = rag_lab.calibrate(outputs(9, 評価=lambda right: yes if right else no), "評価", "exact_match")
    assert found.rows["good"].tolist() == [False, True, True] * 3


def test_only_labelled_rows_are_judged_unless_they_are_a_random_sample(api):
    rows = [row | {"label": None} if n >= 12 else row for n, row in enumerate(outputs(30, label=int))]
    assert rag_lab.calibrate(rows, metric="judge_score", judge_model=JUDGE, labelled_by="model").corrected is None
    assert api.requests() == 12
    assert not workspace.state("calibrations").exists()
    assert rag_lab.calibrate(rows, metric="exact_match", random_sample=True).corrected.unlabelled == 18


def test_absent_scores_are_counted_and_the_disagreements_stay_text(api):
    rows = outputs(15, label=int)
    rows[3]["answer"] = "<script>attic</script>"
    api.configure(scripted=[("box 4?", "prose"), ("moon", graded(0)), ("script", graded(1, "<b>looks fine</b>"))])
    found = rag_lab.calibrate(rows, metric="judge_score", judge_model=JUDGE)
    assert [found.numbers[key] for key in ("n", "failed", "bad_accepted")] == [14, 1, 1]
    assert found.disagreements()["case_id"].tolist() == ["0003"]
    assert "&lt;b&gt;looks fine" in found.html() and "<script>" not in found.html()
    rows[1]["reference"] = None
    assert rag_lab.calibrate(rows, metric="exact_match").numbers["not_applicable"] == 1
    api.configure(fault="prose")
    with pytest.raises(MeasurementError, match="not JSON"):
        rag_lab.calibrate(rows, metric="judge_score", judge_model=JUDGE, fresh=True)


def test_a_metric_where_lower_is_better_is_turned_over():
    @rag_lab.metric(higher_is_better=False)
    def lunacy(answer: str) -> float:
        return 10 if "moon" in answer else 2

    found = rag_lab.calibrate(outputs(9, label=int), metric=lunacy)
    assert (found.agreement.auroc.value, found.threshold) == pytest.approx((1, 6))
    assert "6.000 or less" in found.html()


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("maybe", {}, "row 1, column 'label': 'maybe' is not a label"),
        (7, {"scale": "1-5"}, "outside the scale"),
        (1, {"good_at": 3}, "does not divide"),
        (1, {"label": "lable"}, "Did you mean 'label'"),
        (1, {"label": "reference"}, "would be read as the reference"),
        (1, {"metric": None}, "Name the metric"),
        (1, {"metric": "overall"}, "one metric of single answers"),
        (1, {"against": "local"}, "compares two methods"),
    ],
)
def test_bad_input_is_named(cell, options, message):
    with pytest.raises(InputError, match=message):
        rag_lab.calibrate(outputs(4, label=lambda _: cell), **{"metric": "exact_match"} | options)


@pytest.mark.parametrize("labels", [["yes", "no", 5], [0, 1, 11], [1, 4, 55], [0, 1] * 10 + [2]])
def test_a_stray_label_does_not_become_the_top_of_the_scale(labels):
    with pytest.raises(InputError, match=f"has the label {labels[-1]}"):
        rag_lab.calibrate(
            [row | {"label": each} for row, each in zip(outputs(len(labels)), labels, strict=True)],
            metric="exact_match",
        )


def test_a_sheet_is_scored_again_with_every_reference(home):
    rows = [row | {"reference": ["Upstairs.", "In the attic."]} for row in outputs(12)]
    sheet = rag_lab.label(rag_lab.score(rows, "answer_f1"), "sheet.csv").path
    write_table([row | {"label": int("attic" in row["answer"])} for row in read_table(sheet).rows], sheet)
    assert rag_lab.calibrate(sheet, metric="exact_match").agreement.auroc.value == 1


def test_the_length_check_adds_no_claim_of_its_own():
    rows = [row | {"answer": f"1. See box {n}.\n2. Ask."} for n, row in enumerate(outputs(20, label=int))]
    assert rag_lab.calibrate(rows, metric="numeric_accuracy", bias=True).checks[0].effect.value == 0


def test_a_judge_that_likes_length_and_first_place_is_caught(api):
    first = {"reasoning": "it came first", "winner": "first"}
    api.configure(scripted=[("Which answer is better", first), (".\\n\\n", graded(0.9)), ("rubric", graded(0.6))])
    found = rag_lab.calibrate(outputs(20, label=int), metric="judge_score", judge_model=JUDGE, bias=True)
    checks = {check.name: check for check in found.checks}
    assert [checks[name].effect.value for name in ("length", "position", "repeats")] == pytest.approx([0.3, 1, 0])
    assert [check.name for check in found.checks if check.biased] == ["length", "position"]
    assert api.requests() == 20 * 5


@pytest.mark.parametrize("bonus", [0, 0.2])
def test_favour_for_its_own_model_is_told_apart_from_that_model_being_better(api, bonus):
    rows = outputs(48, label=int)
    for n, row in enumerate(rows):
        own = n % 3 == 1 or n % 12 == 0
        row |= {"model": "judge" if own else "other", "answer": row["answer"] + (" Mine." if own else "")}
    scores = {"moon. Mine": 0.2 + bonus, "attic. Mine": 0.7 + bonus, "moon": 0.2, "attic": 0.7}
    api.configure(scripted=[(text, graded(score)) for text, score in scores.items()])
    (check,) = rag_lab.calibrate(rows, metric="judge_score", judge_model=JUDGE).checks
    assert (check.effect.value, check.biased) == (pytest.approx(bonus), bonus > 0)


def test_single_pass_is_compared_with_ragas_on_a_sample(api):
    judge = {"method": "single_pass", "model": JUDGE}
    found = rag_lab.calibrate(outputs(30), metric="faithfulness", judge=judge, against="ragas", sample=18)
    assert (found.agreement.n, found.metric.judge) == (18, f"single_pass, {JUDGE}")
    # The fake's RAGAS verdicts go by word overlap, and it fills any other schema with "supported".
    assert found.rows["good"].tolist() == found.rows["answer"].str.contains("attic").tolist()
    assert f"minus the ragas judge's is {1 - found.rows['good'].mean():.2f}" in repr(found)
    assert "Not calibrated" in calibration_notes([MetricInfo.model_validate(found.metric)])[0]


def test_the_command_runs_the_notebook(home):
    write_table(outputs(18, 人=lambda right: "○" if right else "×"), "採点.xlsx")
    arguments = ["calibrate", "採点.xlsx", "--label", "人", "--metric", "answer_f1", "--out", "out"]
    done = subprocess.run([sys.executable, "-m", "rag_lab", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Against labels from people, answer_f1" in done.stdout
    assert json.loads((home / "out/agreement.json").read_text())["n"] == 18


def test_the_notebook_runs_with_its_defaults_and_calls_its_labels_simulated(home):
    executed = papermill.execute_notebook(workspace.shipped("notebooks/calibrate.ipynb"), None, progress_bar=False)
    printed = "".join(each.get("text", "") for cell in executed.cells for each in cell.get("outputs", ()))
    assert "Against labels from a simulation" in printed and "Corrected mean" in printed
    assert "unknown" not in printed and "a verdict needs" not in printed
