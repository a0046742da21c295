"""MLflow traces, written straight to the store: MLflow's global tracer belongs to the user's application."""

import json
import random
from typing import Any

from mlflow.entities import (
    AssessmentError,
    AssessmentSource,
    Feedback,
    Span,
    TraceInfo,
    TraceLocation,
    TraceState,
)
from mlflow.exceptions import MlflowException
from mlflow.tracing.client import TracingClient
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext, Status, StatusCode

from rag_lab.records import Score
from rag_lab.tracking.exchange import Exchange
from rag_lab.tracking.runs import mlflow_name
from rag_lab.tracking.store import Store

_IDS = random.SystemRandom()


class TraceWriter:
    def __init__(self, store: Store, experiment_id: str) -> None:
        self._store, self._experiment_id = store, experiment_id
        self.client = TracingClient(store.uri)

    def write(self, exchange: Exchange) -> str:
        """Returns the trace's id."""
        number = _IDS.getrandbits(128)
        trace_id = f"tr-{number:032x}"
        info = TraceInfo(
            trace_id,
            TraceLocation.from_experiment_id(self._experiment_id),
            request_time=int(exchange.started * 1000),
            state=TraceState.ERROR if exchange.failure else TraceState.OK,
            request_preview=exchange.question[:900],
            response_preview=(exchange.answer or exchange.failure or "")[:900],
            execution_duration=round(exchange.seconds * 1000),
            trace_metadata={"mlflow.trace_schema.version": "3"}
            | ({"mlflow.sourceRun": exchange.run_id} if exchange.run_id else {}),
            tags={"mlflow.traceName": "rag"} | {mlflow_name(key): value[:250] for key, value in exchange.tags.items()},
            assessments=[
                assessment(trace_id, name, score, exchange.judges.get(name))
                for name, score in exchange.scores.items()
                if score.value is not None or score.failed
            ],
        )
        with self._store.reporting_errors():
            self.client.start_trace(info)
            self.client.log_spans(self._experiment_id, _spans(number, exchange))
        return trace_id

    def assess(self, trace_id: str, name: str, score: Score, judge: str | None) -> None:
        """Add to a trace, unless someone has deleted it."""
        with self._store.reporting_errors():
            try:
                self.client.store.create_assessment(assessment(trace_id, name, score, judge))
            except MlflowException as error:
                if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND"):
                    raise

    def disconnect(self) -> None:
        """Close the connections to a database, which must not cross a fork. The next call opens new ones."""
        self.client.store.engine.dispose()

    def delete_before(self, seconds: float) -> None:
        """Every trace in the experiment that began before this time."""
        with self._store.reporting_errors():
            self.client.delete_traces(self._experiment_id, max_timestamp_millis=max(1, int(seconds * 1000)))


def assessment(trace_id: str, name: str, score: Score, judge: str | None) -> Feedback:
    claims = [f"{'✓' if claim.supported else '✗'} {claim.text} ({claim.reason})" for claim in score.claims]
    source = "CODE" if judge is None else "HUMAN" if judge == "human" else "LLM_JUDGE"
    return Feedback(
        name=mlflow_name(name).replace(".", "_"),
        value=score.value,
        error=AssessmentError("NOT_SCORED", score.reason) if score.failed else None,
        source=AssessmentSource(source, (judge or "rag-lab")[:250]),
        trace_id=trace_id,
        rationale="\n\n".join([score.reason, *claims]) or None,
    )


def _spans(number: int, exchange: Exchange) -> list[Span]:
    start = int(exchange.started * 1e9)
    searched, end = start + int(exchange.search_seconds * 1e9), start + int(exchange.seconds * 1e9)
    root = SpanContext(number, _IDS.getrandbits(63), is_remote=False)

    def span(name: str, kind: str, outputs: Any, times: tuple[int, int]) -> Span:
        facts = {
            "traceRequestId": f"tr-{number:032x}",
            "spanType": kind,
            "spanInputs": {"question": exchange.question},
            "spanOutputs": outputs,
        }
        is_root = name == "rag"
        return Span(
            ReadableSpan(
                name,
                root if is_root else SpanContext(number, _IDS.getrandbits(63), is_remote=False),
                None if is_root else root,
                Resource.get_empty(),
                {f"mlflow.{key}": json.dumps(value, ensure_ascii=False) for key, value in facts.items()},
                status=Status(StatusCode.ERROR, exchange.failure) if exchange.failure else Status(StatusCode.OK),
                start_time=times[0],
                end_time=times[1],
            )
        )

    documents = [{"page_content": each.text, "metadata": {"doc_uri": each.doc_id}} for each in exchange.passages]
    return [
        span("rag", "CHAIN", exchange.answer, (start, end)),
        span("retrieval", "RETRIEVER", documents, (start, searched)),
        span("generation", "LLM", exchange.answer, (searched + 1, max(end, searched + 1))),
    ]
