"""Mixtures let a utility's parameters differ between people."""
