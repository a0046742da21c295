"""Sampling and judging production traffic."""
