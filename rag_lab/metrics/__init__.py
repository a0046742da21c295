"""A case and an output in, a score out."""
