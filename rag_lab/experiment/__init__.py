"""The experiment file, its plan, and running it."""
