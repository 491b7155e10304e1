"""Samplers of random fields."""
