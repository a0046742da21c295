"""The figures of an evaluation, fitted to whichever settings and metrics it has."""

from rag_lab.analysis.figures.kinds import chart, charts

__all__ = ["chart", "charts"]
