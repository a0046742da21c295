"""A module for each task that users do."""
