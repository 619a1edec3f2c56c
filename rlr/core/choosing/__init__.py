"""Internal: validation predictions to the model that is reported or saved."""
