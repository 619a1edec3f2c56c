"""Internal: all that exists only for the RLR paper."""
