"""Internal: the types of feature column. `registry` lists them."""
