"""Utilities that are written out as formulas, with automatic derivatives."""
