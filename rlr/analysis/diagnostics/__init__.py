"""What a model gets wrong on held-out rows, and what it relies on."""
