"""Saved fits: writing them, opening them, and migrating those of earlier releases."""
