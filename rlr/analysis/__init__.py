"""Internal: results to tables of scores, ranks, tests and ratings. It never sees a model."""
