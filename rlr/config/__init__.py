"""Internal: YAML to a validated, frozen study."""
