"""Covariances of the estimates, the delta method and critical values."""
