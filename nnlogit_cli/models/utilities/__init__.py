"""Utilities map inputs to V, and pull a slope in V back to their parameters."""
