"""Files to records, and keeping a test set."""
