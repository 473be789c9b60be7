"""Training of the utilities that are neural networks."""
