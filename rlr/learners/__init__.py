"""Internal: the aliases, each an estimator with its preprocessing and search space."""
