import json
import subprocess
import sys

import nbformat
import pytest

import rag_lab
from rag_lab import workspace


def python(code):
    return json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)


def test_importing_and_help_load_nothing_heavy():
    loaded = python("import json, sys, rag_lab.cli.app; print(json.dumps(list(sys.modules)))")
    assert not {"pandas", "numpy", "mlflow", "ragas", "torch", "pydantic", "matplotlib"} & set(loaded)


def test_the_libraries_themselves_say_that_telemetry_is_off(monkeypatch):
    monkeypatch.setenv("RAGAS_DO_NOT_TRACK", "1")  # which RAGAS does not take
    for name in ("MLFLOW_DISABLE_TELEMETRY", "MLFLOW_MODEL_CATALOG_URI", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name)
    assert python(
        "import json, rag_lab, ragas._analytics as r, mlflow.environment_variables as m;"
        "import huggingface_hub.constants as h;"
        "print(json.dumps([r.do_not_track(), m.MLFLOW_DISABLE_TELEMETRY.get(), h.HF_HUB_DISABLE_TELEMETRY,"
        " m.MLFLOW_MODEL_CATALOG_URI.get()]))"
    ) == [True, True, True, ""]


@pytest.mark.parametrize("name", rag_lab.__all__)
def test_each_public_name_loads(name):
    assert callable(getattr(rag_lab, name))


def test_the_root_is_the_nearest_folder_upward_with_experiments(home, monkeypatch):
    for name in ("experiments", "notebooks"):
        (home / name).mkdir()
    monkeypatch.delenv("RAG_LAB_HOME")
    monkeypatch.chdir(home / "notebooks")
    assert workspace.root() == home


@pytest.mark.parametrize("path", sorted((workspace.TEMPLATE / "notebooks").glob("*.ipynb")), ids=lambda path: path.name)
def test_notebooks_have_no_outputs_and_check_their_parameters(path):
    code = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    assert code[0].metadata.get("tags") == ["parameters"] and "check_parameters()" in code[1].source
