"""Internal: files to tables of cells."""
