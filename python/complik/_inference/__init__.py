"""Solvers, variances and tests. Nothing here knows which model it has."""
