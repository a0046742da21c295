import os
import shutil

import pytest
from hypothesis import settings

import rag_lab  # noqa: F401  (turns the libraries' telemetry off)
from tests import fake_api

os.environ.setdefault("OMP_NUM_THREADS", "1")  # PyTorch's threads crawl when parallel tests share the cores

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


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    from rag_lab.tracking.store import Store

    folder = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAG_LAB_HOME", str(folder))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        Store()
    return folder / "mlflow.db"


@pytest.fixture
def mlflow_client(home, _empty_store):
    """The workspace's MLflow store, copied from one made once: creating it takes seconds."""
    from rag_lab.tracking.store import Store

    shutil.copyfile(_empty_store, home / "mlflow.db")
    return Store().client


@pytest.fixture(scope="session")
def _api_server():
    with fake_api.running() as server:
        yield server


@pytest.fixture
def api(_api_server, home, monkeypatch):
    """The fake Gemini and OpenAI server, with its counters at zero and the clients pointed at it."""
    _api_server.configure()
    for name, value in _api_server.environment.items():
        monkeypatch.setenv(name, value)
    return _api_server
