"""Besag's auto-models."""
