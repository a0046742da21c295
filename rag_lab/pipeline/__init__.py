"""Chunk, retrieve, rerank, rewrite and generate."""
