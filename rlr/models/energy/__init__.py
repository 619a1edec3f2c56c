"""Internal: the estimators that minimise the energy directly."""
