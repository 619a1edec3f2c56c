"""What a model relies on: importances, effects, coefficients, and a model's own terms."""
