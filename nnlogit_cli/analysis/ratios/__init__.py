"""Ratios of marginal utilities: values of time, willingness to pay and importance."""
