from pathlib import Path

import papermill

from tests.analysis.made_sweeps import made_sweep

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "diagnose.ipynb"


def test_the_notebook_shows_the_chosen_question_of_a_saved_sweep(home):
    made_sweep({"k": [1, 5]}).save(home / "saved")
    parameters = {"source": str(home / "saved"), "run": "k=1", "case_id": "0007"}
    executed = papermill.execute_notebook(NOTEBOOK, home / "out.ipynb", parameters, progress_bar=False)
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    causes, case, often = (output["data"]["text/html"] for output in outputs if "data" in output)
    assert "ranked just below k" in causes
    assert "Question 0007 in the run k=1" in case
    assert "Question" in often
