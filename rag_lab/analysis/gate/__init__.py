"""Holding results to floors, ceilings and a baseline."""
