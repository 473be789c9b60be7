"""Further files that are joined to the data, and cases crossed with a table of alternatives."""
