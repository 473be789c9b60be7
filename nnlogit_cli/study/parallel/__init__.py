"""Runs the jobs of a study in this process, in worker processes or on a cluster."""
