"""Marginal utilities: the derivatives of V in the columns of the data."""
