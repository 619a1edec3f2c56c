"""What a model gets wrong on held-out rows."""
