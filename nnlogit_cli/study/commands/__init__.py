"""The work of each command, from an open study to its result."""
