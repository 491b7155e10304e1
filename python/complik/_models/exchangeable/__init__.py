"""Rows of equally correlated responses (Cox and Reid 2004)."""
