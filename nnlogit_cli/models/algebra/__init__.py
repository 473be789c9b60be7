"""A fitted model as plain arithmetic, for other programs to work out."""
