"""Utilities that are linear in their parameters, and the same in willingness-to-pay space."""
