"""Internal: scikit-learn estimators that stand alone, and their solvers."""
