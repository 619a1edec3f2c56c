"""Internal: splits, tasks, selection, cache and executors."""
