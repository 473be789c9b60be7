"""Checks that the keys of a spec agree with each other."""
