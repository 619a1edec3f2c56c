"""Internal: score matrices to distances, grades, ranks and tests."""
