"""Internal: outcomes, and other runs, to a run folder."""
