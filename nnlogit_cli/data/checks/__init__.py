"""Checks on the values in the data, each with a message that says where the fault is."""
