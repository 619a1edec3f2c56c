"""Internal: the steps in order. Run, report, fit, predict and merge."""
