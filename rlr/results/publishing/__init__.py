"""Internal: what keeps secrets, directories, cells and live objects out of a run folder."""
