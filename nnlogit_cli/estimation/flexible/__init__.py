"""Fits the flexible utility, and estimates its smoothness."""
