"""Kernels map V (..., J, n) to choice probabilities, and pull slopes back to V."""
