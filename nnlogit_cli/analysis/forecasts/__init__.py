"""Shares, totals and consumer surplus under a scenario."""
