"""Before and after, question by question."""

from rag_lab.analysis.comparison.report import Comparison

__all__ = ["Comparison"]
