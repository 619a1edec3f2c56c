"""Internal: the processes that fit batches, here or on a cluster."""
