"""A table of columns to checked cases, and to the arrays that models read."""
