"""Internal: any source to one Dataset."""
