"""Data that Dask holds: the same model on each part, and the sum of their objectives."""
