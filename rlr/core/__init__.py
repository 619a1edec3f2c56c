"""Internal: what a study is, and one task to its predictions."""
