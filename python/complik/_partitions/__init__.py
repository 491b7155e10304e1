"""Dask collections cut into parts, and tasks that run on them. Only this layer imports Dask."""
