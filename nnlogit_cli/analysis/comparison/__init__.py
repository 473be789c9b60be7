"""Comparisons between models: tests, checks for leakage, and the verdict."""
