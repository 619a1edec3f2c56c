"""Internal: the columns that each kind of term is made of."""
