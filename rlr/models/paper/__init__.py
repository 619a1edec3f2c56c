"""Internal: the paper's estimator and its solvers."""
