"""Internal: cells to numbers, categories and labels."""
