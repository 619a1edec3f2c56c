"""Internal: where tables come from."""
