"""Maximisers of a function. They know nothing of choice models."""
