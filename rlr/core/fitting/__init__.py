"""Internal: one split's rows to fitted models and their predictions."""
