"""Which run to ship. See docs/recommendation.md."""

from rag_lab.analysis.recommendation.choosing import Recommendation, check_objective, recommend

__all__ = ["Recommendation", "check_objective", "recommend"]
