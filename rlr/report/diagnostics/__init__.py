"""The sections on what a model gets wrong, and on what it relies on."""
