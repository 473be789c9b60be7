"""Elasticities and marginal effects: the derivatives of the probabilities."""
