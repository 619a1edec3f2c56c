"""Internal: the steps in order. Run, report, fit, predict, merge, verify and diff."""
