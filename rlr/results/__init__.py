"""Internal: the run folder: its schema, writing and reading."""
