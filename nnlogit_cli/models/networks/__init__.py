"""Utilities that are neural networks."""
