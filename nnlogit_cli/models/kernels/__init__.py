"""Kernels map V (..., J, n) to choice probabilities, and pull gradients back to V."""
