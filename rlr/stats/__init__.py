"""Internal: statistics of arrays and of tables of scores. It knows nothing of runs or reports."""
