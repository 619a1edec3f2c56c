"""Internal: the cache, local workers and Dask."""
