"""Finds what the data cannot determine, and says why."""
