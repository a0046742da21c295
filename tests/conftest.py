import os

import pytest
from hypothesis import settings

import rag_lab  # noqa: F401  (turns the libraries' telemetry off)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

PROVIDER_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "MLFLOW_TRACKING_URI")
LIVE_KEY = os.environ.get("GOOGLE_API_KEY") or os.environ.get("GEMINI_API_KEY")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has an empty workspace, no keys, and no provider beyond loopback."""
    folder = tmp_path / "workspace"
    folder.mkdir()
    monkeypatch.setenv("RAG_LAB_HOME", str(folder))
    monkeypatch.chdir(folder)
    for name in PROVIDER_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return folder
