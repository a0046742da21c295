"""A Jupyter workbench for RAG experiments. Names load on first use, so importing costs nothing."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from rag_lab.errors import InputError, MeasurementError, RagLabError

# These libraries read their switches on import. RAGAS takes only the word "true".
os.environ["RAGAS_DO_NOT_TRACK"] = "true"
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from rag_lab.datasets.checking import check_questions as check_questions
    from rag_lab.datasets.checking import summarize_questions as summarize_questions
    from rag_lab.datasets.testset import accept_drafts as accept_drafts
    from rag_lab.datasets.testset import add_question as add_question
    from rag_lab.datasets.testset import export_questions as export_questions
    from rag_lab.datasets.testset import import_questions as import_questions
    from rag_lab.datasets.testset import reject_drafts as reject_drafts
    from rag_lab.metrics.custom import metric as metric
    from rag_lab.metrics.custom import ragas_metric as ragas_metric
    from rag_lab.monitoring.dashboard import dashboard as dashboard
    from rag_lab.monitoring.monitor import Monitor as Monitor
    from rag_lab.monitoring.promoting import promote as promote
    from rag_lab.parameters import check_parameters as check_parameters
    from rag_lab.records import Score as Score
    from rag_lab.workflows.calibration.calibrating import calibrate as calibrate
    from rag_lab.workflows.calibration.labelling import label as label
    from rag_lab.workflows.comparing import compare as compare
    from rag_lab.workflows.evaluating import estimate as estimate
    from rag_lab.workflows.evaluating import evaluate as evaluate
    from rag_lab.workflows.evaluating import score as score
    from rag_lab.workflows.evaluating import sweep as sweep
    from rag_lab.workflows.gating import gate as gate
    from rag_lab.workflows.result import Result as Result
    from rag_lab.workflows.result import load as load
    from rag_lab.workflows.synthesizing import synthesize as synthesize

_HOMES = {
    "Monitor": "monitoring.monitor",
    "Result": "workflows.result",
    "Score": "records",
    "accept_drafts": "datasets.testset",
    "add_question": "datasets.testset",
    "calibrate": "workflows.calibration.calibrating",
    "check_questions": "datasets.checking",
    "check_parameters": "parameters",
    "compare": "workflows.comparing",
    "dashboard": "monitoring.dashboard",
    "estimate": "workflows.evaluating",
    "evaluate": "workflows.evaluating",
    "export_questions": "datasets.testset",
    "gate": "workflows.gating",
    "import_questions": "datasets.testset",
    "label": "workflows.calibration.labelling",
    "load": "workflows.result",
    "metric": "metrics.custom",
    "promote": "monitoring.promoting",
    "ragas_metric": "metrics.custom",
    "reject_drafts": "datasets.testset",
    "score": "workflows.evaluating",
    "summarize_questions": "datasets.checking",
    "sweep": "workflows.evaluating",
    "synthesize": "workflows.synthesizing",
}
__all__ = ["InputError", "MeasurementError", "RagLabError"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rag_lab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rag_lab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
