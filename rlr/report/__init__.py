"""Internal: one document of tables and figures, rendered to each format."""
