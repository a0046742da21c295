"""What went wrong, and at which stage."""

from rag_lab.analysis.diagnosis.causes import TRY_NEXT, Diagnosis, diagnose, worst_rows

__all__ = ["TRY_NEXT", "Diagnosis", "diagnose", "worst_rows"]
