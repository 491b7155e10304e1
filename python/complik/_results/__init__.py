"""Fits, summaries and plots."""
