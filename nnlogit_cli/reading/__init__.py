"""Data files and DataFrames to tables of columns."""
