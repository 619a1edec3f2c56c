"""Internal: checking a run folder against itself, its data and refits."""
